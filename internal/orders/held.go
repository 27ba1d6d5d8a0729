package orders

import (
	"context"
	"slices"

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
	// Linked is set if it belongs to the order only because the order names it.
	Linked bool
}

// HeldPayments returns those of one order.
func (s *Service) HeldPayments(ctx context.Context, orderID string) (held []HeldPayment, err error) {
	payments, links, err := ledger.PaymentsTiedTo(ctx, s.pool, []string{orderID})
	for _, p := range payments {
		if p.Standing == rules.Held {
			linked := slices.Contains(links, rules.Link{Key: p.Key, OrderID: orderID})
			held = append(held, HeldPayment{Key: p.Key, Money: p.Worth(), NeedsTwoAdmins: s.ledger.NeedsTwoAdmins(p.Worth()), Linked: linked})
		}
	}
	return held, err
}

// selectReleased adds up the held payments whose order a staged row changes, so that it agrees with them or no longer names them.
const selectReleased = `
	WITH held AS MATERIALIZED (SELECT id, source, payment_id, order_id, amount, currency FROM payments WHERE standing = 'held'),
	tied AS (
		SELECT id, source, payment_id, order_id, amount, currency, false AS linked FROM held WHERE order_id <> ''
		UNION ALL
		SELECT id, source, payment_id, order_links.order_id, amount, currency, true FROM held JOIN order_links USING (payment_id, source))
	SELECT count(DISTINCT order_id) AS orders, sum(amount) AS amount, currency FROM (
		SELECT DISTINCT ON (tied.id) order_id, tied.amount, tied.currency FROM tied JOIN staged USING (order_id) JOIN orders USING (order_id)
		WHERE (tied.amount, tied.currency) = (staged.amount, staged.currency) AND (orders.amount, orders.currency) <> (staged.amount, staged.currency)
			OR linked AND (staged.payment_id <> tied.payment_id OR staged.source <> tied.source)) released
	GROUP BY 3 ORDER BY 3`
