package ledger

import (
	"cmp"
	"slices"

	"tallyhook/internal/payment"
	"tallyhook/internal/sources"
)

// change is the one way in which a payment changes: edit it, settle it, and tell the merchant's app.
func (b *book) change(p *Payment, edit func()) {
	before, firstEntry := *p, len(b.entries)
	edit()
	b.file(p)
	b.settle(p)
	if before.Facts.Dispute != p.Facts.Dispute {
		b.checkDisputeWon(p)
	}
	b.changedPayments.add(p)
	if b.announce(&before, p, b.entries[firstEntry:]) || p.Standing != before.Standing {
		p.ChangedAt = b.now
	}
}

// settle brings a payment's entries and mismatches in line with its facts and
// its order. Settling again changes nothing.
func (b *book) settle(p *Payment) {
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
	case b.isDoubted(p):
		p.Standing = Held
	default:
		b.credit(p)
	}
	b.followProviderMismatches(p)
	if p.Standing != Waiting {
		b.clear(p.subject(AgainstOrder), UnknownOrder)
	}
	p.holdsOrder = p.Standing == Credited && p.Facts.OrderID != "" &&
		!slices.ContainsFunc(b.byOrder[p.Facts.OrderID], func(other *Payment) bool {
			return other != p && other.Source == p.Source && other.holdsOrder
		})
	if p.Standing == Credited {
		b.bookRefunds(p)
		b.clear(orderSubject(p.Facts.OrderID), NotPaid)
	}
	b.checkDispute(p)
}

// credit is the only function that credits a payment.
func (b *book) credit(p *Payment) {
	p.Standing, p.Credit, p.CreditedAt, p.Via = Credited, b.value(p), b.now, b.origin.via
	entry := b.enter(p, EntryCredit, p.Credit)
	entry.EventKey, entry.Confirmed = p.EventKey, p.Confirmed
	entry.Coin, entry.NetworkFee, entry.Overpaid = p.Facts.Coin, p.Facts.NetworkFee, p.Facts.Overpaid
	entry.ProviderFee = p.Facts.ProviderFee
}

// value is what a credit is worth: the price, or the order's amount when the provider names none.
func (b *book) value(p *Payment) payment.Money {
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
func (b *book) completeCredit(p *Payment) {
	if value := b.value(p); value.Amount.Known() && !value.Equal(p.Credit) {
		b.correct(p, value)
	}
}

// correct appends the entries that turn a payment's credit into another sum.
func (b *book) correct(p *Payment, to payment.Money) {
	from := p.Credit
	p.Credit = to
	if from.Currency == to.Currency {
		b.enter(p, EntryCorrection, payment.Money{Amount: to.Amount.Sub(from.Amount), Currency: to.Currency})
		return
	}
	if from.Amount.Known() {
		b.enter(p, EntryCorrection, payment.Money{Amount: from.Amount.Neg(), Currency: from.Currency})
	}
	if p.bookedRefund.Sign() != 0 {
		// Taken back here, and booked again in the new currency.
		b.enter(p, EntryRefund, payment.Money{Amount: p.bookedRefund, Currency: from.Currency})
		p.bookedRefund = payment.Amount{}
	}
	b.enter(p, EntryCorrection, to)
}

// bookRefunds enters the difference between the refunded total and what is already booked.
func (b *book) bookRefunds(p *Payment) {
	total := p.Refunded()
	if p.Credit.Amount.Known() && total.Cmp(p.Credit.Amount) > 0 {
		total = p.Credit.Amount
	}
	if change := p.bookedRefund.Sub(total); change.Sign() != 0 {
		b.enter(p, EntryRefund, payment.Money{Amount: change, Currency: p.Credit.Currency})
		p.bookedRefund = total
	}
}

// reverse takes back what is left of a credit. A payment that has none is only kept from getting one.
func (b *book) reverse(p *Payment) {
	if p.Standing == Credited {
		left := p.remaining()
		left.Amount = left.Amount.Neg()
		b.enter(p, EntryReversal, left)
	}
	p.Standing = Reversed
}

// reinstate undoes a reversal.
func (b *book) reinstate(p *Payment) {
	if p.CreditedAt.IsZero() {
		p.Standing = Held // Settling decides.
		return
	}
	b.enter(p, EntryReinstatement, p.remaining())
	p.Standing = Credited
}

func (p *Payment) remaining() payment.Money {
	if !p.Credit.Amount.Known() {
		return p.Credit
	}
	return payment.Money{Amount: p.Credit.Amount.Sub(p.bookedRefund), Currency: p.Credit.Currency}
}

func (b *book) enter(p *Payment, kind EntryKind, money payment.Money) *Entry {
	entry := &Entry{
		Key: p.Key, OrderID: p.Facts.OrderID, Kind: kind, Money: money, Test: p.Facts.Test, BookedAt: b.now,
		Via: b.origin.via, EventKey: b.origin.eventKey, RunID: b.origin.runID, MismatchID: b.origin.mismatchID,
	}
	b.entries = append(b.entries, entry)
	return entry
}

// waitsForOrder reports whether the source wants an order that is not there. A deposit never has one.
func (b *book) waitsForOrder(p *Payment) bool {
	source := b.sources.Find(p.Source)
	if source == nil {
		return p.Standing == Waiting
	}
	if _, registered := b.orders[p.Facts.OrderID]; registered || source.Orders != sources.OrdersRequired || p.Kind() == payment.Deposit {
		return false
	}
	waiver := b.mismatches[mismatchKey{p.subject(AgainstOrder), UnknownOrder}]
	return waiver == nil || waiver.State != Approved
}

// settleOrder settles an order's payments again, those already credited first.
func (b *book) settleOrder(orderID string) {
	for _, p := range slices.Clone(b.byOrder[orderID]) {
		if p.Standing == Credited {
			b.change(p, func() {})
		}
	}
	for _, p := range slices.Clone(b.byOrder[orderID]) {
		if p.Standing == Waiting || p.Standing == Held {
			b.change(p, func() {})
		}
	}
}
