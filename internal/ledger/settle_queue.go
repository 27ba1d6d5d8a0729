package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// SettleBatch is the most payments that one SettleQueued takes from the queue.
const SettleBatch = 500

// paymentsOfWritten finds the payments that were linked to the written orders, that they name, and that name them, as their order or in a reference.
// They take their turns in that order, so that one lets go of a corrected order before the next takes it.
const paymentsOfWritten = `
	SELECT 1 AS turn, 0 AS id, source, payment_id FROM order_links JOIN written USING (order_id)
	UNION ALL
	SELECT 2, named.* FROM written JOIN orders USING (order_id), LATERAL (
		SELECT id, source, payment_id FROM payments
		WHERE payment_id = orders.payment_id AND orders.source IN ('', source) AND order_id <> orders.order_id OFFSET 0) named
	WHERE orders.payment_id <> ''
	UNION ALL
	SELECT 2, referring.* FROM written JOIN orders USING (order_id),
	LATERAL (SELECT payment FROM payment_terms WHERE term = orders.order_term OFFSET 0) sharer,
	LATERAL (SELECT id, source, payment_id FROM payments WHERE id = sharer.payment AND order_id <> orders.order_id OFFSET 0) referring
	UNION ALL
	SELECT 3, id, source, payment_id FROM payments JOIN written USING (order_id)
	WHERE order_id <> '' AND standing IN ('waiting', 'held', 'credited')`

// OrdersChanged queues the payments of orders just written in tx, for SettleQueued. Under the shared lock, every
// change to the books has either committed, and is seen here, or will see these orders. Call it last in tx.
func OrdersChanged(ctx context.Context, tx pgx.Tx, now time.Time, orderIDs ...string) error {
	if err := lockShared(ctx, tx); err != nil {
		return err
	}
	// One order keeps a cached plan. A plan made for a few orders would be ruinous for an import's thousands.
	ids, args := "SELECT $1::text", []any{orderIDs[0], now}
	if len(orderIDs) > 1 {
		ids, args = "SELECT unnest($1::text[])", []any{postgres.FreshPlan, orderIDs, now}
	}
	cleared, err := postgres.Collect(ctx, tx, scanMismatch, `
		WITH written (order_id) AS (`+ids+`), queued AS (
			INSERT INTO payments_to_settle (source, payment_id)
			SELECT source, payment_id FROM (`+paymentsOfWritten+`) touched ORDER BY turn, id
		), cleared AS (
			UPDATE mismatches SET state = 'cleared', closed_at = $2, closed_by = 'system', reason = 'The order is no longer marked paid.',
				first_approver = '', agreed_plan = ''
			FROM written JOIN orders USING (order_id)
			WHERE subject = 'order/' || written.order_id AND kind = 'not_paid' AND state = 'open' AND orders.status NOT IN ('paid', 'fulfilled') RETURNING mismatches.*)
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
		return s.settle(ctx, tx, rules.Settling{Keys: keys, Via: rules.ViaOrder})
	})
	return settled, err
}

// SettleUpgraded settles one batch of the payments that a migration found to need it.
func (s *Service) SettleUpgraded(ctx context.Context) (settled int, err error) {
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		keys, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[rules.Key], `
			DELETE FROM payments_to_upgrade
			WHERE id = ANY (ARRAY(SELECT id FROM payments_to_upgrade ORDER BY id LIMIT $1 FOR UPDATE SKIP LOCKED))
			RETURNING source, payment_id`, SettleBatch)
		if settled = len(keys); err != nil || settled == 0 {
			return err
		}
		return s.settle(ctx, tx, rules.Settling{Keys: keys, Via: rules.ViaOrder, Upgrading: true})
	})
	return settled, err
}

func (s *Service) settle(ctx context.Context, tx pgx.Tx, settling rules.Settling) error {
	return s.change(ctx, tx, Scope{Keys: settling.Keys, sampled: !settling.Upgrading}, func(book *rules.Book) { book.Settle(settling) })
}
