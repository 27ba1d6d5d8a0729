package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

const paymentColumns = `id, source, payment_id, facts, standing, credited_amount, credited_currency, booked_refund,
	credited_at, via, event_key, confirmed, holds_order, version, first_seen_at, changed_at`

// paymentRow is a row of paymentColumns.
type paymentRow struct {
	rules.Payment
	CreditedAmount   payment.Amount
	CreditedCurrency string
	CreditedAt       *time.Time
}

func scanPayment(row pgx.CollectableRow) (*rules.Payment, error) {
	stored, err := pgx.RowToStructByName[paymentRow](row)
	p := &stored.Payment
	p.Credit = payment.Money{Amount: stored.CreditedAmount, Currency: stored.CreditedCurrency}
	p.CreditedAt = postgres.OrZero(stored.CreditedAt)
	return p, err
}

// GetPayment returns one payment.
func GetPayment(ctx context.Context, db postgres.Querier, key rules.Key) (*rules.Payment, error) {
	return postgres.One(ctx, db, scanPayment,
		fault.New(fault.NotFound, "Source %q has no payment %q on record.", key.Source, key.PaymentID),
		`SELECT `+paymentColumns+` FROM payments WHERE payment_id = $1 AND source = $2`, key.PaymentID, key.Source)
}

// FindPayments returns those of the payments that are on record.
func FindPayments(ctx context.Context, db postgres.Querier, keys []rules.Key) ([]*rules.Payment, error) {
	return postgres.Collect(ctx, db, scanPayment, `
		SELECT found.* FROM `+keySet.From()+`, LATERAL (
			SELECT `+paymentColumns+` FROM payments
			WHERE payment_id = input.payment_id AND source = input.source OFFSET 0) found`, keySet.Args(keys)...)
}

// PaymentsOfOrders returns every payment made for any of the orders.
func PaymentsOfOrders(ctx context.Context, db postgres.Querier, orderIDs []string) ([]*rules.Payment, error) {
	return postgres.Collect(ctx, db, scanPayment, `
		SELECT found.* FROM unnest($1::text[]) AS input (order_id), LATERAL (
			SELECT `+paymentColumns+` FROM payments
			WHERE order_id = input.order_id AND order_id <> '' OFFSET 0) found
		ORDER BY found.id`, orderIDs)
}

var keySet = postgres.Set[rules.Key]{
	postgres.Col("source", "text", func(k rules.Key) string { return k.Source }),
	postgres.Col("payment_id", "text", func(k rules.Key) string { return k.PaymentID }),
}

// PaymentSubject is how the audit log names a payment.
func PaymentSubject(key rules.Key) string { return "payment " + key.Source + "/" + key.PaymentID }
