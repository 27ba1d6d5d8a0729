package reconcile

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/postgres"
)

// repeats holds the payments that an import has counted in an earlier slice, and meets again for a later
// refund or dispute. The value is set if the payment was asked for by id then, with all its refunds and disputes.
type repeats map[string]bool

// noteCounted remembers the records' payments until the run ends, and returns those that it has met before.
func (j *job) noteCounted(ctx context.Context, tx pgx.Tx, records []record) (repeats, error) {
	if !j.ImportsByList() || !j.source.Definition.ListsRecordsApart {
		return repeats{}, nil
	}
	fromAPI := make([]bool, len(records))
	for i, r := range records {
		fromAPI[i] = r.FromAPI
	}
	// The SELECT sees the table as it was before the INSERT.
	earlier, err := postgres.Collect(ctx, tx, pgx.RowToStructByNameLax[record], `
		WITH noted AS (
			INSERT INTO run_payments SELECT $1, * FROM unnest($2::text[], $3::boolean[])
			ON CONFLICT (run_id, payment_id) DO UPDATE SET from_api = run_payments.from_api OR excluded.from_api)
		SELECT found.* FROM unnest($2::text[]) wanted, LATERAL (
			SELECT payment_id, from_api FROM run_payments WHERE run_id = $1 AND payment_id = wanted OFFSET 0) found`, j.ID, paymentIDs(records), fromAPI)
	met := repeats{}
	for _, r := range earlier {
		met[r.PaymentID] = r.FromAPI
	}
	return met, err
}

func (r repeats) has(paymentID string) bool {
	_, met := r[paymentID]
	return met
}

// withoutCounted takes out of found what the run has already reported of the repeats.
func (j *job) withoutCounted(ctx context.Context, tx pgx.Tx, found rules.Findings, met repeats) (rules.Findings, error) {
	if len(met) == 0 {
		return found, nil
	}
	if j.DryRun {
		// A dry run has booked nothing, so it would credit them again.
		found.Entries = slices.DeleteFunc(found.Entries, func(e *rules.Entry) bool { return e.Kind == rules.EntryCredit && met.has(e.PaymentID) })
	}
	reported, err := postgres.Collect(ctx, tx, pgx.RowToStructByNameLax[Finding], `
		SELECT outcome, kind, payment_id FROM run_findings WHERE run_id = $1 AND payment_id = ANY ($2)`, j.ID, slices.Collect(maps.Keys(met)))
	isReported := func(m *rules.Mismatch) bool {
		return slices.ContainsFunc(reported, func(f Finding) bool {
			return f.PaymentID == m.PaymentID && f.Kind == m.Kind && f.Outcome == Outcome(m.State)
		})
	}
	found.Mismatches, found.Dismissed = slices.DeleteFunc(found.Mismatches, isReported), slices.DeleteFunc(found.Dismissed, isReported)
	return found, err
}

// dropAllStaged is dropRecords for a run that has ended.
func dropAllStaged(ctx context.Context, tx pgx.Tx, runID int64) error {
	if _, err := tx.Exec(ctx, `DELETE FROM run_payments WHERE run_id = $1`, runID); err != nil {
		return err
	}
	return dropRecords(ctx, tx, runID)
}
