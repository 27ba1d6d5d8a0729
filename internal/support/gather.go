package support

import (
	"context"
	"slices"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notes"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/sources"
)

// gather fills in a case that has its payment and its order.
func (s *Service) gather(ctx context.Context, set *sources.Set, c *Case) (err error) {
	if c.Deliveries, err = deliveries.OfPayment(ctx, s.pool, c.Key, c.eventAliases(), MaxCaseRows); err != nil {
		return err
	}
	c.Mismatches, err = oldestFirst(mismatches.List(ctx, s.pool, mismatches.Filter{Source: c.Source, PaymentID: c.PaymentID}, caseRows()))
	if err != nil {
		return err
	}
	if c.Notes, err = notes.OfPayment(ctx, s.pool, c.Key); err != nil {
		return err
	}
	if c.Notifications, err = notify.ForPayment(ctx, s.pool, c.Source, c.PaymentID); err != nil {
		return err
	}
	if c.Topics, err = deliveries.Topics(ctx, s.pool, set, c.forwarded()); err != nil {
		return err
	}
	switch p := c.Payment; {
	case p == nil:
	case p.Standing == rules.Reversed && p.MayBeAlias():
		return s.findOwner(ctx, c)
	case p.Standing == rules.Unpaid && c.OrderID() != "" && !c.sharesOrder():
		return s.findPaidInstead(ctx, c)
	}
	return nil
}

// eventAliases are the ids by which an event may name the payment without its own: those of its invoices and Checkout sessions.
func (c Case) eventAliases() []string {
	report := c.Report()
	named := slices.Concat(report.Details.All(payment.InvoiceID), report.Details.All(payment.SessionID))
	return slices.DeleteFunc(rules.Aliases(report), func(id string) bool { return !slices.Contains(named, id) })
}

// forwarded returns one verified delivery of each event that went to a destination.
func (c Case) forwarded() (ids []int64) {
	wanted := map[string]bool{}
	for _, n := range c.Notifications {
		if n.Forwarded {
			wanted[n.EventID] = true
		}
	}
	// The newest copy is the last to lose its body.
	for _, d := range slices.Backward(c.Deliveries) {
		if wanted[d.EventID] && d.Status != deliveries.Rejected {
			ids, wanted[d.EventID] = append(ids, d.ID), false
		}
	}
	return ids
}

func (s *Service) findOwner(ctx context.Context, c *Case) error {
	named, err := ledger.Identify(ctx, s.pool, c.Source, []string{c.PaymentID})
	if owner := named[c.PaymentID]; owner != nil && owner.Key != c.Key {
		c.Owner = owner
	}
	return err
}

// findPaidInstead keeps to the payment's source unless the order is registered, since two shops may number their orders alike.
func (s *Service) findPaidInstead(ctx context.Context, c *Case) error {
	filter := ledger.PaymentFilter{OrderID: c.OrderID(), Standing: rules.Credited, State: payment.Paid}
	if c.Order == nil {
		filter.Source = c.Source
	}
	credited, err := ledger.ListPayments(ctx, s.pool, filter, listing.Request{Limit: MaxHits})
	for _, other := range credited.Rows {
		if other.Facts.Test == c.Payment.Facts.Test && !other.Facts.Instalment {
			c.PaidInstead = other
		}
	}
	return err
}
