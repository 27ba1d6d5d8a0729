// Package support answers "I paid but got nothing": it finds what a customer
// names, gathers everything known of a payment, says how it stands, and checks
// it with its provider.
package support

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notes"
	"tallyhook/internal/notify"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/sources"
)

// MaxCaseRows bounds the deliveries, mismatches, entries, refunds and disputes of one Case. The newest are kept.
const MaxCaseRows = 200

// Service answers support's questions.
type Service struct {
	pool    *pgxpool.Pool
	sources *sources.Store
	ledger  *ledger.Service
	notes   *notes.Service
	now     func() time.Time
}

// New returns a Service.
func New(pool *pgxpool.Pool, store *sources.Store, books *ledger.Service, timeline *notes.Service, now func() time.Time) *Service {
	return &Service{pool: pool, sources: store, ledger: books, notes: timeline, now: now}
}

// Case is what is known of one payment. Its lists are oldest first.
type Case struct {
	rules.Key
	// Payment is nil when only deliveries, mismatches or checks name it.
	Payment *rules.Payment
	// Owner is the payment that a reversed one has turned out to be another id of, if any.
	Owner *rules.Payment
	// PaidInstead is another payment that is credited for the order of one that is unpaid, if any.
	PaidInstead *rules.Payment
	// Order is nil unless the payment's order is registered.
	Order         *rules.Order
	Deliveries    []deliveries.Delivery
	Mismatches    []*rules.Mismatch
	Notifications []notify.Notification
	Notes         []notes.Note
	// Topics are those of the forwarded events that can still be read, by event key.
	Topics map[string]deliveries.Topic
	// Now is when the case was gathered.
	Now time.Time
	// Uncheckable says why the provider cannot be asked; it is empty when it can.
	Uncheckable string
}

// History is a Case with the rest of its timeline.
type History struct {
	Case
	Entries   []rules.Entry
	Refunds   []ledger.Refund
	Disputes  []ledger.Dispute
	Movements Movements
	// Unsettled says why a paid payment has no movement of its own. It is empty otherwise.
	Unsettled string
}

// History returns everything known of a payment, on record or not.
func (s *Service) History(ctx context.Context, key rules.Key) (history History, err error) {
	missing := fault.New(fault.NotFound, "Source %.100q has no payment %.100q on record. Search for the id to check it with the provider.", key.Source, key.PaymentID)
	if key.Source == "" || key.PaymentID == "" {
		return history, missing
	}
	cases, err := s.cases(ctx, []rules.Key{key})
	if err != nil {
		return history, err
	}
	history.Case = cases[0]
	history.Entries, err = oldestFirst(ledger.ListEntries(ctx, s.pool, ledger.EntryFilter{Source: key.Source, PaymentID: key.PaymentID}, caseRows()))
	if err != nil {
		return history, err
	}
	records := ledger.RecordFilter{Source: key.Source, PaymentID: key.PaymentID}
	if history.Refunds, err = oldestFirst(ledger.ListRefunds(ctx, s.pool, records, caseRows())); err != nil {
		return history, err
	}
	if history.Disputes, err = oldestFirst(ledger.ListDisputes(ctx, s.pool, records, caseRows())); err != nil {
		return history, err
	}
	if p := history.Payment; p != nil {
		if history.Movements, err = MovementsOf(ctx, s.pool, p); err != nil {
			return history, err
		}
		if p.Facts.IsPaid() && history.Movements.Settlement() == nil {
			history.Unsettled = s.whyUnsettled(p)
		}
	} else if history.Movements, err = payouts.MovementsOfPayment(ctx, s.pool, key.Source, []string{key.PaymentID}); err != nil {
		return history, err
	}
	if history.Payment == nil && len(history.Deliveries)+len(history.Mismatches)+len(history.Notes) == 0 {
		return history, missing
	}
	return history, nil
}

func (s *Service) cases(ctx context.Context, keys []rules.Key) ([]Case, error) {
	set, err := s.sources.Current(ctx)
	if err != nil {
		return nil, err
	}
	payments, err := ledger.FindPayments(ctx, s.pool, keys)
	if err != nil {
		return nil, err
	}
	recorded := map[rules.Key]*rules.Payment{}
	for _, p := range payments {
		recorded[p.Key] = p
	}
	orders, err := ledger.OrdersOf(ctx, s.pool, payments)
	if err != nil {
		return nil, err
	}
	cases := make([]Case, len(keys))
	for i, key := range keys {
		c := &cases[i]
		c.Key, c.Payment, c.Uncheckable = key, recorded[key], whyUncheckable(set.Find(key.Source))
		c.Now = s.now()
		if order, registered := orders[key]; registered {
			c.Order = &order
		}
		if err := s.gather(ctx, set, c); err != nil {
			return nil, err
		}
	}
	return cases, nil
}

func caseRows() listing.Request { return listing.Request{Limit: MaxCaseRows} }

func oldestFirst[T any](page listing.Page[T], err error) ([]T, error) {
	slices.Reverse(page.Rows)
	return page.Rows, err
}

// OrderID is the order that the payment names, registered or not.
func (c Case) OrderID() string {
	if c.Payment == nil {
		return ""
	}
	return c.Payment.Facts.OrderID
}

// FirstSeen is when something first named the payment; zero if only a check has.
func (c Case) FirstSeen() time.Time {
	switch {
	case c.Payment != nil:
		return c.Payment.FirstSeenAt
	case len(c.Deliveries) > 0:
		return c.Deliveries[0].ReceivedAt
	case len(c.Mismatches) > 0:
		return c.Mismatches[0].OpenedAt
	}
	return time.Time{}
}

// Flag is the open request for an admin to look at the payment, or nil.
func (c Case) Flag() *rules.Mismatch {
	return c.mismatch(func(m *rules.Mismatch) bool { return m.State == rules.Open && m.Kind == rules.Flagged })
}

// InFlight reports whether a delivery or a notification is still being worked on.
func (c Case) InFlight() bool {
	return slices.ContainsFunc(c.Deliveries, func(d deliveries.Delivery) bool { return d.Status == deliveries.Pending }) ||
		slices.ContainsFunc(c.Notifications, func(n notify.Notification) bool { return n.Status == notify.Pending })
}

func (c Case) mismatch(wanted func(*rules.Mismatch) bool) *rules.Mismatch {
	if index := slices.IndexFunc(c.Mismatches, wanted); index >= 0 {
		return c.Mismatches[index]
	}
	return nil
}
