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
// Unchecked is what the run could not hold against the books, and Dismissed a difference that an admin has already dismissed.
const (
	LeftOpen  Outcome = "open"
	Repaired  Outcome = "repaired"
	Cleared   Outcome = "cleared"
	ToResend  Outcome = "resend"
	Unchecked Outcome = "unchecked"
	Dismissed Outcome = "dismissed"
)

// Outcomes lists every outcome, the most pressing first.
func Outcomes() []Outcome {
	return []Outcome{LeftOpen, Repaired, ToResend, Unchecked, Dismissed, Cleared}
}

// Finding is one line of a run's report, as it stood when the run met it.
type Finding struct {
	ID      int64
	Outcome Outcome
	// Kind is empty for ToResend and Unchecked.
	Kind rules.MismatchKind
	// MismatchID is 0 for those, and for a mismatch that only a dry run has met.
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

var findingSet = postgres.Set[Finding]{
	postgres.Col("outcome", "text", func(f Finding) string { return string(f.Outcome) }),
	postgres.Col("kind", "text", func(f Finding) string { return string(f.Kind) }),
	postgres.Col("mismatch_id", "bigint", func(f Finding) *int64 { return postgres.Null(f.MismatchID) }),
	postgres.Col("payment_id", "text", func(f Finding) string { return f.PaymentID }),
	postgres.Col("order_id", "text", func(f Finding) string { return f.OrderID }),
	postgres.Col("summary", "text", func(f Finding) string { return f.Summary }),
	postgres.Col("amount", "numeric", func(f Finding) *string { return postgres.Null(f.Amount.String()) }),
	postgres.Col("currency", "text", func(f Finding) string { return f.Currency }),
	postgres.Col("cause", "text", func(f Finding) string { return string(f.Cause) }),
}

// keep counts what was found, and adds it to the run's report.
func (j *job) keep(ctx context.Context, tx pgx.Tx, found rules.Findings) error {
	j.countFindings(found)
	var findings []Finding
	for _, m := range slices.Concat(found.Mismatches, found.Dismissed, found.Cleared) {
		findings = append(findings, Finding{
			Outcome: Outcome(m.State), Kind: m.Kind, MismatchID: m.ID, PaymentID: m.PaymentID, OrderID: m.OrderID, Summary: m.Summary, Money: m.Money, Cause: m.Cause,
		})
	}
	for _, s := range found.Skipped {
		findings = append(findings, Finding{Outcome: Unchecked, PaymentID: s.PaymentID, OrderID: s.OrderID, Summary: s.Reason, Money: s.Money})
	}
	if len(findings) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, fmt.Sprintf(`INSERT INTO run_findings (%s, run_id) SELECT *, $%d FROM %s`,
		findingSet.Names(""), len(findingSet)+1, findingSet.From()), append(findingSet.Args(findings), j.ID)...)
	return err
}
