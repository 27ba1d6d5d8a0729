package rules

import (
	"cmp"
	"slices"
	"time"

	"tallyhook/internal/payment"
)

// change is the one way in which a payment changes: edit it, link it to its order, settle it, and tell the merchant's app.
func (b *Book) change(p *Payment, edit func()) {
	before := *p
	b.changeAlone(p, edit)
	if b.notePeers(&before, p); !b.origin.comparing {
		b.settlePeers()
	}
}

func (b *Book) changeAlone(p *Payment, edit func()) {
	before, firstEntry := *p, len(b.entries)
	if b.borrowsOrderID(p) {
		// The first order id stands in a merge, and the provider's must win over this one.
		p.Facts.OrderID = ""
	}
	edit()
	b.indexSubscription(p)
	b.chooseOrder(p)
	b.link(p, before.Facts.OrderID)
	if before.Facts.OrderID != "" && before.Facts.OrderID != p.Facts.OrderID {
		b.leaveOrder(p, before.Facts.OrderID)
	}
	b.finishChange(p, before, firstEntry)
}

func (b *Book) finishChange(p *Payment, before Payment, firstEntry int) {
	b.markHistory(&before, p)
	b.indexByOrder(p)
	b.indexAliases(p)
	b.settle(&before, p)
	if !before.Facts.Disputes.Covers(p.Facts.Disputes) {
		b.checkDisputeWon(&before, p)
	}
	b.changedPayments.add(p)
	if b.origin.upgrading || (p.IsHistory() && !b.origin.decided) {
		// An app might ship an old order on hearing that a payment belongs to it.
		before.Facts.OrderID, before.Facts.Details = p.Facts.OrderID, p.Facts.Details
	}
	if b.origin.via != ViaWebhook || b.origin.upgrading || p.IsHistory() {
		// A run reads the metadata of payments that the app has long dealt with.
		before.Facts.Metadata = p.Facts.Metadata
	}
	if b.origin.comparing || b.origin.upgrading || p.IsHistory() {
		// It also learns which of them were renewals, and an app might extend the subscription again.
		before.Facts.Renewal = p.Facts.Renewal
	}
	if b.announce(&before, p, b.entries[firstEntry:]) || p.Standing != before.Standing {
		p.ChangedAt = b.now
	}
	b.followAliases(&before, p)
}

// Settling names payments of the book to settle again, though their own facts have not changed.
type Settling struct {
	Keys []Key
	// Via is ViaOrder when their orders or their source's settings have changed, ViaDeadline, or ViaWebhook when one has added an alias.
	Via Via
	// Upgrading is set for payments that an earlier release stored. Finding their orders is not announced.
	Upgrading bool
}

// Settle carries out a Settling.
func (b *Book) Settle(settling Settling) {
	b.origin = origin{via: settling.Via, upgrading: settling.Upgrading}
	for _, key := range settling.Keys {
		b.resettle(b.payments[key])
	}
}

// resettle settles a payment whose own facts have not changed.
func (b *Book) resettle(p *Payment) { b.change(p, func() {}) }

// settle brings a payment's entries and mismatches in line with its facts and
// its order. Settling again changes nothing.
func (b *Book) settle(before, p *Payment) {
	if before.Facts.NeedsAttention() || p.Facts.NeedsAttention() {
		b.checkAttention(p)
	}
	if !p.Facts.IsPaid() {
		return
	}
	if p.hasCredit() {
		b.completeCredit(p)
		b.settleRefunds(p)
		b.redateDisputes(p)
		p.followDisputes()
		if b.origin.importing || len(before.Facts.Disputes) == 0 {
			b.acceptOldDisputes(p)
		}
	}
	doubled, objected, twoPrices := b.checkDoubles(p), b.checkAgainstOrder(p), b.checkPrices(p)
	if p.Standing != Credited && p.Standing != Reversed {
		b.holdOrCredit(p, doubled || objected || twoPrices)
	}
	if p.Standing != Held {
		b.clear(p.releaseSubject(), NeedsReview)
	}
	b.followProviderMismatches(p)
	if p.Standing != Waiting {
		b.clear(p.subject(AgainstOrder), UnknownOrder)
	}
	p.HoldsOrder = p.Standing == Credited && p.Facts.OrderID != "" &&
		!slices.ContainsFunc(b.byOrder[p.Facts.OrderID], func(other *Payment) bool {
			return other != p && other.Source == p.Source && other.HoldsOrder
		})
	if order, registered := b.orderOf(p); registered && p.Standing == Credited && b.paysOrders(p.Source, p.Facts.Test) {
		b.clear(OrderSubject(order.ID), NotPaid)
	}
	b.checkDisputes(p)
	b.checkDelivery(p)
}

// holdOrCredit decides on a paid payment that has no credit.
func (b *Book) holdOrCredit(p *Payment, blocked bool) {
	switch gated := b.isGated(p); {
	case !blocked && !gated && b.waitsForOrder(p):
		p.Standing = Waiting
	case blocked || b.hasOpenNotPaid(p):
		p.Standing = Held
		b.clear(p.releaseSubject(), NeedsReview)
	case gated:
		b.askForRelease(p)
	default:
		b.credit(p)
		b.settleRefunds(p)
		b.acceptOldDisputes(p)
	}
}

