package ledger

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// MaxNoteBytes bounds a note, a flag and the reason for a decision.
const MaxNoteBytes = 10_000

// NoteKind tells what a person wrote from what a check with the provider found.
type NoteKind string

// The kinds of note.
const (
	StaffNote NoteKind = "note"
	CheckNote NoteKind = "check"
)

// Note is a line in the timeline of a payment, a mismatch, or both.
type Note struct {
	Key
	MismatchID int64
	Kind       NoteKind
	Actor      audit.Actor
	Text       string
	At         time.Time
}

func checkedNote(what, text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", fault.New(fault.Invalid, "%s is required.", what)
	}
	return text, checkText(what, text, MaxNoteBytes)
}

// AddNote adds a staff note to a payment that is on record.
func (s *Service) AddNote(ctx context.Context, actor audit.Actor, key Key, text string) error {
	if _, err := GetPayment(ctx, s.pool, key); err != nil {
		return err
	}
	return s.addStaffNote(ctx, Note{Key: key, Actor: actor, Text: text})
}

// AddMismatchNote adds a staff note to a mismatch. It shows on the payment too.
func (s *Service) AddMismatchNote(ctx context.Context, actor audit.Actor, id int64, text string) error {
	m, err := GetMismatch(ctx, s.pool, id)
	if err != nil {
		return err
	}
	return s.addStaffNote(ctx, Note{Key: m.Key, MismatchID: id, Actor: actor, Text: text})
}

func (s *Service) addStaffNote(ctx context.Context, note Note) (err error) {
	note.Kind = StaffNote
	if note.Text, err = checkedNote("The note's text", note.Text); err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error { return s.WriteNote(ctx, tx, note) })
}

// WriteNote stores a note and its audit entry in tx, dated now unless it has a time.
// The same note twice in a few seconds is a double click, and kept once.
func (s *Service) WriteNote(ctx context.Context, tx pgx.Tx, note Note) error {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('note'), hashtext($1))`, note.Actor); err != nil {
		return err
	}
	written, err := tx.Exec(ctx, `
		INSERT INTO notes (source, payment_id, mismatch_id, kind, actor, text, at)
		SELECT $1, $2, $3, $4, $5, $6, $7 WHERE NOT EXISTS (
			SELECT FROM notes WHERE source = $1 AND payment_id = $2 AND mismatch_id IS NOT DISTINCT FROM $3
			AND actor = $5 AND text = $6 AND at > $7::timestamptz - interval '5 seconds')`,
		note.Source, note.PaymentID, postgres.Null(note.MismatchID), note.Kind, note.Actor, note.Text, cmp.Or(note.At, s.options.Now()))
	if err != nil || written.RowsAffected() == 0 {
		return err
	}
	action := audit.Action{Actor: note.Actor, Name: "payment." + string(note.Kind), Subject: note.auditSubject(), Reason: note.Text}
	if note.MismatchID != 0 {
		action.Name, action.Subject = "mismatch.note", auditSubjectOfMismatch(note.MismatchID)
	}
	return audit.Record(ctx, tx, action)
}

func (k Key) auditSubject() string { return "payment " + k.Source + "/" + k.PaymentID }

const noteQuery = `SELECT source, payment_id, coalesce(mismatch_id, 0), kind, actor, text, at FROM notes `

// PaymentNotes returns a payment's notes, oldest first.
func PaymentNotes(ctx context.Context, db postgres.Querier, key Key) ([]Note, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByPos[Note], noteQuery+`WHERE payment_id = $1 AND source = $2 ORDER BY id`, key.PaymentID, key.Source)
}

// MismatchNotes returns a mismatch's notes, oldest first.
func MismatchNotes(ctx context.Context, db postgres.Querier, id int64) ([]Note, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByPos[Note], noteQuery+`WHERE mismatch_id = $1 ORDER BY id`, id)
}

// Flag asks an admin to look at a payment.
func (s *Service) Flag(ctx context.Context, actor audit.Actor, key Key, reason string) (m *Mismatch, err error) {
	if reason, err = checkedNote("A reason", reason); err != nil {
		return nil, err
	}
	if _, err := GetPayment(ctx, s.pool, key); err != nil {
		return nil, err
	}
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		b, err := s.lockedBook(ctx, tx, scope{keys: []Key{key}})
		if err != nil {
			return err
		}
		p := b.payments[key]
		b.origin = origin{via: ViaStaff}
		m = b.raise(p.mismatch(Flagged, AgainstStaff, p.side(), sideOf(p.Facts.Report), "Flagged by %s: %s", actor, reason))
		if len(b.changedMismatches.rows) == 0 {
			return m.mustBeOpen()
		}
		if err := s.save(ctx, tx, b); err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "payment.flag", Subject: key.auditSubject(), Reason: reason})
	})
	return m, err
}
