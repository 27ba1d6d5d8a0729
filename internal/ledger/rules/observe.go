package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tallyhook/internal/payment"
)

// Observation is what one event says of a payment.
type Observation struct {
	Source   string
	EventKey string
	Via      Via
	Report   payment.Report
	// FollowsPayment and Doubt are those of the provider's event.
	FollowsPayment bool
	Doubt          string
	// ReceivedAt is when the event arrived.
	ReceivedAt time.Time
	// Current is the provider's own answer, when its API was asked at AskedAt. It is nil, with AskedAt set, if the provider has no such payment.
	Current *payment.Report
	AskedAt time.Time
}

// Outcome is what an Observation did.
type Outcome struct {
	Advance payment.Advance
	// Stopped is Held or Waiting when the event says paid and the payment could not be credited.
	Stopped Standing
	// Refused is set when the event cannot be taken as it was read, and has changed nothing.
	Refused bool
	// TooSoon is set when the event cannot be read without its payment. It has changed nothing, and is to be tried again.
	TooSoon bool
	// Early is set when a refund or a dispute is kept for a payment that nothing else has told of.
	Early bool
	// Reason is one sentence for people.
	Reason string
}

// Observe merges an event into its payment, and credits the payment if it has become paid.
func (b *Book) Observe(seen Observation) Outcome {
	var refusal Outcome
	if seen.Report, refusal = b.admit(seen); refusal.Reason != "" {
		return refusal
	}
	told := seen.Report
	told.At = cmp.Or(told.At, seen.ReceivedAt, b.now)
	b.origin, b.raised = origin{via: seen.Via, eventKey: seen.EventKey, told: &told}, nil
	p := b.paymentOrNew(Key{seen.Source, seen.Report.PaymentID})
	if seen.Current != nil && told.IsAfterSale() && told.State != payment.Paid && !p.Facts.IsPaid() && !b.mayTakeSale(p, *seen.Current, seen.AskedAt) {
		seen.Current, seen.AskedAt = nil, time.Time{}
	}
	before, firstEntry := *p, len(b.entries)
	var outcome Outcome
	wasOpen := b.openFingerprints(p)
	b.change(p, func() {
		report := seen.Report
		report.Test = p.keepsMode(report.Test)
		if seen.Current != nil || !seen.AskedAt.IsZero() {
			b.compareLookUp(p, seen.Current, seen.AskedAt)
		}
		if seen.Current != nil {
			report.OrderID = cmp.Or(seen.Current.OrderID, report.OrderID)
		}
		p.Facts, outcome.Advance = p.Facts.Merge(report, payment.Origin{At: cmp.Or(seen.ReceivedAt, b.now), Event: seen.EventKey})
		if seen.Current != nil && p.takeLookUp(*seen.Current, cmp.Or(seen.AskedAt, b.now)) == payment.Forward {
			outcome.Advance = payment.Forward
		}
		b.followMarks(&before, p, seen)
		b.followParts(&before, p)
		if p.Facts.IsPaid() {
			p.EventKey = cmp.Or(p.EventKey, seen.EventKey)
		}
	})
	// Settling a peer finds its mismatches again, which are no news of this payment.
	opened := b.firstOpen(func(m *Mismatch) bool {
		return m.Key == p.Key && m.Against == AgainstProvider && wasOpen[m.key()] != m.Fingerprint
	})
	if p.Standing != before.Standing || opened != nil || p.Credit.Contradicts(before.Credit) || p.IsHistory() != before.IsHistory() || hasNewPurpose(&before, p) {
		outcome.Advance = payment.Forward
	}
	stopped := p.Standing == Held || p.Standing == Waiting
	if stopped && (seen.Report.State == payment.Paid || p.Standing != before.Standing) {
		outcome.Stopped = p.Standing
	}
	outcome.Reason = b.explain(outcome, seen.Report, &before, p, opened)
	// These leave the payment's state as it was, and still are no repeat.
	if outcome.Advance != payment.Forward && len(b.entries) > firstEntry {
		entry := b.entries[firstEntry]
		outcome.Advance, outcome.Reason = payment.Forward, fmt.Sprintf("It led to a %s of %s for payment %s.", entry.Kind, entry.Money, entry.PaymentID)
	} else if explainRelease(seen.Report, p) != "" {
		outcome.Advance = payment.Forward
	}
	if outcome.Early = seen.FollowsPayment && p.Facts.State == ""; outcome.Early {
		outcome.Reason = fmt.Sprintf("Payment %s has not been reported. This event is kept, and counts once it has.", p.PaymentID)
	}
	return outcome
}

// compareLookUp holds the answer to an event's look-up against a payment that is already paid here, as a run would.
func (b *Book) compareLookUp(p *Payment, current *payment.Report, askedAt time.Time) {
	record := Record{PaymentID: p.PaymentID, Report: current, basis: Basis{ByAPI, askedAt}}
	// A top-up only grows, so a higher price is news however old the answer is.
	if p.hasGrown(record) {
		b.followTopUp(p, record)
	}
	if !p.Facts.IsPaid() || p.Standing == Reversed || p.ChangedAt.After(askedAt) {
		return
	}
	if b.comparePaidState(p, record) {
		b.comparePrice(p, record)
	}
}

