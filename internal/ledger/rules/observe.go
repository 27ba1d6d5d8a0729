package rules

import (
	"cmp"
	"fmt"

	"tallyhook/internal/payment"
)

// Observation is what one event says of a payment.
type Observation struct {
	Source   string
	EventKey string
	Via      Via
	Report   payment.Report
	// Current is the provider's own answer, when its API was asked.
	Current *payment.Report
}

// Outcome is what an Observation did.
type Outcome struct {
	Movement payment.Movement
	// Stopped is Held or Waiting when the event says paid and the payment could not be credited.
	Stopped Standing
	// Reason is one sentence for people.
	Reason string
}

// Observe merges an event into its payment, and credits the payment if it has become paid.
func (b *Book) Observe(seen Observation) Outcome {
	b.origin, b.raised = origin{via: seen.Via, eventKey: seen.EventKey}, nil
	p := b.paymentOrNew(Key{seen.Source, seen.Report.PaymentID})
	before := *p
	var outcome Outcome
	b.change(p, func() {
		report := seen.Report
		if seen.Current != nil {
			report.OrderID = cmp.Or(seen.Current.OrderID, report.OrderID)
		}
		p.Facts, outcome.Movement = p.Facts.Merge(report)
		if seen.Current != nil && p.mergeCurrent(*seen.Current) == payment.Forward {
			outcome.Movement = payment.Forward
		}
		if p.Facts.IsPaid() {
			p.EventKey = cmp.Or(p.EventKey, seen.EventKey)
		}
	})
	if p.Standing != before.Standing {
		outcome.Movement = payment.Forward
	}
	stopped := p.Standing == Held || p.Standing == Waiting
	if stopped && (seen.Report.State == payment.Paid || p.Standing != before.Standing) {
		outcome.Stopped = p.Standing
	}
	outcome.Reason = b.explain(outcome, &before, p)
	return outcome
}

// mergeCurrent takes in an answer from the provider's API.
func (p *Payment) mergeCurrent(report payment.Report) (movement payment.Movement) {
	p.Facts, movement = p.Facts.MergeCurrent(report)
	p.Confirmed = p.Confirmed || report.State == payment.Paid
	return movement
}

func (b *Book) explain(outcome Outcome, before, p *Payment) string {
	switch {
	case outcome.Stopped == Held:
		return "Paid, but not credited. " + b.raised[0].Summary
	case outcome.Stopped == Waiting && p.Facts.OrderID == "":
		return "Paid, but the source requires orders and the payment names none."
	case outcome.Stopped == Waiting:
		return fmt.Sprintf("Paid, and waiting for order %s to be registered.", p.Facts.OrderID)
	case outcome.Movement == payment.Behind:
		return fmt.Sprintf("Older than what we know: the payment is already %s.", p.State())
	case outcome.Movement == payment.Level:
		return fmt.Sprintf("Nothing new: the payment is already %s.", p.State())
	case p.Standing == Credited && before.Standing != Credited:
		return explainCredit(p)
	case !p.Refunded().Equal(before.Refunded()):
		return fmt.Sprintf("The refunded total is now %s.", payment.Money{Amount: p.Refunded(), Currency: p.Worth().Currency})
	case p.Facts.Dispute != before.Facts.Dispute:
		return fmt.Sprintf("The payer's dispute is now %s.", p.Facts.Dispute)
	case p.State() == before.State() && p.ID != 0 && p.Facts.OrderID != before.Facts.OrderID:
		return fmt.Sprintf("The payment is for order %s.", p.Facts.OrderID)
	}
	return fmt.Sprintf("The payment is now %s.", p.State())
}

func explainCredit(p *Payment) string {
	sentence := "Credited " + p.Credit.String()
	if p.Facts.PaidLate() {
		sentence += ", paid late"
	}
	if p.Confirmed {
		sentence += ", confirmed with the provider"
	}
	return sentence + "."
}
