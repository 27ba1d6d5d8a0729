package reconcile

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Outcome is what a run did about a finding, or in a dry run would have done.
type Outcome string

// The outcomes. ToResend is an unpaid order that only the provider's cabinet can answer for.
const (
	LeftOpen Outcome = "open"
	Repaired Outcome = "repaired"
	Cleared  Outcome = "cleared"
	ToResend Outcome = "resend"
)

// Outcomes lists every outcome, the most pressing first.
func Outcomes() []Outcome { return []Outcome{LeftOpen, Repaired, ToResend, Cleared} }

// Finding is one line of a run's report, as it stood when the run met it.
type Finding struct {
	ID      int64
	Outcome Outcome
	// Kind is empty for ToResend.
	Kind rules.MismatchKind
	// MismatchID is 0 for ToResend, and for a mismatch that only a dry run has met.
	MismatchID         int64
	PaymentID, OrderID string
	Summary            string
	payment.Money
	Cause rules.Cause
}

// Findings returns a page of a run's findings with one outcome, or with any if that is empty, in the order in which they were met.
func Findings(ctx context.Context, db postgres.Querier, runID int64, outcome Outcome, request listing.Request) (listing.Page[Finding], error) {
	outcomes := []Outcome{outcome}
	if outcome == "" {
		outcomes = Outcomes()
	}
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByName[Finding], `
		SELECT id, outcome, kind, coalesce(mismatch_id, 0) AS mismatch_id, payment_id, order_id, summary, amount, currency, cause
		FROM unnest($2::text[]) wanted, LATERAL (
			SELECT * FROM run_findings WHERE run_id = $1 AND outcome = wanted AND id > $3 ORDER BY id LIMIT $4) found
		ORDER BY id LIMIT $4`, runID, outcomes, request.After.ID, request.Size()+1)
	return listing.NewPage(rows, request, func(f Finding) listing.Cursor { return listing.Cursor{Time: time.Unix(0, 0), ID: f.ID} }), err
}

// WalkFindings visits all of a run's findings a page at a time, in the order of Outcomes.
func WalkFindings(ctx context.Context, db postgres.Querier, runID int64, visit func([]Finding) error) error {
	for _, outcome := range Outcomes() {
		err := listing.Walk(func(request listing.Request) (listing.Page[Finding], error) {
			return Findings(ctx, db, runID, outcome, request)
		}, visit)
		if err != nil {
			return err
		}
	}
	return nil
}

var findingSet = postgres.Set[*rules.Mismatch]{
	postgres.Col("outcome", "text", func(m *rules.Mismatch) string { return string(m.State) }),
	postgres.Col("kind", "text", func(m *rules.Mismatch) string { return string(m.Kind) }),
	postgres.Col("mismatch_id", "bigint", func(m *rules.Mismatch) *int64 { return postgres.Null(m.ID) }),
	postgres.Col("payment_id", "text", func(m *rules.Mismatch) string { return m.PaymentID }),
	postgres.Col("order_id", "text", func(m *rules.Mismatch) string { return m.OrderID }),
	postgres.Col("summary", "text", func(m *rules.Mismatch) string { return m.Summary }),
	postgres.Col("amount", "numeric", func(m *rules.Mismatch) *string { return postgres.Null(m.Money.Amount.String()) }),
	postgres.Col("currency", "text", func(m *rules.Mismatch) string { return m.Money.Currency }),
	postgres.Col("cause", "text", func(m *rules.Mismatch) string { return string(m.Cause) }),
}

func saveFindings(ctx context.Context, tx pgx.Tx, runID int64, found rules.Findings) error {
	mismatches := slices.Concat(found.Mismatches, found.Cleared)
	if len(mismatches) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, fmt.Sprintf(`INSERT INTO run_findings (%s, run_id) SELECT *, $%d FROM %s`,
		findingSet.Names(""), len(findingSet)+1, findingSet.From()), append(findingSet.Args(mismatches), runID)...)
	return err
}
