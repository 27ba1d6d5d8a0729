package ledger

import (
	"context"
	"slices"

	"tallyhook/internal/audit"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/postgres"
)

// CreditNotifications returns, oldest first, what can be resent to tell the merchant's app of a credit again: each destination's
// latest payment.credited with what followed it, and every forwarded event, since only the app knows which of those it acts on.
func CreditNotifications(ctx context.Context, db postgres.Querier, key rules.Key) ([]notify.Notification, error) {
	sent, err := notify.ForPayment(ctx, db, key.Source, key.PaymentID)
	if err != nil {
		return nil, err
	}
	destinations, err := notify.Destinations(ctx, db)
	credited := map[string]int64{}
	for _, n := range sent {
		if !n.Forwarded && n.Type == rules.PaymentCredited {
			credited[n.Destination] = n.Seq
		}
	}
	return slices.DeleteFunc(sent, func(n notify.Notification) bool {
		from, wasTold := credited[n.Destination]
		exists := slices.ContainsFunc(destinations, func(d notify.Destination) bool { return d.Name == n.Destination })
		return n.Purged || !exists || (!n.Forwarded && (!wasTold || n.Seq < from))
	}), err
}

// ResendCredit resends a payment's CreditNotifications under their own ids, and returns those that it made due.
func (s *Service) ResendCredit(ctx context.Context, actor audit.Actor, key rules.Key) (resent []notify.Notification, err error) {
	notifications, err := CreditNotifications(ctx, s.pool, key)
	if err != nil {
		return nil, err
	}
	for _, n := range notifications {
		if n, err = s.outbox.Resend(ctx, actor, n.ID); err != nil {
			return resent, err
		}
		resent = append(resent, n)
	}
	return resent, nil
}
