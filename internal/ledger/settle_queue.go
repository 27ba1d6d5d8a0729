package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// SettleBatch is the most payments that one SettleQueued takes from the queue.
const SettleBatch = 500

// OrdersChanged queues the payments of orders just written in tx, for SettleQueued. Under the shared lock, every
// change to the books has either committed, and is seen here, or will see these orders. Call it last in tx.
func OrdersChanged(ctx context.Context, tx pgx.Tx, orderIDs ...string) error {
	if err := lockShared(ctx, tx); err != nil {
		return err
	}
	// One order keeps a cached plan. A plan made for a few orders would be ruinous for an import's thousands.
	ids, args := "SELECT $1::text", []any{orderIDs[0]}
	if len(orderIDs) > 1 {
		ids, args = "SELECT unnest($1::text[])", []any{postgres.FreshPlan, orderIDs}
	}
	cleared, err := postgres.Collect(ctx, tx, scanMismatch, `
		WITH written (order_id) AS (`+ids+`), queued AS (
			INSERT INTO payments_to_settle (source, payment_id)
			SELECT source, payment_id FROM payments JOIN written USING (order_id)
			WHERE order_id <> '' AND standing IN ('waiting', 'held', 'credited') ORDER BY id
		), cleared AS (
			UPDATE mismatches SET state = 'cleared', closed_at = now(), closed_by = 'system', reason = 'The order is no longer marked paid.',
				first_approver = '', agreed_plan = ''
			FROM written JOIN orders USING (order_id)
			WHERE subject = 'order/' || written.order_id AND kind = 'not_paid' AND state = 'open' AND orders.status <> 'paid' RETURNING mismatches.*)
		SELECT `+mismatchColumns+` FROM cleared`, args...)
	if err != nil {
		return err
	}
	return auditCleared(ctx, tx, cleared)
}

// SettleQueued settles one batch: payments whose order changed, and payments
// still waiting at a source that no longer requires orders.
func (s *Service) SettleQueued(ctx context.Context) (settled int, err error) {
	set, err := s.sources.Current(ctx)
	if err != nil {
		return 0, err
	}
	var optional []string
	for _, source := range set.All() {
		if source.Orders == sources.OrdersOptional {
			optional = append(optional, source.Name)
		}
	}
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		keys, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[rules.Key], `
			WITH claimed AS (
				DELETE FROM payments_to_settle
				WHERE id IN (SELECT id FROM payments_to_settle ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED) RETURNING *)
			(SELECT source, payment_id FROM claimed ORDER BY id)
			UNION ALL
			SELECT waiting.* FROM unnest($2::text[]) name, LATERAL (
				SELECT source, payment_id FROM payments WHERE source = name AND standing = 'waiting'
				ORDER BY source, standing, state, test, first_seen_at LIMIT $1) waiting`, SettleBatch, optional)
		if settled = len(keys); err != nil || settled == 0 {
			return err
		}
		book, err := s.LockBook(ctx, tx, Scope{Keys: keys})
		if err != nil {
			return err
		}
		book.SettleAfterOrders(keys)
		return s.Save(ctx, tx, book)
	})
	return settled, err
}
