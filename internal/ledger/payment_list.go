package ledger

import (
	"context"
	"net/url"
	"time"

	"tallyhook/internal/listing"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

var paymentFacets = listing.Facets{Table: "payments", Columns: []string{"source", "standing", "state", "test"}, Time: "first_seen_at"}

// PaymentFilter selects payments. Range goes by when the payment was first seen here.
type PaymentFilter struct {
	Source             string
	State              payment.State
	Standing           Standing
	Mode               Mode
	PaymentID, OrderID string
	// Search matches a payment id, order id, customer, transaction hash or address, in any letter case.
	Search string
	listing.Range
}

// Mode selects live or test payments; empty selects both.
type Mode string

// The modes.
const (
	Live Mode = "live"
	Test Mode = "test"
)

func (m Mode) restrict(where *listing.Where) {
	if m != "" {
		where.Add("test = ?", m == Test)
	}
}

// ParsePaymentFilter reads a filter from a URL query.
func ParsePaymentFilter(query url.Values, zone *time.Location) (PaymentFilter, error) {
	params := listing.NewParams(query, zone)
	filter := PaymentFilter{
		Source:    params.Text("source"),
		State:     listing.Choice(params, "state", payment.States()),
		Standing:  listing.Choice(params, "standing", Standings()),
		Mode:      listing.Choice(params, "mode", []Mode{Live, Test}),
		PaymentID: params.Text("payment_id"),
		OrderID:   params.Text("order_id"),
		Search:    params.Text("q"),
		Range:     params.Range(),
	}
	return filter, params.Err()
}

// ListPayments returns a page of payments, newest first.
func ListPayments(ctx context.Context, db postgres.Querier, filter PaymentFilter, request listing.Request) (listing.Page[*Payment], error) {
	var where listing.Where
	where.Equal("source", filter.Source)
	where.Equal("state", string(filter.State))
	where.Equal("standing", string(filter.Standing))
	filter.Mode.restrict(&where)
	narrow := matchPayment(&where, filter.PaymentID, filter.OrderID, filter.Search)
	query := `SELECT ` + paymentColumns + ` FROM payments` + paymentFacets.Page(&where, narrow, filter.Range, request)
	rows, err := postgres.Collect(ctx, db, scanPayment, query, where.Args()...)
	return listing.NewPage(rows, request, func(p *Payment) listing.Cursor { return listing.Cursor{Time: p.FirstSeenAt, ID: p.ID} }), err
}

// matchPayment adds the conditions that name payments, and reports whether there are any.
func matchPayment(where *listing.Where, paymentID, orderID, search string) bool {
	where.Equal("payment_id", paymentID)
	if orderID != "" {
		where.Add("order_id = ? AND order_id <> ''", orderID)
	}
	where.AnyTerm(search, "payment_term", "order_term", "customer_term", "tx_term", "address_term")
	return paymentID+orderID+search != ""
}
