package orders

import (
	"context"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// OfCustomer returns up to limit orders that name a customer, in any letter case.
func OfCustomer(ctx context.Context, db postgres.Querier, customer string, limit int) ([]rules.Order, error) {
	return ledger.SelectOrders(ctx, db, `WHERE customer_term = $1 LIMIT $2`, postgres.FreshPlan, listing.Term(customer), limit)
}

// EraseCustomer empties the customer of orders, unless an import holds one. Call it before taking the lock on the books, as registering an order does.
func EraseCustomer(ctx context.Context, tx pgx.Tx, ids []string) error {
	return unlessImporting(ctx, tx, func() error {
		_, err := tx.Exec(ctx, `UPDATE orders SET customer = '', customer_term = NULL WHERE order_id = ANY ($1)`, postgres.FreshPlan, ids)
		return err
	})
}

// audited is an order as the audit log keeps it. That log can never be erased, so it says only whether there is a customer.
func audited(order rules.Order) rules.Order {
	if order.Customer != "" {
		order.Customer = "(not logged)"
	}
	return order
}
