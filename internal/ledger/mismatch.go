package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

const mismatchColumns = `id, kind, subject, against, state, source, payment_id, order_id, summary, amount, currency, ours, theirs,
	report, fingerprint, cause, via, coalesce(run_id, 0) AS run_id, opened_at, closed_at, closed_by, reason, first_approver, agreed_plan, linked_order`

// mismatchRow is a row of mismatchColumns.
type mismatchRow struct {
	rules.Mismatch
	payment.Money
	ClosedAt *time.Time
}

func scanMismatch(row pgx.CollectableRow) (*rules.Mismatch, error) {
	stored, err := pgx.RowToStructByName[mismatchRow](row)
	m := &stored.Mismatch
	m.Money, m.ClosedAt = stored.Money, postgres.OrZero(stored.ClosedAt)
	return m, err
}

// SelectMismatches returns the mismatches that clauses, such as a WHERE and an ORDER BY, select.
func SelectMismatches(ctx context.Context, db postgres.Querier, clauses string, args ...any) ([]*rules.Mismatch, error) {
	return postgres.Collect(ctx, db, scanMismatch, `SELECT `+mismatchColumns+` FROM mismatches `+clauses, args...)
}

// MismatchSubject is how the audit log names a mismatch.
func MismatchSubject(id int64) string { return fmt.Sprintf("mismatch %d", id) }

// GetMismatch returns one mismatch.
func GetMismatch(ctx context.Context, db postgres.Querier, id int64) (*rules.Mismatch, error) {
	return postgres.One(ctx, db, scanMismatch, fault.New(fault.NotFound, "There is no mismatch %d.", id),
		`SELECT `+mismatchColumns+` FROM mismatches WHERE id = $1`, id)
}