// takeLookUp merges the answer to an event's look-up. A refund may have failed since it was read, so its total is only one more report.
func (p *Payment) takeLookUp(report payment.Report, askedAt time.Time) (advance payment.Advance) {
	report.Test = p.keepsMode(report.Test)
	p.Facts, advance = p.Facts.MergeCurrent(report, askedAt)
	p.Confirmed = p.Confirmed || report.State == payment.Paid
	return advance
}

// openFingerprints notes the facts of the payment's open mismatches, except those with its order.
func (b *Book) openFingerprints(p *Payment) map[mismatchKey]string {
	if len(b.mismatches) == 0 {
		return nil
	}
	open := map[mismatchKey]string{}
	for _, subject := range []string{p.subject(AgainstProvider), p.factsSubject()} {
		for _, kind := range MismatchKinds() {
			if m := b.mismatches[mismatchKey{subject, kind}]; m != nil && m.State == Open {
				open[m.key()] = m.Fingerprint
			}
		}
	}
	return open
}

// firstOpen returns the first of the raised mismatches that matches and is open, or nil.
func (b *Book) firstOpen(matches func(*Mismatch) bool) *Mismatch {
	if i := slices.IndexFunc(b.raised, func(m *Mismatch) bool { return m.State == Open && matches(m) }); i >= 0 {
		return b.raised[i]
	}
	return nil
}

func (b *Book) explain(outcome Outcome, report payment.Report, before, p *Payment, opened *Mismatch) string {
	refunded := payment.Money{Amount: p.Refunded(), Currency: p.Worth().Currency}
	switch {
	case outcome.Stopped == Held:
		return "Paid, but not credited. " + cmp.Or(b.firstOpen(func(m *Mismatch) bool { return m.Key == p.Key }), b.firstOpen(func(*Mismatch) bool { return true }), b.raised[0]).Summary
	case outcome.Stopped == Waiting && p.Facts.OrderID == "":
		return "Paid, but the source requires orders and the payment names none."
	case outcome.Stopped == Waiting:
		return fmt.Sprintf("Paid, and waiting for order %s to be registered.", p.Facts.OrderID)
	case opened != nil && p.Standing == before.Standing:
		return opened.Summary + " An admin must decide."
	case outcome.Advance != payment.Forward && explainRelease(report, p) != "":
		return explainRelease(report, p)
	case p.Facts.NeedsAttention() && !before.Facts.NeedsAttention():
		return "Not credited. " + p.Facts.Review
	case outcome.Advance == payment.Behind:
		return fmt.Sprintf("Out of date: the payment is already %s.", p.State())
	case outcome.Advance == payment.Level:
		return fmt.Sprintf("Nothing new: the payment is already %s.", p.State())
	case p.Standing == Credited && before.ChargedBack:
		return fmt.Sprintf("The payment counts again, since refunds and lost disputes now leave %s of it.", p.remaining())
	case p.Standing == Credited && (before.Standing != Credited || p.IsHistory() != before.IsHistory()):
		return explainCredit(p)
	case p.Credit.Contradicts(before.Credit):
		return fmt.Sprintf("The credit is now %s.", p.Credit)
	case p.Facts.Refunds.Count(payment.RefundFailed) > before.Facts.Refunds.Count(payment.RefundFailed):
		return fmt.Sprintf("A refund failed. The refunded total is now %s.", refunded)
	case !p.Refunded().Equal(before.Refunded()):
		return fmt.Sprintf("The refunded total is now %s.", refunded)
	case !before.Facts.Disputes.Covers(report.Disputes):
		return fmt.Sprintf("The dispute is now %s.", report.Disputes[0].Status)
	case !before.Facts.Refunds.Covers(report.Refunds) && !report.Refunds[0].Amount.Known():
		return fmt.Sprintf("Refund %s is on record as %s. Its amount is unknown, so it is not booked.", report.Refunds[0].ID, report.Refunds[0].Status)
	case len(p.Facts.DisputeReversals) > len(before.Facts.DisputeReversals):
		return "The reversal of a dispute is on record. The dispute that it reverses counts as won."
	case !before.Facts.Refunds.Covers(report.Refunds):
		return fmt.Sprintf("Refund %s is on record as %s. The refunded total stays %s.", report.Refunds[0].ID, report.Refunds[0].Status, refunded)
	case p.State() == before.State() && p.ID != 0 && p.Facts.OrderID != before.Facts.OrderID:
		return fmt.Sprintf("The payment is for order %s.", p.Facts.OrderID)
	case p.State() == before.State() && p.ID != 0 && hasNewPurpose(before, p):
		return fmt.Sprintf("The payment is for subscription %s.", p.subscription())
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
	if p.IsHistory() {
		sentence += ". It was paid before the source went live, so it is booked as history and your app is not notified"
	}
	return sentence + "."
}
