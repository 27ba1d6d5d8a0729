package rules

import (
	"cmp"
	"time"

	"tallyhook/internal/payment"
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
	Credit     payment.Money `db:"-"`
	CreditedAt time.Time     `db:"-"`
	Via        Via
	// EventKey is the event that first said it was paid; Confirmed is set once the provider's API has.
	EventKey  string
	Confirmed bool
	// Version rises with each notification, so that a receiver can drop stale ones.
	Version     int
	FirstSeenAt time.Time
	ChangedAt   time.Time

	// BookedRefund is the part of the refunded total that has entries.
	BookedRefund payment.Amount
	// HoldsOrder marks the one credited payment of its source that counts as paying its order.
	HoldsOrder bool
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
