package bank

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Match ties a payout to a bank line. One that has been undone is kept.
type Match struct {
	ID int64
	// Payout is the payout's row.
	Payout int64
	Line   Line
	// Returned is set if the line takes a failed payout back.
	Returned bool
	// Difference is the line's amount less what was expected.
	Difference  payment.Amount
	Explanation string
	MatchedBy   audit.Actor
	MatchedAt   time.Time
	// ClosedMonth is the closed month in which the match took effect, if any.
	ClosedMonth string
	// Both are zero while the match stands.
	UnmatchedBy audit.Actor
	UnmatchedAt time.Time
}

// Stands reports whether the match has not been undone.
func (m Match) Stands() bool { return m.UnmatchedAt.IsZero() }

// selectMatches returns the matches that a condition on bank_matches m selects, oldest first.
func selectMatches(ctx context.Context, db postgres.Querier, condition string, args ...any) ([]Match, error) {
	matches, err := postgres.Collect(ctx, db, func(row pgx.CollectableRow) (m Match, err error) {
		var unmatchedAt *time.Time
		err = row.Scan(&m.ID, &m.Payout, &m.Returned, &m.Difference, &m.Explanation, &m.MatchedBy, &m.MatchedAt, &m.ClosedMonth, &m.UnmatchedBy, &unmatchedAt,
			&m.Line.ID, &m.Line.Account, &m.Line.BookedOn, &m.Line.Amount, &m.Line.Currency, &m.Line.Reference, &m.Line.Text)
		m.UnmatchedAt = postgres.OrZero(unmatchedAt)
		return m, err
	}, `
		SELECT m.id, m.payout, m.returned, m.difference, m.explanation, m.matched_by, m.matched_at, coalesce(frozen_month(m.effective_at), ''),
		       m.unmatched_by, m.unmatched_at, `+lineColumns+`
		FROM bank_matches m, LATERAL (SELECT * FROM bank_lines WHERE id = m.line OFFSET 0) l WHERE `+condition+` ORDER BY m.id`, append([]any{postgres.FreshPlan}, args...)...)
	if err != nil {
		return nil, fmt.Errorf("read the matches: %w", err)
	}
	return matches, nil
}

// matchWriter gathers changes to matches, each with its audit entry, for a transaction that holds payouts.Lock.
type matchWriter struct {
	actor   audit.Actor
	now     time.Time
	zone    *time.Location
	batch   pgx.Batch
	actions []audit.Action
}

func (s *Service) writerFor(actor audit.Actor) *matchWriter {
	return &matchWriter{actor: actor, now: s.options.Now(), zone: s.options.Zone}
}

// auditedMatch leaves out the line's text, which may name a person. The audit log can never be erased.
type auditedMatch struct {
	Line        int64          `json:"line"`
	Account     string         `json:"account"`
	BookedOn    string         `json:"booked_on"`
	Amount      string         `json:"amount"`
	Returned    bool           `json:"returned,omitempty"`
	Difference  payment.Amount `json:"difference"`
	Explanation string         `json:"explanation,omitempty"`
}

func (m Match) audited() auditedMatch {
	return auditedMatch{
		Line: m.Line.ID, Account: m.Line.Account, BookedOn: m.Line.BookedOn.Format(time.DateOnly), Amount: m.Line.String(),
		Returned: m.Returned, Difference: m.Difference, Explanation: m.Explanation,
	}
}

func (w *matchWriter) match(p payouts.Payout, m Match, reason string) {
	year, month, day := m.Line.BookedOn.Date()
	w.batch.Queue(`
		INSERT INTO bank_matches (payout, line, returned, difference, explanation, matched_by, matched_at, effective_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7, CASE WHEN frozen_month($8) IS NULL THEN $8 ELSE $7::timestamptz END)`,
		p.Row, m.Line.ID, m.Returned, m.Difference, m.Explanation, w.actor, w.now, listing.StartOfDay(year, month, day, w.zone))
	w.actions = append(w.actions, audit.Action{Actor: w.actor, Name: "payout.match", Subject: p.Subject(), Reason: reason, After: m.audited()})
}

func (w *matchWriter) unmatch(p payouts.Payout, m Match, reason string) {
	w.batch.Queue(`UPDATE bank_matches SET unmatched_by = $2, unmatched_at = $3 WHERE id = $1`, m.ID, w.actor, w.now)
	w.actions = append(w.actions, audit.Action{Actor: w.actor, Name: "payout.unmatch", Subject: p.Subject(), Reason: reason, Before: m.audited()})
}

func (w *matchWriter) explain(p payouts.Payout, m Match, explanation string) {
	before := m.audited()
	m.Explanation = explanation
	w.batch.Queue(`UPDATE bank_matches SET explanation = $2 WHERE id = $1`, m.ID, explanation)
	w.actions = append(w.actions, audit.Action{Actor: w.actor, Name: "payout.explain", Subject: p.Subject(), Reason: explanation, Before: before, After: m.audited()})
}

func (w *matchWriter) save(ctx context.Context, tx pgx.Tx) error {
	if len(w.actions) == 0 {
		return nil
	}
	if err := tx.SendBatch(ctx, &w.batch).Close(); err != nil {
		return fmt.Errorf("write the matches: %w", err)
	}
	return audit.Record(ctx, tx, w.actions...)
}
