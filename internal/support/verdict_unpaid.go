package support

import (
	"fmt"
	"slices"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

// unpaid judges a payment that the books do not have as paid, or do not have at all.
func (c Case) unpaid() Verdict {
	missingCredit := func(state rules.MismatchState) *rules.Mismatch {
		return c.mismatch(func(m *rules.Mismatch) bool { return m.Kind == rules.MissingCredit && m.State == state })
	}
	if m := missingCredit(rules.Open); m != nil {
		return Verdict{
			Finding: AwaitingApproval, Sentence: fmt.Sprintf("The provider reports it as paid, for %s, and the credit awaits approval.", m.Money),
			NextStep: adminDecides(m), MismatchID: m.ID,
		}
	}
	if m := missingCredit(rules.Dismissed); m != nil {
		return dismissed(m)
	}
	if d := c.unprocessed(); d != nil {
		return c.stuck(d)
	}
	if d := c.lastIfRejected(); d != nil {
		return Verdict{
			Finding: WebhookRejected, Sentence: "Not credited: the latest webhook was rejected, so it is no proof of payment.",
			NextStep: "To find out whether it is paid, " + c.howToCheck() + ". The delivery says why it was rejected.", DeliveryID: d.ID,
		}
	}
	if c.Payment == nil {
		return Verdict{Finding: NotOnRecord, Sentence: "No payment with this id is on record.", NextStep: c.ifCustomerPaid()}
	}
	verdict := c.unfinished()
	if m := c.objection(rules.Open); m != nil {
		verdict.MismatchID = m.ID
	}
	return verdict
}

func (c Case) stuck(d *deliveries.Delivery) Verdict {
	if d.Status == deliveries.Pending {
		return Verdict{
			Finding: Processing, Sentence: "Not credited so far: a webhook has arrived and is still being processed.",
			NextStep: "Wait a moment. If it takes longer, the delivery says why.", DeliveryID: d.ID,
		}
	}
	return Verdict{
		Finding: WebhookFailed, Sentence: "Not credited: a webhook arrived, but could not be processed.",
		NextStep: "Open the delivery for the cause, and replay it. " + c.adviseCheck("To find out now whether it is paid"), DeliveryID: d.ID,
	}
}

func (c Case) unfinished() Verdict {
	facts, state := c.Payment.Facts, c.Payment.State()
	if state == payment.Confirming {
		return Verdict{
			Finding: Confirming, Sentence: "The money is on its way, and the provider is waiting for it to be confirmed.",
			NextStep: "Ask the customer to wait: it is credited once it is confirmed. " + c.adviseCheck("If that takes long"),
		}
	}
	if verdict, found := c.shortfall(); found {
		if c.hasRefund() {
			return c.refundedShortfall(verdict)
		}
		return verdict
	}
	switch {
	case facts.IsAfterSale() || c.Payment.Refunded().Sign() > 0:
		return Verdict{
			Finding: NotPaidYet, Sentence: "The provider has reported a refund or a dispute, but not that the payment succeeded.",
			NextStep: "A webhook may be missing. " + c.adviseCheck("To find out"),
		}
	case state == payment.Expired:
		return Verdict{Finding: Expired, Sentence: "Expired without being paid.", NextStep: c.ifCustomerPaid() + " A late payment is still credited."}
	case state == payment.Failed && c.isStillOwed():
		return Verdict{Finding: Failed, Sentence: "The payment failed at the provider, so nothing is credited.", NextStep: "Ask the customer to pay again. " + c.ifCustomerPaid()}
	case state == payment.Failed:
		return Verdict{Finding: Failed, Sentence: "The payment failed at the provider, so nothing is credited.", NextStep: c.ifCustomerPaid()}
	case state == payment.Cancelled:
		return Verdict{Finding: Cancelled, Sentence: "Cancelled at the provider, so nothing is credited.", NextStep: c.ifCustomerPaid()}
	}
	return Verdict{Finding: NotPaidYet, Sentence: "The provider has not reported it as paid.", NextStep: c.ifCustomerPaid()}
}

// shortfall judges money that arrived, and that the provider does not count as paying.
func (c Case) shortfall() (Verdict, bool) {
	facts, figures, state := c.Payment.Facts, c.Figures(), c.Payment.State()
	arrived := facts.Received.Sign() > 0
	acceptOrRefund := "Ask the provider to accept or refund it. " + c.adviseCheck("After that")
	// A transfer that was seen may never have been confirmed.
	const refundIfHeld = "If the provider holds that money, refund what arrived there."
	restOrRefund := "Ask the customer to send the rest if the provider still accepts it, or refund them at the provider."
	if !c.isStillOwed() {
		restOrRefund = c.whyNotOwed() + " Go to the provider and refund what arrived."
	}
	switch {
	case arrived && facts.RequestedCoin != "" && facts.Coin != "" && facts.RequestedCoin != facts.Coin:
		sentence := fmt.Sprintf("Sent in the wrong coin: %s arrived instead of %s, and the provider reports it as %s.", figures.Received, facts.RequestedCoin, state)
		return Verdict{Finding: WrongCoin, Sentence: sentence, NextStep: acceptOrRefund}, true
	case facts.NeedsAttention():
		return Verdict{Finding: InQuestion, Sentence: "Not credited: " + clause(facts.Review), NextStep: acceptOrRefund}, true
	case state == payment.Underpaid && figures.Difference.Amount.Sign() < 0:
		return Verdict{Finding: Underpaid, Sentence: fmt.Sprintf("Underpaid by %s: only %s arrived.", negated(figures.Difference), figures.Received), NextStep: restOrRefund}, true
	case state == payment.Underpaid:
		return Verdict{Finding: Underpaid, Sentence: "Underpaid, and the provider has not said by how much.", NextStep: restOrRefund}, true
	case state == payment.Expired && arrived:
		return Verdict{Finding: Expired, Sentence: fmt.Sprintf("Expired after %s had arrived, so nothing is credited.", figures.Received), NextStep: restOrRefund}, true
	case state == payment.Cancelled && arrived:
		sentence := fmt.Sprintf("Cancelled after %s had arrived, so nothing is credited.", figures.Received)
		return Verdict{Finding: Cancelled, Sentence: sentence, NextStep: refundIfHeld}, true
	case state == payment.Failed && arrived:
		sentence := fmt.Sprintf("Failed at the provider after %s had arrived, so nothing is credited.", figures.Received)
		return Verdict{Finding: Failed, Sentence: sentence, NextStep: refundIfHeld}, true
	}
	return Verdict{}, false
}

// hasRefund counts a refund that is pending, or of an unknown amount, but not one that failed.
func (c Case) hasRefund() bool {
	return c.Payment.Refunded().Sign() > 0 || slices.ContainsFunc(c.Payment.Refunds(), func(r payment.Refund) bool { return r.Status != payment.RefundFailed })
}

// refundedShortfall replaces the advice on a shortfall that is being, or has been, sent back. It never converts one currency into another.
func (c Case) refundedShortfall(verdict Verdict) Verdict {
	refunded := c.refundedMoney()
	switch kept := minus(c.Figures().Received, refunded); {
	case c.hasPendingRefund():
		verdict.Sentence += " A refund is pending."
		verdict.NextStep = refundOnItsWay
	case refunded.Amount.Sign() == 0:
		verdict.Sentence += " A refund of an unknown amount was made."
		verdict.NextStep = "Tell the customer about the refund. The provider's dashboard shows its amount."
	case !kept.Amount.Known():
		verdict.Sentence += fmt.Sprintf(" Since then, %s was refunded.", refunded)
		verdict.NextStep = "Tell the customer about the refund. The provider's dashboard shows whether it covers all that arrived."
	case kept.Amount.Sign() > 0:
		verdict.Finding, verdict.Sentence = PartlyRefunded, verdict.Sentence+fmt.Sprintf(" Of that, %s was refunded.", refunded)
		verdict.NextStep = fmt.Sprintf("Tell the customer about the refund. The other %s has not been refunded.", kept)
	default:
		verdict.Finding, verdict.Sentence, verdict.NextStep = Refunded, verdict.Sentence+" All of it was refunded.", refundSent
	}
	return verdict
}

// isStillOwed reports whether the customer, as far as anything here says, has yet to pay for the order.
func (c Case) isStillOwed() bool { return c.whyNotOwed() == "" }

func (c Case) whyNotOwed() string {
	switch {
	case c.Payment == nil || c.Payment.Facts.Renewal:
	case c.PaidInstead != nil:
		return fmt.Sprintf("Payment %s has been credited for the same order.", c.PaidInstead.PaymentID)
	case c.Order != nil && c.Order.Status != rules.OrderOpen && !c.sharesOrder():
		return fmt.Sprintf("The shop reports the order as %s.", c.Order.Status)
	}
	return ""
}

// sharesOrder reports whether the payment is one of several that an order is meant to have.
func (c Case) sharesOrder() bool {
	facts := c.Payment.Facts
	return facts.Renewal || facts.Instalment || facts.Details.Best(payment.SubscriptionID) != "" || c.Payment.Kind() == payment.Deposit
}
