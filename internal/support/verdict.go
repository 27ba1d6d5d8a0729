package support

import (
	"fmt"
	"strings"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

// Finding is a verdict in a word or two.
type Finding string

// The findings.
const (
	NotOnRecord      Finding = "not_on_record"
	WebhookRejected  Finding = "webhook_rejected"
	WebhookFailed    Finding = "webhook_failed"
	Processing       Finding = "processing"
	NotPaidYet       Finding = "not_paid_yet"
	Confirming       Finding = "confirming"
	Underpaid        Finding = "underpaid"
	WrongCoin        Finding = "wrong_coin"
	Expired          Finding = "expired"
	Failed           Finding = "failed"
	Cancelled        Finding = "cancelled"
	AwaitingApproval Finding = "awaiting_approval"
	WaitingForOrder  Finding = "waiting_for_order"
	Held             Finding = "held"
	NotCredited      Finding = "not_credited"
	InQuestion       Finding = "in_question"
	OrderCancelled   Finding = "order_cancelled"
	NotFulfilled     Finding = "not_fulfilled"
	Disputed         Finding = "disputed"
	ShopNotTold      Finding = "shop_not_told"
	Credited         Finding = "credited"
	PaidLate         Finding = "paid_late"
	PartlyRefunded   Finding = "partly_refunded"
	Refunded         Finding = "refunded"
	PartlyReversed   Finding = "partly_reversed"
	Reversed         Finding = "reversed"
	Done             Finding = "done"
)

// Verdict is how a payment stands, and what to do next.
type Verdict struct {
	Finding  Finding `json:"finding"`
	Sentence string  `json:"sentence"`
	NextStep string  `json:"next_step"`
	// At most one of these is set: what the next step acts on.
	MismatchID     int64  `json:"mismatch_id,omitempty"`
	DeliveryID     int64  `json:"delivery_id,omitempty"`
	NotificationID string `json:"notification_id,omitempty"`
}

const (
	refundSent     = "Tell the customer that the provider has sent the money back."
	refundOnItsWay = "Tell the customer that the refund is on its way."
)

// adminDecides is the next step on an open mismatch.
func adminDecides(m *rules.Mismatch) string {
	if m.FirstApprover != "" {
		return fmt.Sprintf("%s has made a decision, and a second admin must confirm it.", m.FirstApprover)
	}
	return "An admin must approve or dismiss the mismatch."
}

// Verdict judges the case. It does no I/O.
func (c Case) Verdict() Verdict {
	p := c.Payment
	switch {
	case p != nil && p.Standing == rules.Reversed:
		return c.reversed()
	case p != nil && p.State() == payment.Refunded:
		return c.refunded()
	case p == nil || p.Standing == rules.Unpaid:
		return c.unpaid()
	case p.Standing == rules.Held:
		return c.held()
	case p.Standing == rules.Waiting:
		return c.waiting()
	}
	return c.credited()
}

// objection is the mismatch in the given state that says most about the money.
func (c Case) objection(state rules.MismatchState) *rules.Mismatch {
	about := func(m *rules.Mismatch) bool {
		return m.State == state && m.Kind != rules.Flagged && !m.IsAboutDelivery()
	}
	if m := c.mismatch(func(m *rules.Mismatch) bool { return about(m) && m.Against == rules.AgainstOrder }); m != nil {
		return m
	}
	return c.mismatch(about)
}

func (c Case) reversed() Verdict {
	p := c.Payment
	verdict := Verdict{
		Finding: Reversed, Sentence: fmt.Sprintf("The credit of %s was reversed, so this payment no longer counts.", p.Credit),
		NextStep: "Do not fulfil the order for this payment. The timeline has the reason.",
	}
	switch {
	case p.CreditedAt.IsZero():
		verdict.Sentence = "This payment was reversed before it was credited, so it does not count."
	case p.ChargedBack && len(p.Disputes().With(payment.DisputeLost)) > 0:
		verdict.Sentence = "Dispute lost. " + verdict.Sentence
	}
	if c.Owner != nil {
		verdict.NextStep = fmt.Sprintf("This is a duplicate of payment %s under another id. Use that payment instead.", c.Owner.PaymentID)
	}
	if m := c.objection(rules.Open); m != nil {
		verdict.NextStep, verdict.MismatchID = m.Summary+" "+adminDecides(m), m.ID
	}
	return verdict
}

func (c Case) refundedMoney() payment.Money {
	return payment.Money{Amount: c.Payment.Refunded(), Currency: c.Payment.Worth().Currency}
}

func (c Case) hasPendingRefund() bool { return c.Payment.Refunds().Count(payment.RefundPending) > 0 }

func (c Case) refunded() Verdict {
	verdict := Verdict{Finding: Refunded, Sentence: "Refunded in full.", NextStep: refundSent}
	if c.hasPendingRefund() {
		verdict.Sentence, verdict.NextStep = "Refunded in full, with a refund still pending.", refundOnItsWay
	} else if refunded := c.refundedMoney(); refunded.Amount.Sign() > 0 {
		verdict.Sentence = fmt.Sprintf("Refunded in full: %s went back to the customer.", refunded)
	}
	if c.Payment.Disputes().Status() == payment.DisputeOpen {
		verdict.NextStep += " A dispute is still open, so respond to it at the provider."
	}
	if m := c.objection(rules.Open); m != nil {
		verdict.NextStep, verdict.MismatchID = verdict.NextStep+" A mismatch is still open for an admin.", m.ID
	} else if n := c.refundNews().lagging; n != nil {
		verdict.NextStep, verdict.NotificationID = verdict.NextStep+" The shop has not been notified of the refund yet.", resendable(n)
	}
	return verdict
}

func (c Case) held() Verdict {
	m := c.objection(rules.Open)
	refused := c.objection(rules.Dismissed)
	switch {
	case m == nil && refused == nil:
		// The mismatch is on the other of the payment's two ids.
		return Verdict{Finding: Held, Sentence: "Paid, but held.", NextStep: "An admin must decide. Search the mismatches for this payment's order and other ids."}
	case m == nil || (m.Against != rules.AgainstOrder && refused != nil && refused.Against == rules.AgainstOrder):
		return dismissed(refused)
	}
	verdict := Verdict{Finding: Held, Sentence: "Paid, but held: " + clause(m.Summary), NextStep: adminDecides(m), MismatchID: m.ID}
	switch difference := minus(m.Theirs.Price, m.Ours.Price); {
	case m.Against != rules.AgainstOrder:
	case m.Kind == rules.WrongCurrency:
		verdict.Finding = WrongCoin
		verdict.Sentence = fmt.Sprintf("Paid in the wrong coin or currency, and held: %s instead of %s.", m.Theirs.Price, m.Ours.Price)
	case c.Payment.Facts.Instalment:
		// The summary gives the sum of the instalments.
		if m.Kind == rules.WrongAmount {
			verdict.NextStep += " Instalments that add up to the order's amount are credited without approval."
		}
	case m.Kind == rules.WrongAmount && difference.Amount.Sign() < 0:
		verdict.Sentence = fmt.Sprintf("Paid %s less than the %s that its order expects, so it is held.", negated(difference), m.Ours.Price)
	case m.Kind == rules.WrongAmount && difference.Amount.Sign() > 0:
		verdict.Sentence = fmt.Sprintf("Paid %s more than the %s that its order expects, so it is held.", difference, m.Ours.Price)
	}
	return verdict
}

func dismissed(m *rules.Mismatch) Verdict {
	return Verdict{
		Finding: NotCredited, Sentence: "Paid at the provider, but an admin decided not to credit it.",
		NextStep: "Read the admin's reason. The customer may be owed a refund at the provider.", MismatchID: m.ID,
	}
}

func (c Case) waiting() Verdict {
	if c.OrderID() != "" {
		return Verdict{
			Finding: WaitingForOrder, Sentence: fmt.Sprintf("Paid, and waiting for order %s to be registered.", c.OrderID()),
			NextStep: "The shop, finance or an admin must register the order. The payment is then checked against it, and credited if they agree.",
		}
	}
	verdict := Verdict{
		Finding: WaitingForOrder, Sentence: "Paid, but it names no order, and its source requires one.",
		NextStep: "Flag it with the order's id, so that an admin can link the two.",
	}
	if m := c.objection(rules.Open); m != nil {
		verdict.NextStep, verdict.MismatchID = "An admin must link it to its order, or approve it without one.", m.ID
	}
	return verdict
}

func negated(money payment.Money) payment.Money {
	return payment.Money{Amount: money.Amount.Neg(), Currency: money.Currency}
}

// clause lets a sentence of ours follow a colon.
func clause(sentence string) string {
	if sentence == "" {
		return ""
	}
	return strings.ToLower(sentence[:1]) + sentence[1:]
}
