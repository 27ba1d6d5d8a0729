package orders

import (
	"context"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

// HeldPayment is a payment that a change to its order may release.
type HeldPayment struct {
	rules.Key
	payment.Money
	// NeedsTwoAdmins is set if it would then still wait for their decision.
	NeedsTwoAdmins bool
}

// HeldPayments returns those of one order.
func (s *Service) HeldPayments(ctx context.Context, orderID string) (held []HeldPayment, err error) {
	payments, err := ledger.PaymentsOfOrders(ctx, s.pool, []string{orderID})
	for _, p := range payments {
		if p.Standing == rules.Held {
			held = append(held, HeldPayment{Key: p.Key, Money: p.Worth(), NeedsTwoAdmins: s.ledger.NeedsTwoAdmins(p.Worth())})
		}
	}
	return held, err
}

// selectReleased adds up the held payments that agree with a staged order which differs from the registered one.
const selectReleased = `
	SELECT count(DISTINCT order_id) AS orders, sum(held.amount) AS amount, held.currency
	FROM (SELECT order_id, amount, currency FROM payments WHERE standing = 'held' AND order_id <> '' OFFSET 0) held
	JOIN staged USING (order_id, amount, currency) JOIN orders USING (order_id)
	WHERE (orders.amount, orders.currency) <> (staged.amount, staged.currency) GROUP BY 3 ORDER BY 3`