// credit is the only function that credits a payment.
func (b *Book) credit(p *Payment) {
	p.Standing, p.Credit, p.Via, p.PaidOn = Credited, b.value(p), cmp.Or(p.Via, b.origin.via), b.believed(p.Facts.PaidDate())
	entry := b.addEntry(p, EntryCredit, p.Credit, p.PaidOn)
	p.CreditedAt, p.EffectiveAt = entry.BookedAt, entry.EffectiveAt
	entry.Via, entry.EventKey, entry.Confirmed = p.Via, p.EventKey, p.Confirmed
	entry.Coin, entry.NetworkFee, entry.Overpaid = p.Facts.Coin, p.Facts.NetworkFee, p.Facts.Overpaid
	entry.ProviderFee = p.Facts.ProviderFee
}

// checkPrices raises two paid events that disagree on the price, and reports whether that still lacks a decision.
func (b *Book) checkPrices(p *Payment) (undecided bool) {
	other, ours := p.Facts.OtherPrice, p.Worth()
	differs := priceDifference(ours, other)
	for _, kind := range []MismatchKind{WrongAmount, WrongCurrency} {
		if kind != differs || p.isVoid() {
			b.clear(p.factsSubject(), kind)
			continue
		}
		theirs := p.reportedSide()
		theirs.Price = other
		undecided = b.raise(p.factsMismatch(kind, theirs, "One paid event gives the price as %s, and another as %s.", ours, other)).State == Open
	}
	return undecided
}

// priceDifference says how two prices differ, if both are known and they do.
func priceDifference(a, b payment.Money) MismatchKind {
	switch {
	case !a.Contradicts(b):
		return ""
	case a.InOtherCurrency(b):
		return WrongCurrency
	}
	return WrongAmount
}

// value is what a credit is worth: the price, or the order's amount when the provider names none and it pays the whole order.
func (b *Book) value(p *Payment) payment.Money {
	price := p.Worth()
	price.Currency = cmp.Or(price.Currency, p.Facts.Price.Currency)
	order, registered := b.orderOf(p)
	switch {
	case !registered || p.lacksScale():
		return price
	case price.Amount.Known():
		return payment.Money{Amount: price.Amount, Currency: cmp.Or(price.Currency, order.Currency)}
	case difference(p, order) == "" && !p.Facts.Instalment:
		return order.Money
	default:
		return offered(p)
	}
}

// completeCredit fills in the amount or currency of a credit that was made without one.
func (b *Book) completeCredit(p *Payment) {
	if value := b.value(p); value.Amount.Known() && !value.Equal(p.Credit) {
		b.correct(p, value)
	}
}

// correct appends the entries that turn a payment's credit into another sum, on the credit's own date.
func (b *Book) correct(p *Payment, to payment.Money) {
	from := p.Credit
	if from.Currency == to.Currency {
		p.Credit = to
		b.addEntry(p, EntryCorrection, payment.Money{Amount: to.Amount.Sub(from.Amount), Currency: to.Currency}, p.PaidOn)
		return
	}
	if from.Amount.Known() {
		b.addEntry(p, EntryCorrection, payment.Money{Amount: from.Amount.Neg(), Currency: from.Currency}, p.PaidOn)
	}
	// These are taken back in the old currency. Settling books them, or asks for them, in the new one.
	b.bookRefunds(p, nil)
	b.bookDisputes(p, nil)
	p.Credit, p.Booked = to, Booked{}
	b.addEntry(p, EntryCorrection, to, p.PaidOn)
}

// reverse takes back what is left of a credit. A payment that has none is only kept from getting one.
func (b *Book) reverse(p *Payment, date time.Time) {
	if p.hasCredit() {
		left := p.remaining()
		left.Amount, p.Booked.ReversedOn = left.Amount.Neg(), b.believed(date)
		b.addEntry(p, EntryReversal, left, date)
	}
	p.Standing, p.ChargedBack = Reversed, false
}

// reinstate undoes reverse, on the same date.
func (b *Book) reinstate(p *Payment) {
	if p.CreditedAt.IsZero() {
		p.Standing = Held // Settling decides.
		return
	}
	b.addEntry(p, EntryReinstatement, p.remaining(), p.Booked.ReversedOn)
	p.Standing = Credited
}

// waitsForOrder reports whether the source wants an order that is not there. A deposit never has one, and history and renewals need none.
func (b *Book) waitsForOrder(p *Payment) bool {
	source, exists := b.policies.Sources[p.Source]
	if !exists {
		return p.Standing == Waiting
	}
	if _, registered := b.orderOf(p); registered || !source.OrdersRequired || p.Kind() == payment.Deposit || p.IsHistory() || b.renews(p) {
		return false
	}
	waiver := b.mismatches[mismatchKey{p.subject(AgainstOrder), UnknownOrder}]
	return waiver == nil || waiver.State != Approved
}

// settleOrder settles an order's payments again, those already credited first.
// It leaves their links alone, because the book may lack the other payments of an order that names one.
func (b *Book) settleOrder(orderID string) {
	b.needOrder(orderID)
	for _, p := range b.paymentsOf(orderID) {
		if p.Standing == Credited {
			b.finishChange(p, *p, len(b.entries))
		}
	}
	for _, p := range b.paymentsOf(orderID) {
		if p.Standing == Waiting || p.Standing == Held {
			b.finishChange(p, *p, len(b.entries))
		}
	}
}
