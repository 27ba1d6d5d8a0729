package rules

import (
	"fmt"
	"slices"
	"strings"
)

// A double is a payment that was taken into the books under an alias, before its owner was known. Only one of
// the two may have a credit. It belongs on the owner, because refunds and disputes arrive under the owner's id.

// IsAboutDoubles reports whether the mismatch is about one payment under two ids, and not about a second payment for an order.
func (m *Mismatch) IsAboutDoubles() bool { return m.Kind == PaidTwice && m.followsFacts() }

// doublesOf leaves out those that an admin has reversed.
func (b *Book) doublesOf(p *Payment) (doubles []*Payment) {
	for _, id := range Aliases(p.Facts.Report) {
		other := b.payments[Key{p.Source, id}]
		if other != nil && other != p && other.MayBeAlias() && !other.isVoid() && !slices.Contains(doubles, other) {
			doubles = append(doubles, other)
		}
	}
	return doubles
}

// areSame reports whether either payment is the other's double.
func (b *Book) areSame(p, other *Payment) bool {
	return slices.Contains(b.ownersOf(p.Key), other) || slices.Contains(b.ownersOf(other.Key), p)
}

// checkDoubles raises a paid payment that has doubles, and reports whether crediting p could count its money twice.
// A dismissal does not change that.
func (b *Book) checkDoubles(p *Payment) (blocked bool) {
	for _, owner := range b.ownersOf(p.Key) {
		if owner.hasCredit() && b.raiseDoubles(owner) {
			blocked = true
		}
	}
	return b.raiseDoubles(p) || blocked
}

func (b *Book) raiseDoubles(p *Payment) bool {
	doubles := b.doublesOf(p)
	if len(doubles) == 0 || p.isVoid() {
		b.clear(p.factsSubject(), PaidTwice)
		return false
	}
	var ids []string
	for _, double := range doubles {
		ids = append(ids, double.PaymentID)
		b.withdrawSale(double.Key)
	}
	first, names := doubles[0], strings.Join(ids, " and ")
	b.noteSale(p.Key, Record{Report: &p.Facts.Report, basis: Basis{ByFile, first.PaidAt()}})

	summary := "This is the same payment as %s, which was already credited from a statement. Approving moves the credit here, where its refunds and disputes will arrive."
	switch {
	case !slices.ContainsFunc(doubles, (*Payment).hasCredit):
		summary = "This is the same payment as %s, which came from a statement and is not credited. Approving keeps only this one."
	case p.hasCredit():
		summary = "This is the same payment as %s, which came from a statement, and both are credited. Approving reverses the statement's credit."
	}
	found := p.factsMismatch(PaidTwice, p.reportedSide(), summary, names)
	found.Ours = first.side()
	found.Ours.State += " as " + names
	b.raise(found)
	return true
}

// reverseDoubles carries out the approval of a doubled payment, which then goes on as any other. It describes what no entry shows.
func (b *Book) reverseDoubles(m *Mismatch) (effects []string) {
	if !m.IsAboutDoubles() {
		return nil
	}
	p, firstEntry, firstMessage := b.payments[m.Key], len(b.entries), len(b.messages)
	doubles := b.doublesOf(p)
	// All are reversed before any is settled, or the payment would be raised again for the rest.
	before := make([]Payment, len(doubles))
	for i, double := range doubles {
		if before[i] = *double; !double.hasCredit() {
			effects = append(effects, fmt.Sprintf("Mark payment %s as reversed, so that it is not credited.", double.PaymentID))
		}
		if p.Facts.OrderID == "" && double.Facts.OrderID != "" && !p.hasCredit() {
			p.Facts.OrderID = double.Facts.OrderID
			effects = append(effects, fmt.Sprintf("Link payment %s to order %s.", p.PaymentID, p.Facts.OrderID))
		}
		b.reverse(double, double.PaidOn)
	}
	for i, double := range doubles {
		b.finishChange(double, before[i], firstEntry)
		b.settleOrder(double.Facts.OrderID)
		// The app would take back a sale that stands, unless it has heard of this credit and hears of the owner's.
		if p.IsHistory() || double.IsHistory() || double.CreditedAt.IsZero() {
			b.messages = append(b.messages[:firstMessage], slices.DeleteFunc(b.messages[firstMessage:], func(message Message) bool {
				return message.Payment.PaymentID == double.PaymentID
			})...)
		}
	}
	return effects
}
