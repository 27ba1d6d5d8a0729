package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

const paymentColumns = `id, source, payment_id, facts, standing, credited_amount, credited_currency, booked_refund,
	credited_at, via, event_key, confirmed, holds_order, version, first_seen_at, changed_at,
	effective_at, paid_on, booked, booked_dispute, charged_back`

// paymentRow is a row of paymentColumns.
type paymentRow struct {
	rules.Payment
	CreditedAmount                  payment.Amount
	CreditedCurrency                string
	CreditedAt, EffectiveAt, PaidOn *time.Time
	Booked                          *rules.Booked
}

func scanPayment(row pgx.CollectableRow) (*rules.Payment, error) {
	stored, err := pgx.RowToStructByName[paymentRow](row)
	p := &stored.Payment
	p.Credit = payment.Money{Amount: stored.CreditedAmount, Currency: stored.CreditedCurrency}
	p.CreditedAt, p.Booked = postgres.OrZero(stored.CreditedAt), postgres.OrZero(stored.Booked)
	// A credit of the first release has only the date of its booking.
	p.EffectiveAt, p.PaidOn = cmp.Or(postgres.OrZero(stored.EffectiveAt), p.CreditedAt), cmp.Or(postgres.OrZero(stored.PaidOn), p.CreditedAt)
	return p, err
}

// paymentSet is what is written: paymentColumns, and copies of the facts by which payments are filtered and found.
var paymentSet = postgres.Set[*rules.Payment]{
	postgres.Col("source", "text", func(p *rules.Payment) string { return p.Source }),
	postgres.Col("payment_id", "text", func(p *rules.Payment) string { return p.PaymentID }),
	postgres.Col("facts", "json", func(p *rules.Payment) *string { return postgres.JSONText(&p.Facts) }),
	postgres.Col("standing", "text", func(p *rules.Payment) string { return string(p.Standing) }),
	postgres.Col("credited_amount", "numeric", func(p *rules.Payment) *string { return postgres.Numeric(p.Credit.Amount) }),
	postgres.Col("credited_currency", "text", func(p *rules.Payment) string { return p.Credit.Currency }),
	postgres.Col("booked_refund", "numeric", func(p *rules.Payment) *string { return postgres.Numeric(p.BookedRefund) }),
	postgres.Col("credited_at", "timestamptz", func(p *rules.Payment) *time.Time { return postgres.Null(p.CreditedAt) }),
	postgres.Col("via", "text", func(p *rules.Payment) string { return string(p.Via) }),
	postgres.Col("event_key", "text", func(p *rules.Payment) string { return p.EventKey }),
	postgres.Col("confirmed", "boolean", func(p *rules.Payment) bool { return p.Confirmed }),
	postgres.Col("holds_order", "boolean", func(p *rules.Payment) bool { return p.HoldsOrder }),
	postgres.Col("version", "integer", func(p *rules.Payment) int { return p.Version }),
	postgres.Col("first_seen_at", "timestamptz", func(p *rules.Payment) time.Time { return p.FirstSeenAt }),
	postgres.Col("changed_at", "timestamptz", func(p *rules.Payment) time.Time { return p.ChangedAt }),
	postgres.Col("effective_at", "timestamptz", func(p *rules.Payment) *time.Time { return postgres.Null(p.EffectiveAt) }),
	postgres.Col("paid_on", "timestamptz", func(p *rules.Payment) *time.Time { return postgres.Null(p.PaidOn) }),
	postgres.Col("booked", "json", func(p *rules.Payment) *string {
		if p.Booked.IsZero() {
			return nil
		}
		return postgres.JSONText(&p.Booked)
	}),
	postgres.Col("booked_dispute", "numeric", func(p *rules.Payment) *string { return postgres.Numeric(p.BookedDispute) }),
	postgres.Col("charged_back", "boolean", func(p *rules.Payment) bool { return p.ChargedBack }),
	postgres.Col("order_id", "text", func(p *rules.Payment) string { return p.Facts.OrderID }),
	postgres.Col("state", "text", func(p *rules.Payment) string { return string(p.State()) }),
	postgres.Col("test", "boolean", func(p *rules.Payment) bool { return p.Facts.Test }),
	postgres.Col("amount", "numeric", func(p *rules.Payment) *string { return postgres.Numeric(p.Worth().Amount) }),
	postgres.Col("currency", "text", func(p *rules.Payment) string { return p.Worth().Currency }),
	postgres.Col("refunded_amount", "numeric", func(p *rules.Payment) *string { return postgres.Numeric(p.Refunded()) }),
	postgres.Col("created_at", "timestamptz", func(p *rules.Payment) *time.Time { return postgres.Null(p.Facts.CreatedAt) }),
	postgres.Col("paid_at", "timestamptz", func(p *rules.Payment) *time.Time { return postgres.Null(p.PaidAt()) }),
	postgres.Col("payment_term", "bigint", func(p *rules.Payment) int64 { return listing.Term(p.PaymentID) }),
	postgres.Col("order_term", "bigint", func(p *rules.Payment) *int64 { return listing.OptionalTerm(p.Facts.OrderID) }),
	postgres.Col("customer_term", "bigint", func(p *rules.Payment) *int64 { return listing.OptionalTerm(p.Facts.Customer) }),
	postgres.Col("tx_term", "bigint", func(p *rules.Payment) *int64 { return listing.OptionalTerm(p.Facts.TxHash) }),
	postgres.Col("address_term", "bigint", func(p *rules.Payment) *int64 { return listing.OptionalTerm(p.Facts.Address) }),
}

