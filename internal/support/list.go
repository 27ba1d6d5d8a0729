package support

import (
	"context"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/tasks"
)

// MaxAwaiting is how many payments that await approval are shown above a list.
const MaxAwaiting = 5

// PaymentList is a page of payments, with what else a person who is looking for one should see.
type PaymentList struct {
	listing.Page[*rules.Payment]
	// Awaiting match the search, and are not payments until an admin approves them. There is one more than MaxAwaiting if any are left out.
	Awaiting []*rules.Mismatch
	// Filling is set while the details of stored payments are being filled in.
	Filling *tasks.Task

	orders map[rules.Key]rules.Order
}

// Case is one of the list's payments with its order, and nothing else.
func (l PaymentList) Case(p *rules.Payment) Case {
	c := Case{Key: p.Key, Payment: p}
	if order, registered := l.orders[p.Key]; registered {
		c.Order = &order
	}
	return c
}

// Payments returns a page of payments.
func (s *Service) Payments(ctx context.Context, filter ledger.PaymentFilter, request listing.Request) (list PaymentList, err error) {
	if list.Page, err = ledger.ListPayments(ctx, s.pool, filter, request); err != nil {
		return list, err
	}
	if list.orders, err = ledger.OrdersOf(ctx, s.pool, list.Rows); err != nil {
		return list, err
	}
	if list.Filling, err = deliveries.Filling(ctx, s.pool); err != nil || !request.After.IsZero() {
		return list, err
	}
	for _, reading := range filter.Readings() {
		if list.Awaiting, err = ledger.AwaitingApproval(ctx, s.pool, reading, MaxAwaiting+1); err != nil || len(list.Awaiting) > 0 {
			break
		}
	}
	return list, err
}
