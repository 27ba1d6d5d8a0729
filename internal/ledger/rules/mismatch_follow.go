package rules

// hasOpenNotPaid reports whether an admin has yet to answer the provider's word that the payment is not paid.
func (b *Book) hasOpenNotPaid(p *Payment) bool {
	m := b.openAgainstProvider(p.Key, NotPaid)
	if m != nil {
		b.raised = append(b.raised, m)
	}
	return m != nil
}

// followProviderMismatches closes or updates those that a change on our side has overtaken.
func (b *Book) followProviderMismatches(p *Payment) {
	b.followStatementDisputes(p)
	if p.ChargedBack {
		b.clear(p.subject(AgainstProvider), NotPaid)
	}
	if p.isVoid() {
		b.clear(p.factsSubject(), WrongRefund)
		for _, kind := range []MismatchKind{NotPaid, WrongAmount, WrongCurrency, WrongRefund} {
			if m := b.openAgainstProvider(p.Key, kind); m != nil {
				b.close(m, Cleared, System, "The payment was reversed.")
			}
		}
		return
	}
	b.clear(p.subject(AgainstProvider), MissingCredit)
	m := b.openAgainstProvider(p.Key, WrongRefund)
	switch {
	case m == nil || m.Ours.Refunded.Equal(p.reportedRefund()):
	case !p.refundsOvertake(m.Basis) && p.reportedRefund().Cmp(m.Theirs.Refunded.Max(m.Ours.Refunded)) > 0:
		b.close(m, Cleared, System, "A later refund made this mismatch's evidence out of date.")
	default:
		b.compareRefunds(p, m.storedEvidence().Record, trust{})
	}
}