// GetPayment returns one payment.
func GetPayment(ctx context.Context, db postgres.Querier, key rules.Key) (*rules.Payment, error) {
	return postgres.One(ctx, db, scanPayment,
		fault.New(fault.NotFound, "Source %q has no payment %q on record.", key.Source, key.PaymentID),
		`SELECT `+paymentColumns+` FROM payments WHERE payment_id = $1 AND source || '' = $2`, key.PaymentID, key.Source)
}

// FindPayments returns those of the payments that are on record.
func FindPayments(ctx context.Context, db postgres.Querier, keys []rules.Key) ([]*rules.Payment, error) {
	return postgres.Collect(ctx, db, scanPayment, `
		SELECT found.* FROM `+keySet.From()+`, LATERAL (
			SELECT `+paymentColumns+` FROM payments
			WHERE payment_id = input.payment_id AND source || '' = input.source OFFSET 0) found`, keySet.Args(keys)...)
}

// PaymentsByID returns those of one source's payments that are on record.
func PaymentsByID(ctx context.Context, db postgres.Querier, source string, ids []string) (map[string]*rules.Payment, error) {
	keys := make([]rules.Key, len(ids))
	for i, id := range ids {
		keys[i] = rules.Key{Source: source, PaymentID: id}
	}
	found, err := FindPayments(ctx, db, keys)
	byID := make(map[string]*rules.Payment, len(found))
	for _, p := range found {
		byID[p.PaymentID] = p
	}
	return byID, err
}

// paymentsOfOrders returns up to limit payments of each order, or all if that is nil.
func paymentsOfOrders(ctx context.Context, db postgres.Querier, orderIDs []string, limit *int) ([]*rules.Payment, error) {
	return postgres.Collect(ctx, db, scanPayment, `
		SELECT found.* FROM unnest($1::text[]) AS input (order_id), LATERAL (
			SELECT `+paymentColumns+` FROM payments
			WHERE order_id = input.order_id AND order_id <> '' LIMIT $2) found
		ORDER BY found.id`, orderIDs, limit)
}

var keySet = postgres.Set[rules.Key]{
	postgres.Col("source", "text", func(k rules.Key) string { return k.Source }),
	postgres.Col("payment_id", "text", func(k rules.Key) string { return k.PaymentID }),
}

// PaymentSubject is how the audit log names a payment.
func PaymentSubject(key rules.Key) string { return "payment " + key.Source + "/" + key.PaymentID }
