package ledger

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// Standing is where a payment stands in the books.
type Standing string

// The standings. Waiting is paid without its required order; Held is paid with a mismatch in the way.
const (
	Unpaid   Standing = "unpaid"
	Waiting  Standing = "waiting"
	Held     Standing = "held"
	Credited Standing = "credited"
	Reversed Standing = "reversed"
)

// Standings lists every standing.
func Standings() []Standing { return []Standing{Unpaid, Waiting, Held, Credited, Reversed} }

// Via is the way by which a change reached the books.
type Via string

// The ways.
const (
	ViaWebhook   Via = "webhook"
	ViaReplay    Via = "replay"
	ViaOrder     Via = "order"
	ViaRun       Via = "run"
	ViaStatement Via = "statement"
	ViaCheck     Via = "check"
	ViaApproval  Via = "approval"
	ViaStaff     Via = "staff"
)

// Key identifies a payment.
type Key struct {
	Source, PaymentID string
}

// Payment is an invoice, deposit or transaction at a provider, and what the books made of it.
type Payment struct {
	// ID is the row's number, 0 until it is first saved.
	ID int64
	Key
	Facts    payment.Facts
	Standing Standing
	// Credit is the credited money after corrections and before refunds.
	Credit     payment.Money
	CreditedAt time.Time
	Via        Via
	// EventKey is the event that first said it was paid; Confirmed is set once the provider's API has.
	EventKey  string
	Confirmed bool
	// Version rises with each notification, so that a receiver can drop stale ones.
	Version     int
	FirstSeenAt time.Time
	ChangedAt   time.Time

	bookedRefund payment.Amount
	holdsOrder   bool
}

// Worth is the credited money, or the price while there is no credit of a known amount.
func (p *Payment) Worth() payment.Money {
	if p.Credit.Amount.Known() {
		return p.Credit
	}
	return p.Facts.Price
}

// State is the state that people and the merchant's app see.
func (p *Payment) State() payment.State {
	if p.Standing == Reversed {
		return payment.Reversed
	}
	return p.valued(p.Facts.Report).Shown()
}

// Refunded is the total that the provider has refunded; zero when it has said nothing.
func (p *Payment) Refunded() payment.Amount {
	return p.valued(p.Facts.Report).RefundedAmount().Or(payment.MustAmount("0"))
}

// Kind is the sort of thing that was paid.
func (p *Payment) Kind() payment.Kind { return cmp.Or(p.Facts.Kind, payment.Invoice) }

// valued gives a report the price that the books use.
func (p *Payment) valued(report payment.Report) payment.Report {
	report.Price = p.Worth()
	return report
}

const paymentColumns = `id, source, payment_id, facts, standing, credited_amount, credited_currency, booked_refund,
	credited_at, via, event_key, confirmed, holds_order, version, first_seen_at, changed_at`

func scanPayment(row pgx.CollectableRow) (*Payment, error) {
	p := &Payment{}
	var creditedAt *time.Time
	err := row.Scan(&p.ID, &p.Source, &p.PaymentID, &p.Facts, &p.Standing, &p.Credit.Amount, &p.Credit.Currency, &p.bookedRefund,
		&creditedAt, &p.Via, &p.EventKey, &p.Confirmed, &p.holdsOrder, &p.Version, &p.FirstSeenAt, &p.ChangedAt)
	if creditedAt != nil {
		p.CreditedAt = *creditedAt
	}
	return p, err
}

// GetPayment returns one payment.
func GetPayment(ctx context.Context, db postgres.Querier, key Key) (*Payment, error) {
	return postgres.One(ctx, db, scanPayment,
		fault.New(fault.NotFound, "Source %q has no payment %q on record.", key.Source, key.PaymentID),
		`SELECT `+paymentColumns+` FROM payments WHERE payment_id = $1 AND source = $2`, key.PaymentID, key.Source)
}

// FindPayments returns those of the payments that are on record.
func FindPayments(ctx context.Context, db postgres.Querier, keys []Key) ([]*Payment, error) {
	return postgres.Collect(ctx, db, scanPayment, `
		SELECT found.* FROM `+keySet.From()+`, LATERAL (
			SELECT `+paymentColumns+` FROM payments
			WHERE payment_id = input.payment_id AND source = input.source OFFSET 0) found`, keySet.Args(keys)...)
}

// PaymentsOfOrders returns every payment made for any of the orders.
func PaymentsOfOrders(ctx context.Context, db postgres.Querier, orderIDs []string) ([]*Payment, error) {
	return postgres.Collect(ctx, db, scanPayment, `
		SELECT found.* FROM unnest($1::text[]) AS input (order_id), LATERAL (
			SELECT `+paymentColumns+` FROM payments
			WHERE order_id = input.order_id AND order_id <> '' OFFSET 0) found
		ORDER BY found.id`, orderIDs)
}

var keySet = postgres.Set[Key]{
	postgres.Col("source", "text", func(k Key) string { return k.Source }),
	postgres.Col("payment_id", "text", func(k Key) string { return k.PaymentID }),
}
