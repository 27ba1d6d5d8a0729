package rules

import (
	"fmt"

	"tallyhook/internal/payment"
)

// compareUncredited handles a payment that is paid there and not here.
func (b *Book) compareUncredited(p *Payment, record Record, allowed trust) {
	if b.takeHistory(p, record) {
		return
	}
	gated := b.awaitsTwoAdmins(p, record.Report.Price)
	m := b.raise(record.mismatch(p, MissingCredit, "The provider reports this payment of %s as paid, but it was not credited here.", record.Report.Price))
	if !allowed.repair || gated || m.State != Open {
		return
	}
	b.adopt(p, *record.Report, record.ReadAt)
	b.compareRefundsAfterTaking(p, record)
	if p.hasCredit() {
		b.close(m, Repaired, System, "Credited "+p.Credit.String()+" from the provider's record.")
		return
	}
	m.Reason = "The payment is on record now, and its order or another mismatch keeps it from being credited."
	b.raiseUnknownOrder(p)
}

func (b *Book) comparePaid(p *Payment, record Record, allowed trust) {
	if p.isVoid() {
		b.compareReversed(p, record, allowed)
		return
	}
	if !b.comparePaidState(p, record) {
		return
	}
	if allowed.repair && p.hasGrown(record) {
		b.change(p, func() { b.followTopUp(p, record) })
	}
	b.comparePrice(p, record)
	if allowed.api && p.IsHistory() && (b.origin.importing || b.areOldRefunds(p, record.Report.Refunds)) && p.explains(*record.Report, b.now) {
		// A file may have booked it first, without its refunds.
		b.adopt(p, *record.Report, record.ReadAt)
	}
	if report := b.compareRefunds(p, record, allowed); allowed.api {
		b.adopt(p, report, record.ReadAt)
	} else {
		b.findAgain(p)
	}
	b.raiseUnknownOrder(p)
}

func (b *Book) compareReversed(p *Payment, record Record, allowed trust) {
	if record.Report != nil && allowed.api {
		b.adopt(p, payment.Report{Disputes: record.Report.Disputes, Details: record.Report.Details}, record.ReadAt)
	}
	if record.isPaid() && !record.Report.FullyRefunded && !p.lostEverything(*record.Report) {
		b.raise(record.mismatch(p, MissingCredit, "The credit was reversed, but the provider has this payment as paid."))
	} else {
		b.clearBy(record.basis, p.subject(AgainstProvider), MissingCredit)
	}
}

// comparePaidState reports whether the provider agrees that the payment was paid.
func (b *Book) comparePaidState(p *Payment, record Record) bool {
	switch {
	case !record.wasPaid() && p.ChargedBack:
	case !record.wasPaid():
		summary := fmt.Sprintf("This payment is %s here, but %s.", p.Standing, b.describeUnpaid(record))
		if hint := b.policies.Sources[p.Source].NotFoundHint; hint != "" && record.Report == nil && record.basis.Rank == ByAPI {
			summary += " " + hint
		}
		b.raise(record.mismatch(p, NotPaid, "%s", summary))
	case b.origin.via == ViaStatement && !p.hasCredit():
		// Clearing the mismatch would let the payment be credited, and a file moves no money without an admin.
		b.hasOpenNotPaid(p)
	default:
		b.clearBy(record.basis, p.subject(AgainstProvider), NotPaid)
	}
	return record.wasPaid()
}

// comparePrice raises nothing for the API's price of a payment that has no credit, because that price replaces ours.
func (b *Book) comparePrice(p *Payment, record Record) {
	ours, theirs, summary := p.Credit, p.priceIn(*record.Report), "The credit is %s, but the provider's price is %s."
	if !p.hasCredit() {
		ours, summary = theirs, "This payment is recorded as %s, but the provider's price is %s."
		if record.basis.Rank == ByFile {
			ours = p.Worth()
		}
	}
	if !ours.Amount.Known() || !theirs.Amount.Known() {
		return
	}
	for _, kind := range []MismatchKind{WrongAmount, WrongCurrency} {
		if kind == priceDifference(ours, theirs) {
			b.raise(record.mismatch(p, kind, summary, ours, theirs))
		} else {
			b.clearBy(record.basis, p.subject(AgainstProvider), kind)
		}
	}
}
