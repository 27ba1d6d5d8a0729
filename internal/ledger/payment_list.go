package ledger

import (
	"cmp"
	"context"
	"strings"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sheet"
)

// PaymentFilter selects payments. Range goes by when the payment was first seen here.
type PaymentFilter struct {
	Source             string
	State              payment.State
	Standing           rules.Standing
	Mode               Mode
	PaymentID, OrderID string
	// Search matches any of a payment's ids or details, in any of its listing.Readings. Unless Literal is set, it falls back on its Guesses.
	Search  string
	Literal bool
	// CustomerEmail, SubscriptionID and Last4 match any of the payment's details of that kind.
	CustomerEmail, SubscriptionID, Last4 string
	// Amount matches the payment's worth, in any currency.
	Amount payment.Amount
	// Paid goes by when the payment was paid.
	Paid listing.Range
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

		CustomerEmail:  params.Text("customer_email"),
		SubscriptionID: params.Text("subscription_id"),
		Last4:          readLast4(params),
		Amount:         readAmount(params),
		Paid:           params.NamedRange("paid_from", "paid_to"),
	}
}

func readAmount(params *listing.Params) payment.Amount {
	text := params.Text("amount")
	amount, ok := sheet.ParseAmount(text)
	if text != "" && (!ok || amount.Sign() < 0) {
		params.Fail("amount", "amount must be a number such as 49.90.")
	}
	return amount
}

func readLast4(params *listing.Params) string {
	last4 := params.Text("last4")
	if last4 != "" && !payment.IsLast4(last4) {
		params.Fail("last4", "last4 must be the last four characters of a card or account number, such as 4242.")
	}
	return last4
}

// byPaidDate reports whether the list is in order of the date of payment, as it is when that is limited.
func (f PaymentFilter) byPaidDate() bool { return f.Paid != listing.Range{} }

// facets chooses the index to page by, and the range of its time.
func (f PaymentFilter) facets() (listing.Facets, listing.Range) {
	facets, span := listing.Facets{Table: "payments", Columns: []string{"source", "standing", "state", "test"}, Time: "first_seen_at"}, f.Range
	if f.byPaidDate() {
		facets.Time, span = "paid_at", f.Paid
	}
	facets.Rows = func(where *listing.Where) {
		if f.Amount.Known() {
			where.Add("amount = ?", f.Amount)
		}
		if f.byPaidDate() {
			where.Within("first_seen_at", f.Range)
		}
	}
	return facets, span
}

func (f PaymentFilter) restrictFacets(where *listing.Where) {
	where.Equal("source", f.Source)
	where.Equal("state", string(f.State))
	where.Equal("standing", string(f.Standing))
	f.Mode.restrict(where)
}

// lookUp is one thing that a payment must have: any of the terms, among its details or in one of the columns.
type lookUp struct {
	terms   []int64
	columns []string
	// inOrder lets its registered order have one instead.
	inOrder bool
}

// lookUps lists the rarest first.
func (f PaymentFilter) lookUps() (all []lookUp) {
	if f.Search != "" {
		all = append(all, lookUp{terms: listing.SearchTerms(f.Search), columns: idColumns(), inOrder: true})
	}
	if f.SubscriptionID != "" {
		all = append(all, lookUp{terms: listing.Terms(f.SubscriptionID)})
	}
	if f.CustomerEmail != "" {
		all = append(all, lookUp{terms: listing.Terms(f.CustomerEmail), columns: []string{"customer_term"}})
	}
	if f.Last4 != "" {
		all = append(all, lookUp{terms: []int64{Last4Term(f.Last4)}})
	}
	return all
}

// require adds the look-up, given the condition for its details with a ? for the terms.
func (l lookUp) require(where *listing.Where, inDetails string) {
	conditions := []string{inDetails}
	if l.inOrder {
		conditions = append(conditions, hasOrder("?"))
	}
	for _, column := range l.columns {
		conditions = append(conditions, hasTerm(column, "?"))
	}
	where.Add(strings.ReplaceAll(strings.Join(conditions, " OR "), "?", where.Arg(l.terms)))
}

