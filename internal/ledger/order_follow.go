package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

const (
	followBatch = 500
	// followEvery picks up orders registered through another server.
	followEvery = time.Second
)

// followOrders queues the payments of orders just written in tx; orderIDs is a
// query for their ids. Under the shared lock, every change to the books either
// has committed, and is seen here, or will see these orders. Call it last.
func (s *Service) followOrders(ctx context.Context, tx pgx.Tx, orderIDs string, args ...any) error {
	if err := lockShared(ctx, tx); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `
		WITH written (order_id) AS (`+orderIDs+`), cleared AS (
			UPDATE mismatches SET state = 'cleared', closed_at = now(), closed_by = 'system', reason = 'The order is no longer marked paid.'
			FROM written JOIN orders USING (order_id)
			WHERE subject = 'order/' || written.order_id AND kind = 'not_paid' AND state = 'open' AND orders.status <> 'paid')
		INSERT INTO payments_to_settle (source, payment_id)
		SELECT source, payment_id FROM payments JOIN written USING (order_id)
		WHERE order_id <> '' AND standing IN ('waiting', 'held', 'credited') ORDER BY id`, args...)
	return err
}

// followImported queues the payments of one batch of imported orders.
func (s *Service) followImported(ctx context.Context) (orders int, err error) {
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		ids, err := postgres.Collect(ctx, tx, pgx.RowTo[string], `
			WITH claimed AS (
				DELETE FROM orders_to_follow
				WHERE id = (SELECT id FROM orders_to_follow ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING order_ids)
			SELECT unnest(order_ids) FROM claimed`)
		if orders = len(ids); err != nil || orders == 0 {
			return err
		}
		return s.followOrders(ctx, tx, "SELECT unnest($1::text[])", freshPlan, ids)
	})
	return orders, err
}

// Run settles payments whose orders have changed, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	for ctx.Err() == nil {
		settled, err := s.SettleQueued(ctx)
		// An import is followed only as fast as it is settled, so that a single order never queues behind it.
		if err == nil && settled < followBatch {
			var followed int
			followed, err = s.followImported(ctx)
			settled += followed
		}
		if err != nil && ctx.Err() == nil {
			s.options.Logger.Error("settling payments after their orders changed", "error", err)
		}
		if settled > 0 && err == nil {
			continue
		}
		s.ordersChanged.Sleep(ctx, followEvery)
	}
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
		keys, err := postgres.Collect(ctx, tx, pgx.RowToStructByPos[Key], `
			WITH claimed AS (
				DELETE FROM payments_to_settle
				WHERE id IN (SELECT id FROM payments_to_settle ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED) RETURNING *)
			(SELECT source, payment_id FROM claimed ORDER BY id)
			UNION ALL
			SELECT waiting.* FROM unnest($2::text[]) name, LATERAL (
				SELECT source, payment_id FROM payments WHERE source = name AND standing = 'waiting'
				ORDER BY source, standing, state, test, first_seen_at LIMIT $1) waiting`, followBatch, optional)
		if settled = len(keys); err != nil || settled == 0 {
			return err
		}
		b, err := s.lockedBook(ctx, tx, scope{keys: keys})
		if err != nil {
			return err
		}
		b.origin = origin{via: ViaOrder}
		for _, key := range keys {
			b.change(b.payments[key], func() {})
		}
		return s.save(ctx, tx, b)
	})
	return settled, err
}
