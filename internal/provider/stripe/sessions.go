package stripe

import (
	"context"
	"iter"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
)

// sessionOrders supplies the order ids that only Checkout Sessions hold. It
// reads the list of sessions in step with the list of intents, both newest first,
// which costs a request per hundred sessions instead of one per payment.
type sessionOrders struct {
	next     func() ([]payment.Report, error, bool)
	stop     func()
	byIntent map[string]string
	// reached is the creation time of the oldest session read.
	reached time.Time
}

func (a *adapter) newSessionOrders(ctx context.Context, since, until time.Time) *sessionOrders {
	orders := &sessionOrders{byIntent: map[string]string{}}
	note := func(session payload.Value) payment.Report {
		if intentID := reference(session, "payment_intent"); intentID != "" {
			orders.byIntent[intentID] = a.sessionOrder(session)
		}
		// A session's status may be null, and paging needs only its id and time.
		return payment.Report{PaymentID: session.ID("id"), Status: "listed", CreatedAt: session.Time("created")}
	}
	orders.next, orders.stop = iter.Pull2(remote.Walk(since, until, func(cursor string) (remote.Page, error) {
		return a.api.CursorPage(ctx, "/checkout/sessions", createdBetween(since, until), cursor, note)
	}))
	return orders
}

// add gives a paid intent its session's order id, if it has none of its own.
func (o *sessionOrders) add(report *payment.Report) error {
	defer delete(o.byIntent, report.PaymentID)
	if report.OrderID != "" || report.State != payment.Paid {
		return nil
	}
	for {
		orderID, found := o.byIntent[report.PaymentID]
		if found || !o.reached.IsZero() && o.reached.Before(report.CreatedAt.Add(-sessionLife)) {
			report.OrderID = orderID
			return nil
		}
		sessions, err, more := o.next()
		if isRefused(err) || !more {
			return nil
		}
		if err != nil {
			return err
		}
		o.reached = sessions[len(sessions)-1].CreatedAt
	}
}