// restrict adds the conditions for one page. Only the first look-up is read from its index, and each of its rows is
// held against the rest of the filter. It stops at a page's worth, so a last 4 or a name that very many payments share stays quick.
func (f PaymentFilter) restrict(where *listing.Where, request listing.Request) (narrow bool) {
	lookUps := f.lookUps()
	restrictRest := func() bool {
		f.restrictFacets(where)
		for _, other := range lookUps[min(1, len(lookUps)):] {
			other.require(where, `EXISTS (
				SELECT FROM payment_terms WHERE term = ANY (?) AND first_seen_at = payments.first_seen_at AND payment = payments.id OFFSET 0)`)
		}
		return matchPayment(where, f.PaymentID, f.OrderID, "")
	}
	if len(lookUps) == 0 {
		return restrictRest()
	}
	inDetails := hasDetail("?")
	if !f.byPaidDate() {
		facets, _ := f.facets()
		restrictRest()
		facets.Rows(where)
		where.Add("id = payment_terms.payment")
		fits := "EXISTS (SELECT FROM payments" + where.Take() + " OFFSET 0)"
		where.Add("term = wanted.term AND " + fits)
		where.Within("first_seen_at", f.Range)
		inDetails = "id = ANY (ARRAY(SELECT payment FROM unnest(?::bigint[]) wanted (term), LATERAL (SELECT payment FROM payment_terms" +
			where.Paged("first_seen_at", "payment", request) + ") hit))"
		where.Take()
	}
	lookUps[0].require(where, inDetails)
	restrictRest()
	return true
}

// Readings lists the filter, and then the filter with its Search taken as each of its Guesses.
func (f PaymentFilter) Readings() []PaymentFilter {
	readings := []PaymentFilter{f}
	for _, guess := range Guesses(f.Search) {
		if !f.Literal && ((guess.Last4 != "" && f.Last4 == "") || (guess.Amount.Known() && !f.Amount.Known())) {
			other := f
			other.Search, other.Last4, other.Amount = "", cmp.Or(guess.Last4, f.Last4), guess.Amount.Or(f.Amount)
			readings = append(readings, other)
		}
	}
	return readings
}

// interpreted returns the first of the Readings that matches anything, so an order number never lists the payments of that amount too.
func (f PaymentFilter) interpreted(ctx context.Context, db postgres.Querier) (PaymentFilter, error) {
	candidates := f.Readings()
	if len(candidates) == 1 {
		return f, nil
	}
	for _, candidate := range candidates {
		if count, err := countPayments(ctx, db, candidate, 1); err != nil || count > 0 {
			return candidate, err
		}
	}
	return f, nil
}

// ListPayments returns a page of payments, newest first.
func ListPayments(ctx context.Context, db postgres.Querier, filter PaymentFilter, request listing.Request) (listing.Page[*rules.Payment], error) {
	filter, err := filter.interpreted(ctx, db)
	if err != nil {
		return listing.Page[*rules.Payment]{}, err
	}
	var where listing.Where
	facets, span := filter.facets()
	query := `SELECT ` + paymentColumns + ` FROM payments` + facets.Page(&where, filter.restrict(&where, request), span, request)
	rows, err := postgres.Collect(ctx, db, scanPayment, query, where.Args()...)
	return listing.NewPage(rows, request, func(p *rules.Payment) listing.Cursor {
		if filter.byPaidDate() {
			return listing.Cursor{Time: p.PaidAt(), ID: p.ID}
		}
		return listing.Cursor{Time: p.FirstSeenAt, ID: p.ID}
	}), err
}

// CountPayments returns how many payments match, up to limit.
func CountPayments(ctx context.Context, db postgres.Querier, filter PaymentFilter, limit int) (int64, error) {
	filter, err := filter.interpreted(ctx, db)
	if err != nil {
		return 0, err
	}
	return countPayments(ctx, db, filter, limit)
}

func countPayments(ctx context.Context, db postgres.Querier, filter PaymentFilter, limit int) (count int64, err error) {
	var where listing.Where
	facets, span := filter.facets()
	query := facets.Count(&where, filter.restrict(&where, listing.Request{Limit: limit}), span, limit)
	err = db.QueryRow(ctx, query, where.Args()...).Scan(&count)
	return count, err
}
