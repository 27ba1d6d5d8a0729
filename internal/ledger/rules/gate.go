package rules

// The gate: a held payment above the threshold is credited only by a decision of two admins. Whatever else
// lifts its hold, such as an edited order or a run, leaves it held and asks for that decision.

// isGated reports whether the payment is held, and may not be released by the change now being made.
func (b *Book) isGated(p *Payment) bool {
	return p.Standing == Held && !b.origin.decided && b.policies.SecondApproval.Exceeded(b.value(p))
}

// askForRelease puts a payment that only the gate holds to the admins.
func (b *Book) askForRelease(p *Payment) {
	paid := p.paidSide()
	paid.Price = b.value(p)
	found := p.mismatch(NeedsReview, AgainstOrder, b.orders[p.Facts.OrderID].side(), paid,
		"This payment was held, and what held it is gone. Crediting its %s needs two admins.", paid.Price)
	found.Subject = p.releaseSubject()
	b.raise(found)
}

func (k Key) releaseSubject() string { return k.subject("release") }

// isRelease reports whether the mismatch is the gate's question.
func (m *Mismatch) isRelease() bool { return m.Subject == m.releaseSubject() }
