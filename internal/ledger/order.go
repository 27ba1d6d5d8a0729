package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/postgres"
)

// SelectOrders returns the orders that clauses, such as a WHERE and an ORDER BY, select.
func SelectOrders(ctx context.Context, db postgres.Querier, clauses string, args ...any) ([]rules.Order, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[rules.Order], `
		SELECT id, order_id, amount, currency, status, source, payment_id, customer, created_at, updated_at FROM orders `+clauses, args...)
}

// FindOrders returns those of the orders that are registered, by id.
func FindOrders(ctx context.Context, db postgres.Querier, ids []string) (map[string]rules.Order, error) {
	found, err := SelectOrders(ctx, db, `WHERE order_id = ANY ($1)`, ids)
	orders := make(map[string]rules.Order, len(found))
	for _, order := range found {
		orders[order.ID] = order
	}
	return orders, err
}
