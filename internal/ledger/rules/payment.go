package rules

import (
	"cmp"
	"slices"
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

// The ways. ViaHistory marks a payment, and its credit, from before its source went live, however the news of it came.
const (
	ViaWebhook   Via = "webhook"
	ViaReplay    Via = "replay"
	ViaOrder     Via = "order"
	ViaRun       Via = "run"
	ViaStatement Via = "statement"
	ViaCheck     Via = "check"
	ViaApproval  Via = "approval"
	ViaStaff     Via = "staff"
	ViaHistory   Via = "history"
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
	Credit payment.Money `db:"-"`
	// CreditedAt and EffectiveAt are the two dates of the credit. PaidOn differs from EffectiveAt if its month was closed.
	CreditedAt, EffectiveAt, PaidOn time.Time `db:"-"`
	Via                             Via
	// EventKey is the event that first said it was paid; Confirmed is set once the provider's API has.
	EventKey  string
	Confirmed bool
	// Version rises with each notification, so that a receiver can drop stale ones.
	Version     int
	FirstSeenAt time.Time
	ChangedAt   time.Time

	// BookedRefund and BookedDispute are what entries have taken back for refunds, and for disputes of a stated amount.
	BookedRefund, BookedDispute payment.Amount
	Booked                      Booked `db:"-"`
	// ChargedBack marks a payment that is reversed only because BookedDispute leaves nothing of it.
	ChargedBack bool
	// HoldsOrder marks the one credited payment of its source that counts as paying its order.
	HoldsOrder bool
}

// Booked holds the provider's dates of what has been taken from a credit.
type Booked struct {
	Refunds  []Deduction `json:"refunds,omitempty"`
	Disputes []Deduction `json:"disputes,omitempty"`
	// ReversedOn is the date of the reversal that took all that was left.
	ReversedOn time.Time `json:"reversed_on,omitzero"`
}

// IsZero reports whether nothing has been taken.
func (b Booked) IsZero() bool { return len(b.Refunds)+len(b.Disputes) == 0 && b.ReversedOn.IsZero() }

// hasCredit reports whether the payment has a credit whose entries follow its refunds and disputes.
func (p *Payment) hasCredit() bool { return p.Standing == Credited || p.ChargedBack }

// isVoid reports whether an admin has reversed the payment as a whole. Nothing more is booked for it.
func (p *Payment) isVoid() bool { return p.Standing == Reversed && !p.ChargedBack }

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
	report := p.Facts.Report
	report.Price, report.FullyRefunded = p.Worth(), report.FullyRefunded && p.refundsFit() && !p.Facts.Price.Contradicts(p.Credit)
	return report.ShownWith(p.Refunded())
}

// Refunded is the total that the provider has refunded; zero when it has said nothing.
// While that total does not fit the credit, it is what has been booked.
func (p *Payment) Refunded() payment.Amount {
	if !p.refundsFit() {
		return p.BookedRefund.Or(payment.Zero())
	}
	return p.reportedRefund()
}

// Reversed is what reversals have taken from the credit.
func (p *Payment) Reversed() payment.Amount {
	if p.isVoid() && !p.CreditedAt.IsZero() {
		return p.remaining().Amount.Add(p.BookedDispute)
	}
	return p.BookedDispute.Or(payment.Zero())
}

// Refunds lists the payment's refunds, each with its currency.
func (p *Payment) Refunds() payment.Refunds {
	refunds := p.priced().ListedRefunds()
	for i := range refunds {
		refunds[i].Currency = cmp.Or(refunds[i].Currency, p.Worth().Currency)
	}
	return refunds
}

// Disputes lists the payment's disputes, each with its currency.
func (p *Payment) Disputes() payment.Disputes {
	disputes := slices.Clone(p.Facts.Disputes)
	for i := range disputes {
		disputes[i].Currency = cmp.Or(disputes[i].Currency, p.Worth().Currency)
	}
	return disputes
}

// PaidAt is when the payment was paid, as nearly as the provider tells. It is zero until then.
func (p *Payment) PaidAt() time.Time {
	if !p.Facts.IsPaid() {
		return time.Time{}
	}
	return cmp.Or(p.Facts.PaidDate(), p.PaidOn)
}

// Kind is the sort of thing that was paid.
func (p *Payment) Kind() payment.Kind { return cmp.Or(p.Facts.Kind, payment.Invoice) }

// priced is the facts, with the credit in place of a price that the provider has not stated.
func (p *Payment) priced() payment.Facts {
	facts := p.Facts
	facts.Price.Amount = facts.Price.Amount.Or(p.Credit.Amount)
	return facts
}

// remaining is the credit less what has been taken from it.
func (p *Payment) remaining() payment.Money {
	if !p.Credit.Amount.Known() {
		return p.Credit
	}
	return payment.Money{Amount: p.Credit.Amount.Sub(p.BookedRefund).Sub(p.BookedDispute), Currency: p.Credit.Currency}
}

// takeRecord takes in a record that the provider has just given.
func (p *Payment) takeRecord(report payment.Report, askedAt time.Time) {
	p.takeRecordAsOf(report, Basis{ByAPI, askedAt}, askedAt)
}

// takeRecordAsOf takes in the provider's own record. Its refunded total was the true one at the date of its basis,
// so ours rises to meet it, less the refunds that are known to have failed since.
func (p *Payment) takeRecordAsOf(report payment.Report, basis Basis, now time.Time) {
	report.Test = p.keepsMode(report.Test)
	p.Facts, _ = p.Facts.MergeCurrent(report, basis.newsAt(now))
	if total := report.RefundedAmount().Sub(p.failedSince(report, cmp.Or(basis.At, now))); total.Cmp(p.reportedRefund()) > 0 {
		p.setRefunded(total, cmp.Or(report.RefundedAt, basis.newsAt(now)), now)
	}
}

// setRefunded makes a total the payment's own. A file may list a payment from after its period, and no refund comes before its payment.
func (p *Payment) setRefunded(total payment.Amount, at, now time.Time) {
	price := p.Facts.Price
	if paid := p.Facts.PaidDate(); paid.After(at) && paid.Before(now) {
		at = paid
	}
	p.Facts = p.priced().WithRefunded(total, at)
	p.Facts.Price = price
}

// keepsMode ignores a report's test mark once there is a credit, so that all of a payment's entries are of one mode.
func (p *Payment) keepsMode(test bool) bool { return test && p.CreditedAt.IsZero() }
