package orders

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/panics"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
)

// followEvery picks up orders registered through another server, and deadlines that have passed.
const followEvery = time.Second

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
		return ledger.OrdersChanged(ctx, tx, s.options.Now(), ids...)
	})
	return orders, err
}

// Run settles payments whose orders have changed or are overdue, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	panics.Supervise(ctx, s.options.Logger, s.followChanges, s.watchDeadlines, s.settleUpgraded)
}

func (s *Service) watchDeadlines(ctx context.Context) {
	for ctx.Err() == nil {
		more, err := s.ledger.CheckFulfilment(ctx)
		wait.LogError(ctx, s.options.Logger, "checking that credited orders are fulfilled", err)
		if !more || err != nil {
			_ = wait.For(ctx, followEvery)
		}
	}
}

// settleUpgraded ends when nothing is left, since only a migration adds to its queue.
func (s *Service) settleUpgraded(ctx context.Context) {
	for ctx.Err() == nil {
		settled, err := s.ledger.SettleUpgraded(ctx)
		wait.LogError(ctx, s.options.Logger, "checking stored payments against their orders", err)
		if err != nil {
			_ = wait.For(ctx, followEvery)
		} else if settled == 0 {
			return
		}
	}
}

func (s *Service) followChanges(ctx context.Context) {
	ctx = postgres.For(ctx, postgres.Crediting)
	for ctx.Err() == nil {
		settled, err := s.ledger.SettleQueued(ctx)
		// An import is followed only as fast as it is settled, so that a single order never queues behind it.
		if err == nil && settled < ledger.SettleBatch {
			var followed int
			followed, err = s.followImported(ctx)
			settled += followed
		}
		wait.LogError(ctx, s.options.Logger, "settling payments after their orders changed", err)
		if settled > 0 && err == nil {
			continue
		}
		s.ordersChanged.Sleep(ctx, followEvery)
	}
}
