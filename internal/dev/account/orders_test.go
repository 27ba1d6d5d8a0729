package account_test

import (
	"slices"

	"tallyhook/internal/ledger/rules"
)

// order is what the shop has registered for a sale. paymentID is set only where the provider reports no order id.
type order struct {
	id, paymentID string
	amount        cents
	status        rules.OrderStatus
}

func orderID(saleID string) string { return "order_" + saleID }

func (o order) record() rules.Order {
	return rules.Order{ID: o.id, Money: o.amount.money(), Status: o.status, Source: source, PaymentID: o.paymentID}
}

// order registers or edits the order of a sale, or of the next one to be made. The shop fulfils only what was credited.
func (h *history) order() {
	number := h.random.IntN(len(h.sales) + 1)
	id := saleID(number)
	o := order{id: orderID(id), amount: pick(h.random, prices...), status: pick(h.random, rules.OrderOpen, rules.OrderOpen, rules.OrderCancelled)}
	if number < len(h.sales) && h.random.IntN(2) == 0 {
		o.amount = h.sales[number].price
	}
	if _, credited := h.creditedAt[id]; credited && h.random.IntN(4) == 0 {
		o.status = rules.OrderFulfilled
	}
	if h.ordersName {
		o.paymentID = id
	}
	h.note("order of %s for %s, %s", id, o.amount, o.status)
	h.orders[id] = o
	h.product.registerOrder(o)
	h.check(cause{})
}

// stateOf returns the state of a sale's mismatch with its order. One that never opened counts as cleared.
func stateOf(mismatches []*rules.Mismatch, s *sale, kind rules.MismatchKind) rules.MismatchState {
	i := slices.IndexFunc(mismatches, func(m *rules.Mismatch) bool {
		return m.PaymentID == s.id && m.Kind == kind && m.Against == rules.AgainstOrder
	})
	if i < 0 {
		return rules.Cleared
	}
	return mismatches[i].State
}

func (h *history) checkCreditAgainstOrder(s *sale) {
	if o, registered := h.orders[s.id]; registered && o.amount != s.price && stateOf(h.product.mismatches(), s, rules.WrongAmount) != rules.Approved {
		failf("a payment was credited although its order disagrees: %s", s.id)
	}
}

// checkOrder wants each fault with an order to be open or decided, and no other to be open.
func (h *history) checkOrder(s *sale, standing rules.Standing, mismatches []*rules.Mismatch) {
	o, registered := h.orders[s.id]
	refunded := -h.sum(func(e entry) bool { return e.paymentID == s.id && e.kind == rules.EntryRefund })
	kept := registered && standing == rules.Credited && refunded < s.price
	for kind, holds := range map[rules.MismatchKind]bool{
		rules.WrongAmount:    registered && o.amount != s.price && (standing == rules.Credited || standing == rules.Held),
		rules.CancelledOrder: kept && o.status == rules.OrderCancelled,
		rules.NotFulfilled:   kept && o.status == rules.OrderOpen && h.fulfilWithin > 0 && h.now.Sub(h.creditedAt[s.id]) >= h.fulfilWithin,
	} {
		if state := stateOf(mismatches, s, kind); (holds && state == rules.Cleared) || (!holds && state == rules.Open) {
			failf("a mismatch with an order is wrong: %s of %s is %s", kind, s.id, state)
		}
	}
}
