package rules

import "tallyhook/internal/payment"

// The gate: a held payment above the threshold is credited only by a decision of two admins. Whatever else
// lifts its hold, such as an edited order or a run, leaves it held and asks for that decision.

// isGated reports whether the payment is held, and may not be released by the change now being made.
// One that waits for its order is released by that order, but not by a source that stops requiring orders.
func (b *Book) isGated(p *Payment) bool {
	_, registered := b.orderOf(p)
	held := p.Standing == Held || (p.Standing == Waiting && !registered && !b.waitsForOrder(p))
	return held && !b.origin.decided && b.policies.SecondApproval.Exceeded(b.stake(p))
}

// stake is what the gate weighs. A payment with no price is worth its order's amount, which one person can lower.
func (b *Book) stake(p *Payment) payment.Money {
	if arrived := offered(p); arrived.Amount.Known() && !p.Worth().Amount.Known() && b.policies.SecondApproval.Exceeded(arrived) {
		return arrived
	}
	return b.value(p)
}

// awaitsTwoAdmins reports whether the API's record of a missed payment was already left to the admins, and is too large for a run to take it from them.
func (b *Book) awaitsTwoAdmins(p *Payment, price payment.Money) bool {
	m := b.openAgainstProvider(p.Key, MissingCredit)
	return m != nil && m.Basis.Rank == ByAPI && b.policies.SecondApproval.Exceeded(price)
}

// askForRelease puts a payment that only the gate holds to the admins.
func (b *Book) askForRelease(p *Payment) {
	p.Standing = Held
	paid := p.paidSide()
	paid.Price = b.value(p)
	order, _ := b.orderOf(p)
	found := p.mismatch(NeedsReview, AgainstOrder, order.side(), paid,
		"This payment was held, and what held it is gone. Crediting its %s needs two admins.", paid.Price)
	found.Subject, found.Money = p.releaseSubject(), b.stake(p)
	b.raise(found)
}

func (k Key) releaseSubject() string { return k.subject("release") }

// isRelease reports whether the mismatch is the gate's question.
func (m *Mismatch) isRelease() bool { return m.Subject == m.releaseSubject() }
