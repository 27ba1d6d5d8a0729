package support

import (
	"fmt"
	"slices"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

const nothingToDo = "Nothing is left to do here. If the customer has not received their order, check in the shop."

func (c Case) credited() Verdict {
	p, credited := c.Payment, c.creditPhrase()
	if m := c.objection(rules.Open); m != nil {
		return Verdict{Finding: InQuestion, Sentence: credited + ", but it needs review: " + clause(m.Summary), NextStep: adminDecides(m), MismatchID: m.ID}
	}
	if open := p.Disputes().With(payment.DisputeOpen); len(open) > 0 {
		return disputed(credited, open, p.Credit)
	}
	if verdict, undelivered := c.undelivered(credited); undelivered {
		return verdict
	}
	told := c.creditNews()
	if n := told.lagging; n != nil {
		who := "the shop"
		if told.delivered {
			who = "destination " + n.Destination
		}
		return Verdict{Finding: ShopNotTold, Sentence: credited + ", but " + who + " has not been notified yet.", NextStep: deliveryAdvice(n), NotificationID: resendable(n)}
	}
	if n := c.missedEvent(); n != nil {
		return Verdict{Finding: ShopNotTold, Sentence: credited + ", but one of its events has not reached the shop.", NextStep: deliveryAdvice(n), NotificationID: resendable(n)}
	}
	verdict := c.settled(credited, told)
	switch {
	case p.Reversed().Sign() > 0:
		verdict.Finding = PartlyReversed
	case p.Refunded().Sign() > 0:
		verdict.Finding = PartlyRefunded
	case p.Facts.PaidLate() && !c.isFulfilled():
		if verdict.Finding = PaidLate; !c.shopHasItPaid() {
			verdict.NextStep = "Make sure that the shop did not cancel the order when the payment expired."
		}
	}
	if lastRefundFailed(p.Refunds()) {
		verdict.NextStep = "A refund failed, so its money came back to you. If the customer is still owed it, refund again at the provider."
	} else if d := c.unprocessed(); d != nil {
		verdict.NextStep, verdict.DeliveryID = "A webhook about this payment has not been processed, so this may change. Open the delivery for the cause.", d.ID
	}
	return verdict
}

// settled judges a credit that nothing objects to, and that no destination is still to be told of.
func (c Case) settled(credited string, told news) Verdict {
	verdict := Verdict{Finding: Credited, NextStep: "Make sure that the order is marked as paid in the shop."}
	if c.shopHasItPaid() {
		verdict.NextStep = "The shop reports the order as paid. " + nothingToDo
	}
	switch {
	case c.isFulfilled():
		return Verdict{Finding: Done, Sentence: credited + ", and the shop has fulfilled the order.", NextStep: nothingToDo}
	case told.delivered:
		return Verdict{Finding: Done, Sentence: credited + ", and the shop has been notified.", NextStep: nothingToDo}
	case told.orphaned != nil:
		verdict.Sentence = fmt.Sprintf("%s. Destination %s was removed before it was notified.", credited, told.orphaned.Destination)
	case c.Payment.IsHistory():
		verdict.Sentence = credited + " as a historical payment."
		verdict.NextStep = "It was paid before the source went live, so the shop was not notified. If the customer has not received their order, check in the shop."
	default:
		verdict.Sentence = credited + ", with no notification of the credit on record."
	}
	return verdict
}

// shopHasItPaid is never so for a renewal, whose order's status is about the first payment.
func (c Case) shopHasItPaid() bool {
	return c.Order != nil && c.Order.Status.IsPaid() && !c.Payment.Facts.Renewal
}

func (c Case) isFulfilled() bool { return c.shopHasItPaid() && c.Order.Status == rules.OrderFulfilled }

func disputed(credited string, open payment.Disputes, credit payment.Money) Verdict {
	verdict := Verdict{Finding: Disputed, Sentence: credited + ", but the customer disputes it.", NextStep: "Respond to the dispute at the provider. The payment stays credited in the meantime."}
	if part := (payment.Money{Amount: open.Sum(), Currency: open[0].Currency}); part.Contradicts(credit) {
		verdict.Sentence = fmt.Sprintf("%s, but the customer disputes %s.", credited, part)
	}
	if slices.ContainsFunc(open, func(d payment.Dispute) bool { return !d.DueAt.IsZero() }) {
		verdict.NextStep = "Respond to the dispute at the provider before its deadline. The payment stays credited in the meantime."
	}
	return verdict
}

// lastRefundFailed reports whether no refund has been made since the latest one that failed.
func lastRefundFailed(refunds payment.Refunds) bool {
	return slices.ContainsFunc(refunds, func(failed payment.Refund) bool {
		return failed.Status == payment.RefundFailed && !slices.ContainsFunc(refunds, func(other payment.Refund) bool {
			return other.Status != payment.RefundFailed && !other.Date().Before(failed.Date())
		})
	})
}

func (c Case) creditPhrase() string {
	p := c.Payment
	phrase := "Credited " + p.Credit.String()
	if p.Facts.PaidLate() {
		phrase = "Paid late and credited " + p.Credit.String()
	}
	if p.Refunded().Sign() > 0 {
		phrase += fmt.Sprintf(", of which %s was refunded", c.refundedMoney())
	}
	if slices.ContainsFunc(p.Refunds(), func(r payment.Refund) bool { return !r.Amount.Known() && r.Status != payment.RefundFailed }) {
		phrase += " before a refund of unknown amount"
	}
	if p.Reversed().Sign() > 0 {
		phrase += fmt.Sprintf(", with %s lost in a dispute", payment.Money{Amount: p.Reversed(), Currency: p.Credit.Currency})
	}
	if c.mismatch(func(m *rules.Mismatch) bool { return m.Kind == rules.DisputeLost && m.State == rules.Dismissed }) != nil && len(p.Disputes().With(payment.DisputeLost)) > 0 {
		phrase += ", despite a lost dispute that an admin chose not to book"
	}
	return phrase
}
