package support

import (
	"fmt"

	"tallyhook/internal/ledger/rules"
)

// Undelivered returns the verdict on the first of the order's payments for which the customer may have got nothing.
func (o OrderCase) Undelivered() (Verdict, bool) {
	for _, c := range o.Cases {
		if verdict := c.Verdict(); (verdict.Finding == OrderCancelled || verdict.Finding == NotFulfilled) && c.Order.ID == o.ID {
			return verdict, true
		}
	}
	return Verdict{}, false
}

// undelivered judges a credit for which the customer may have got nothing, because its order is cancelled or overdue.
func (c Case) undelivered(credited string) (Verdict, bool) {
	if c.Order == nil {
		return Verdict{}, false
	}
	if c.Order.Status == rules.OrderCancelled {
		return c.orderCancelled(credited), true
	}
	m := c.mismatch(func(m *rules.Mismatch) bool { return m.Kind == rules.NotFulfilled && m.State == rules.Open })
	if m == nil || c.Order.Status != rules.OrderOpen {
		return Verdict{}, false
	}
	verdict := Verdict{
		Finding: NotFulfilled, Sentence: fmt.Sprintf("%s, but the shop has not fulfilled order %s in time.", credited, c.Order.ID),
		NextStep: "Open the mismatch to notify the shop again, or fulfil the order there manually. The mismatch clears once the shop reports it.", MismatchID: m.ID,
	}
	switch told := c.creditNews(); {
	case told.lagging != nil:
		verdict.NextStep = "The shop has not been notified yet. " + deliveryAdvice(told.lagging)
	case c.missedEvent() != nil:
		verdict.NextStep = "One of the payment's events has not reached the shop. " + deliveryAdvice(c.missedEvent())
	case !told.delivered:
		verdict.NextStep = "No notification of the credit has reached the shop, so fulfil the order there manually. The mismatch clears once the shop reports it."
	}
	return verdict, true
}

// orderCancelled goes by the order, since its mismatch opens a moment later, and may have been decided since.
func (c Case) orderCancelled(credited string) Verdict {
	verdict := Verdict{
		Finding: OrderCancelled, Sentence: fmt.Sprintf("%s, but order %s is cancelled.", credited, c.Order.ID),
		NextStep: "Refund the customer at the provider, or restore the order in the shop.",
	}
	m := c.mismatch(func(m *rules.Mismatch) bool {
		return m.Kind == rules.CancelledOrder && m.OrderID == c.Order.ID && m.State != rules.Cleared
	})
	switch {
	case m == nil:
	case m.State == rules.Open:
		verdict.NextStep, verdict.MismatchID = verdict.NextStep+" To keep the money instead, an admin approves the mismatch.", m.ID
	default:
		verdict.NextStep, verdict.MismatchID = fmt.Sprintf("%s decided to keep the credit. The mismatch has the reason.", m.ClosedBy), m.ID
	}
	return verdict
}
