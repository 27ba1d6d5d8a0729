package rules

import (
	"cmp"
	"slices"

	"tallyhook/internal/payment"
)

// change is the one way in which a payment changes: edit it, settle it, and tell the merchant's app.
func (b *Book) change(p *Payment, edit func()) {
	before, firstEntry := *p, len(b.entries)
	edit()
	b.indexByOrder(p)
	b.settle(p)
	if before.Facts.Dispute != p.Facts.Dispute {
		b.checkDisputeWon(p)
	}
	b.changedPayments.add(p)
	if b.announce(&before, p, b.entries[firstEntry:]) || p.Standing != before.Standing {
		p.ChangedAt = b.now
	}
}

// SettleAfterOrders settles payments again after their orders, or their source's need for one, have changed.
func (b *Book) SettleAfterOrders(keys []Key) {
	b.origin = origin{via: ViaOrder}
	for _, key := range keys {
		b.resettle(b.payments[key])
	}
}

// resettle settles a payment whose own facts have not changed.
func (b *Book) resettle(p *Payment) { b.change(p, func() {}) }

// settle brings a payment's entries and mismatches in line with its facts and
// its order. Settling again changes nothing.
func (b *Book) settle(p *Payment) {
	if !p.Facts.IsPaid() {
		return
	}
	if p.Standing == Credited {
		b.completeCredit(p)
	}
	blocked := b.checkAgainstOrder(p)
	switch {
	case p.Standing == Credited || p.Standing == Reversed:
	case blocked:
		p.Standing = Held
	case b.waitsForOrder(p):
		p.Standing = Waiting
	case b.hasOpenNotPaid(p):
		p.Standing = Held
	default:
		b.credit(p)
	}
	b.followProviderMismatches(p)
	if p.Standing != Waiting {
		b.clear(p.subject(AgainstOrder), UnknownOrder)
	}
	p.HoldsOrder = p.Standing == Credited && p.Facts.OrderID != "" &&
		!slices.ContainsFunc(b.byOrder[p.Facts.OrderID], func(other *Payment) bool {
			return other != p && other.Source == p.Source && other.HoldsOrder
		})
	if p.Standing == Credited {
		b.bookRefunds(p)
		b.clear(orderSubject(p.Facts.OrderID), NotPaid)
	}
	b.checkDispute(p)
}

// credit is the only function that credits a payment.
func (b *Book) credit(p *Payment) {
	p.Standing, p.Credit, p.CreditedAt, p.Via = Credited, b.value(p), b.now, b.origin.via
	entry := b.addEntry(p, EntryCredit, p.Credit)
	entry.EventKey, entry.Confirmed = p.EventKey, p.Confirmed
	entry.Coin, entry.NetworkFee, entry.Overpaid = p.Facts.Coin, p.Facts.NetworkFee, p.Facts.Overpaid
	entry.ProviderFee = p.Facts.ProviderFee
}

// value is what a credit is worth: the price, or the order's amount when the provider names none.
func (b *Book) value(p *Payment) payment.Money {
	price := p.Worth()
	price.Currency = cmp.Or(price.Currency, p.Facts.Price.Currency)
	order, registered := b.orders[p.Facts.OrderID]
	switch {
	case !registered:
		return price
	case price.Amount.Known():
		return payment.Money{Amount: price.Amount, Currency: cmp.Or(price.Currency, order.Currency)}
	case difference(p, order) == "":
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

// correct appends the entries that turn a payment's credit into another sum.
func (b *Book) correct(p *Payment, to payment.Money) {
	from := p.Credit
	p.Credit = to
	if from.Currency == to.Currency {
		b.addEntry(p, EntryCorrection, payment.Money{Amount: to.Amount.Sub(from.Amount), Currency: to.Currency})
		return
	}
	if from.Amount.Known() {
		b.addEntry(p, EntryCorrection, payment.Money{Amount: from.Amount.Neg(), Currency: from.Currency})
	}
	if p.BookedRefund.Sign() != 0 {
		// Taken back here, and booked again in the new currency.
		b.addEntry(p, EntryRefund, payment.Money{Amount: p.BookedRefund, Currency: from.Currency})
		p.BookedRefund = payment.Amount{}
	}
	b.addEntry(p, EntryCorrection, to)
}

// bookRefunds enters the difference between the refunded total and what is already booked.
func (b *Book) bookRefunds(p *Payment) {
	total := p.Refunded()
	if p.Credit.Amount.Known() && total.Cmp(p.Credit.Amount) > 0 {
		total = p.Credit.Amount
	}
	if change := p.BookedRefund.Sub(total); change.Sign() != 0 {
		b.addEntry(p, EntryRefund, payment.Money{Amount: change, Currency: p.Credit.Currency})
		p.BookedRefund = total
	}
}

// reverse takes back what is left of a credit. A payment that has none is only kept from getting one.
func (b *Book) reverse(p *Payment) {
	if p.Standing == Credited {
		left := p.remaining()
		left.Amount = left.Amount.Neg()
		b.addEntry(p, EntryReversal, left)
	}
	p.Standing = Reversed
}

// reinstate undoes a reversal.
func (b *Book) reinstate(p *Payment) {
	if p.CreditedAt.IsZero() {
		p.Standing = Held // Settling decides.
		return
	}
	b.addEntry(p, EntryReinstatement, p.remaining())
	p.Standing = Credited
}

func (p *Payment) remaining() payment.Money {
	if !p.Credit.Amount.Known() {
		return p.Credit
	}
	return payment.Money{Amount: p.Credit.Amount.Sub(p.BookedRefund), Currency: p.Credit.Currency}
}

func (b *Book) addEntry(p *Payment, kind EntryKind, money payment.Money) *Entry {
	entry := &Entry{
		Key: p.Key, OrderID: p.Facts.OrderID, Kind: kind, Money: money, Test: p.Facts.Test, BookedAt: b.now,
		Via: b.origin.via, EventKey: b.origin.eventKey, RunID: b.origin.runID, MismatchID: b.origin.mismatchID,
	}
	b.entries = append(b.entries, entry)
	return entry
}

// waitsForOrder reports whether the source wants an order that is not there. A deposit never has one.
func (b *Book) waitsForOrder(p *Payment) bool {
	source, exists := b.policies.Sources[p.Source]
	if !exists {
		return p.Standing == Waiting
	}
	if _, registered := b.orders[p.Facts.OrderID]; registered || !source.OrdersRequired || p.Kind() == payment.Deposit {
		return false
	}
	waiver := b.mismatches[mismatchKey{p.subject(AgainstOrder), UnknownOrder}]
	return waiver == nil || waiver.State != Approved
}

// settleOrder settles an order's payments again, those already credited first.
func (b *Book) settleOrder(orderID string) {
	for _, p := range slices.Clone(b.byOrder[orderID]) {
		if p.Standing == Credited {
			b.resettle(p)
		}
	}
	for _, p := range slices.Clone(b.byOrder[orderID]) {
		if p.Standing == Waiting || p.Standing == Held {
			b.resettle(p)
		}
	}
}
