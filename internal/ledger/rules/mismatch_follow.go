package rules

import (
	"tallyhook/internal/payment"
)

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
	if p.Standing == Reversed {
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
	case m == nil || m.Ours.Refunded.Equal(p.Refunded()):
	case p.Refunded().Cmp(m.Theirs.Refunded) > 0:
		b.close(m, Cleared, System, "A later refund has overtaken the record that this rested on.")
	default:
		b.compareRefunds(p, Record{Report: m.Report}, trust{})
	}
}

func (b *Book) checkDispute(p *Payment) {
	if p.Standing != Credited || p.Facts.Dispute != payment.DisputeLost {
		b.clear(p.subject(AgainstProvider), DisputeLost)
		return
	}
	theirs := sideOf(p.Facts.Report)
	theirs.State = "dispute lost"
	b.raise(p.mismatch(DisputeLost, AgainstProvider, p.side(), theirs,
		"The payer disputed this payment and won, so the money is gone, but its credit of %s still stands.", p.Credit))
}

// checkDisputeWon asks for the credit back when a dispute that reversed it is won after all.
func (b *Book) checkDisputeWon(p *Payment) {
	if p.Standing != Reversed || p.Facts.Dispute != payment.DisputeWon || p.Facts.FullyRefunded {
		return
	}
	record := Record{PaymentID: p.PaymentID, Report: new(p.Facts.Report)}
	b.raise(record.mismatch(p, MissingCredit, "The credit was reversed, but the provider has this payment as paid."))
}

// lostDispute weighs what we know too, since a statement or a list may not mention disputes.
func (p *Payment) lostDispute(report payment.Report) bool {
	merged, _ := p.Facts.Merge(report)
	return merged.Dispute == payment.DisputeLost
}
