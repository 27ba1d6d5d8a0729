package ledger

import (
	"context"
	"net/url"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

var orderFacets = listing.Facets{Table: "orders", Columns: []string{"source", "status"}, Time: "created_at"}

const orderColumns = `id, order_id, amount, currency, status, source, payment_id, customer, created_at, updated_at`

func scanOrder(row pgx.CollectableRow) (o Order, err error) {
	err = row.Scan(&o.row, &o.ID, &o.Amount, &o.Currency, &o.Status, &o.Source, &o.PaymentID, &o.Customer, &o.CreatedAt, &o.UpdatedAt)
	return o, err
}

// GetOrder returns one order.
func GetOrder(ctx context.Context, db postgres.Querier, id string) (Order, error) {
	return postgres.One(ctx, db, scanOrder, fault.New(fault.NotFound, "Order %q is not registered.", id),
		`SELECT `+orderColumns+` FROM orders WHERE order_id = $1`, id)
}

// FindOrders returns those of the orders that are registered, by id.
func FindOrders(ctx context.Context, db postgres.Querier, ids []string) (map[string]Order, error) {
	found, err := postgres.Collect(ctx, db, scanOrder, `SELECT `+orderColumns+` FROM orders WHERE order_id = ANY ($1)`, ids)
	orders := make(map[string]Order, len(found))
	for _, order := range found {
		orders[order.ID] = order
	}
	return orders, err
}

// OrderFilter selects orders. Range goes by when they were registered.
type OrderFilter struct {
	Source string
	Status OrderStatus
	// Search matches an order id, payment id or customer in any letter case.
	Search string
	listing.Range
}

// ParseOrderFilter reads a filter from a URL query.
func ParseOrderFilter(query url.Values, zone *time.Location) (OrderFilter, error) {
	params := listing.NewParams(query, zone)
	filter := OrderFilter{
		Source: params.Text("source"),
		Status: listing.Choice(params, "status", OrderStatuses()),
		Search: params.Text("q"),
		Range:  params.Range(),
	}
	return filter, params.Err()
}

// ListOrders returns a page of orders, newest first.
func ListOrders(ctx context.Context, db postgres.Querier, filter OrderFilter, request listing.Request) (listing.Page[Order], error) {
	var where listing.Where
	where.Equal("source", filter.Source)
	where.Equal("status", string(filter.Status))
	where.AnyTerm(filter.Search, "order_term", "payment_term", "customer_term")
	query := `SELECT ` + orderColumns + ` FROM orders` + orderFacets.Page(&where, filter.Search != "", filter.Range, request)
	rows, err := postgres.Collect(ctx, db, scanOrder, query, where.Args()...)
	return listing.NewPage(rows, request, func(o Order) listing.Cursor { return listing.Cursor{Time: o.CreatedAt, ID: o.row} }), err
}
