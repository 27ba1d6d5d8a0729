// Package notes keeps what staff write about a payment or a mismatch, and what checks with the provider found.
package notes

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/audit"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// MaxBytes bounds a note, a flag and the reason for a decision.
const MaxBytes = 10_000

// Kind tells what a person wrote from what a check with the provider found.
type Kind string

// The kinds of note.
const (
	Staff Kind = "note"
	Check Kind = "check"
)

// Note is a line in the timeline of a payment, a mismatch, or both.
type Note struct {
	rules.Key
	MismatchID int64
	Kind       Kind
	Actor      audit.Actor
	Text       string
	At         time.Time
	// Found says whether the provider had the payment. It is nil unless the note is of a check that got a usable answer.
	Found *bool
}

// Service writes notes.
type Service struct {
	pool *pgxpool.Pool
	now  func() time.Time
}

// New returns a Service that dates notes by now.
func New(pool *pgxpool.Pool, now func() time.Time) *Service { return &Service{pool: pool, now: now} }

// CleanText trims a note or a reason, and refuses one that is empty or too long. what names it in the error.
func CleanText(what, text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", fault.New(fault.Invalid, "%s is required.", what)
	}
	return text, fault.CheckText(what, text, MaxBytes)
}

// AddToPayment adds a staff note to a payment that is on record.
func (s *Service) AddToPayment(ctx context.Context, actor audit.Actor, key rules.Key, text string) error {
	if _, err := ledger.GetPayment(ctx, s.pool, key); err != nil {
		return err
	}
	return s.addStaffNote(ctx, Note{Key: key, Actor: actor, Text: text})
}

// AddToMismatch adds a staff note to a mismatch. It shows on the payment too.
func (s *Service) AddToMismatch(ctx context.Context, actor audit.Actor, id int64, text string) error {
	m, err := ledger.GetMismatch(ctx, s.pool, id)
	if err != nil {
		return err
	}
	return s.addStaffNote(ctx, Note{Key: m.Key, MismatchID: id, Actor: actor, Text: text})
}

func (s *Service) addStaffNote(ctx context.Context, note Note) (err error) {
	note.Kind = Staff
	if note.Text, err = CleanText("The note", note.Text); err != nil {
		return fault.At("text", err)
	}
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return s.Write(ctx, tx, note) })
}

// Write stores a note and its audit entry in tx, dated now unless it has a time.
// The same note twice in a few seconds is a double click, and kept once.
func (s *Service) Write(ctx context.Context, tx pgx.Tx, note Note) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('note'), hashtext($1))`, note.Actor); err != nil {
		return err
	}
	written, err := tx.Exec(ctx, `
		INSERT INTO notes (source, payment_id, mismatch_id, kind, actor, text, at, found)
		SELECT $1, $2, $3, $4, $5, $6, $7, $8 WHERE NOT EXISTS (
			SELECT FROM notes WHERE source = $1 AND payment_id = $2 AND mismatch_id IS NOT DISTINCT FROM $3
			AND actor = $5 AND text = $6 AND at > $7::timestamptz - interval '5 seconds')`,
		note.Source, note.PaymentID, postgres.Null(note.MismatchID), note.Kind, note.Actor, note.Text, cmp.Or(note.At, s.now()), note.Found)
	if err != nil || written.RowsAffected() == 0 {
		return err
	}
	action := audit.Action{Actor: note.Actor, Name: "payment." + string(note.Kind), Subject: ledger.PaymentSubject(note.Key), Reason: note.Text}
	if note.MismatchID != 0 {
		action.Name, action.Subject = "mismatch.note", ledger.MismatchSubject(note.MismatchID)
	}
	return audit.Record(ctx, tx, action)
}

const noteQuery = `SELECT source, payment_id, coalesce(mismatch_id, 0) AS mismatch_id, kind, meant_by(actor, at) AS actor, text, at, found FROM notes `

// OfPayment returns a payment's notes, oldest first.
func OfPayment(ctx context.Context, db postgres.Querier, key rules.Key) ([]Note, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[Note], noteQuery+`WHERE payment_id = $1 AND source = $2 ORDER BY id`, key.PaymentID, key.Source)
}

// OfMismatch returns a mismatch's notes, oldest first.
func OfMismatch(ctx context.Context, db postgres.Querier, id int64) ([]Note, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[Note], noteQuery+`WHERE mismatch_id = $1 ORDER BY id`, id)
}
