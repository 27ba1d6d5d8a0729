package orders

import (
	"context"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

var orderFacets = listing.Facets{Table: "orders", Columns: []string{"source", "status"}, Time: "created_at"}

// Get returns one order.
func Get(ctx context.Context, db postgres.Querier, id string) (rules.Order, error) {
	found, err := ledger.FindOrders(ctx, db, []string{id})
	order, registered := found[id]
	if err == nil && !registered {
		err = fault.New(fault.NotFound, "Order %q is not registered.", id)
	}
	return order, err
}

// Filter selects orders. Range goes by when they were registered.
type Filter struct {
	Source string
	Status rules.OrderStatus
	// Search matches an order id, payment id or customer in any letter case.
	Search string
	listing.Range
}

// ReadFilter reads a filter from a URL query.
func ReadFilter(params *listing.Params) Filter {
	return Filter{
		Source: params.Text("source"),
		Status: listing.Choice(params, "status", rules.OrderStatuses()),
		Search: params.Text("q"),
		Range:  params.Range(),
	}
}

func (f Filter) where() *listing.Where {
	var where listing.Where
	where.Equal("source", f.Source)
	where.Equal("status", string(f.Status))
	where.Search(f.Search, []string{"order_term", "payment_term", "customer_term"})
	return &where
}

// Count returns how many orders match, up to limit.
func Count(ctx context.Context, db postgres.Querier, filter Filter, limit int) (count int64, err error) {
	where := filter.where()
	query := orderFacets.Count(where, filter.Search != "", filter.Range, limit)
	err = db.QueryRow(ctx, query, where.Args()...).Scan(&count)
	return count, err
}

// List returns a page of orders, newest first.
func List(ctx context.Context, db postgres.Querier, filter Filter, request listing.Request) (listing.Page[rules.Order], error) {
	where := filter.where()
	clauses := orderFacets.Page(where, filter.Search != "", filter.Range, request)
	rows, err := ledger.SelectOrders(ctx, db, clauses, where.Args()...)
	return listing.NewPage(rows, request, func(o rules.Order) listing.Cursor { return listing.Cursor{Time: o.CreatedAt, ID: o.Row} }), err
}
