package ledger

import (
	"context"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

var paymentFacets = listing.Facets{Table: "payments", Columns: []string{"source", "standing", "state", "test"}, Time: "first_seen_at"}

// PaymentFilter selects payments. Range goes by when the payment was first seen here.
type PaymentFilter struct {
	Source             string
	State              payment.State
	Standing           rules.Standing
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

// ReadPaymentFilter reads a filter from a URL query.
func ReadPaymentFilter(params *listing.Params) PaymentFilter {
	return PaymentFilter{
		Source:    params.Text("source"),
		State:     listing.Choice(params, "state", payment.States()),
		Standing:  listing.Choice(params, "standing", rules.Standings()),
		Mode:      listing.Choice(params, "mode", []Mode{Live, Test}),
		PaymentID: params.Text("payment_id"),
		OrderID:   params.Text("order_id"),
		Search:    params.Text("q"),
		Range:     params.Range(),
	}
}

func (f PaymentFilter) restrict(where *listing.Where) (narrow bool) {
	where.Equal("source", f.Source)
	where.Equal("state", string(f.State))
	where.Equal("standing", string(f.Standing))
	f.Mode.restrict(where)
	return matchPayment(where, f.PaymentID, f.OrderID, f.Search)
}

// ListPayments returns a page of payments, newest first.
func ListPayments(ctx context.Context, db postgres.Querier, filter PaymentFilter, request listing.Request) (listing.Page[*rules.Payment], error) {
	var where listing.Where
	narrow := filter.restrict(&where)
	query := `SELECT ` + paymentColumns + ` FROM payments` + paymentFacets.Page(&where, narrow, filter.Range, request)
	rows, err := postgres.Collect(ctx, db, scanPayment, query, where.Args()...)
	return listing.NewPage(rows, request, func(p *rules.Payment) listing.Cursor { return listing.Cursor{Time: p.FirstSeenAt, ID: p.ID} }), err
}

// CountPayments returns how many payments match, up to limit.
func CountPayments(ctx context.Context, db postgres.Querier, filter PaymentFilter, limit int) (count int64, err error) {
	var where listing.Where
	query := paymentFacets.Count(&where, filter.restrict(&where), filter.Range, limit)
	err = db.QueryRow(ctx, query, where.Args()...).Scan(&count)
	return count, err
}

// takePayments turns the conditions so far, which are on payments, into one on a table that refers to them.
func takePayments(where *listing.Where) string {
	return "payment = ANY (ARRAY(SELECT id FROM payments" + where.Take() + "))"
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
