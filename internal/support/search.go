package support

import (
	"context"
	"slices"
	"strings"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/orders"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/tasks"
)

// MaxHits bounds each list of a search, and the payments shown for an order.
const MaxHits = 20

// Results is what a search found.
type Results struct {
	Query string
	Cases []Case
	// Orders have no payment on record.
	Orders []rules.Order
	// Deliveries are not known to name a payment.
	Deliveries []deliveries.Delivery
	Payouts    []payouts.Payout
	// Movements are looked for only if nothing else has the id.
	Movements []payouts.Movement
	// More is set when one of the first three lists was cut short.
	More    bool
	Guesses []Guess
	// Unsearched is looked into only if no payment, payout or movement has the id.
	Unsearched Unsearched
	// Filling is set while the details of stored payments are being filled in, so that some may be missing.
	Filling *tasks.Task
	// Checkable names the sources whose provider can be asked for a payment.
	Checkable []string
}

// Guess is what a search found by taking its text for the end of a card's number or for an amount.
type Guess struct {
	Filter ledger.PaymentFilter
	Cases  []Case
	More   bool
}

// HasID reports whether the text is an id, an address or a name that something here has.
func (r Results) HasID() bool {
	return len(r.Cases)+len(r.Orders)+len(r.Deliveries)+len(r.Payouts)+len(r.Movements) > 0
}

// MayBePaymentID reports whether a provider could be asked for the text. An address, a name or a price is no id.
func (r Results) MayBePaymentID() bool {
	return r.Query != "" && !strings.ContainsAny(r.Query, "@ ") && !strings.Contains(r.Query, "://") &&
		(len(r.Guesses) == 0 || strings.Trim(r.Query, "0123456789") == "")
}

// Search finds what has the text, in any of its listing.Readings, as a whole id or detail.
// Every query is a look-up in an index.
func (s *Service) Search(ctx context.Context, text string) (results Results, err error) {
	results.Query = listing.Tidy(text)
	if results.Checkable, err = s.checkable(ctx); err != nil || results.Query == "" {
		return results, err
	}
	if results.Filling, err = deliveries.Filling(ctx, s.pool); err != nil {
		return results, err
	}
	if err := s.find(ctx, text, &results); err != nil {
		return results, err
	}
	found, err := payouts.List(ctx, s.pool, payouts.Filter{Search: results.Query}, listing.Request{Limit: MaxHits})
	if results.Payouts = found.Rows; err != nil {
		return results, err
	}
	if !results.HasID() {
		moved, err := payouts.ListMovements(ctx, s.pool, payouts.MovementFilter{Search: results.Query}, listing.Request{Limit: MaxHits})
		if results.Movements = moved.Rows; err != nil {
			return results, err
		}
	}
	if len(results.Cases)+len(results.Payouts)+len(results.Movements) == 0 {
		if results.Unsearched, err = s.unsearched(ctx, text, results.Deliveries); err != nil {
			return results, err
		}
	}
	// An order's number may well be another customer's last 4, so one kind of hit does not hide another.
	for _, filter := range ledger.Guesses(text) {
		guess, err := s.guess(ctx, filter)
		if err != nil {
			return results, err
		}
		if len(guess.Cases) > 0 {
			results.Guesses = append(results.Guesses, guess)
		}
	}
	return results, nil
}

func (s *Service) guess(ctx context.Context, filter ledger.PaymentFilter) (Guess, error) {
	awaiting, err := ledger.AwaitingApproval(ctx, s.pool, filter, MaxHits+1)
	if err != nil {
		return Guess{}, err
	}
	payments, err := ledger.ListPayments(ctx, s.pool, filter, listing.Request{Limit: MaxHits + 1})
	if err != nil {
		return Guess{}, err
	}
	var keys keyList
	for _, m := range awaiting {
		keys.add(m.Key)
	}
	for _, p := range payments.Rows {
		keys.add(p.Key)
	}
	cases, err := s.cases(ctx, firstHits(keys))
	return Guess{Filter: filter, Cases: cases, More: len(keys) > MaxHits}, err
}

func (s *Service) checkable(ctx context.Context) (names []string, err error) {
	set, err := s.sources.Current(ctx)
	if err != nil {
		return nil, err
	}
	for _, source := range set.All() {
		if source.Fetcher() != nil {
			names = append(names, source.Name)
		}
	}
	return names, nil
}

func (s *Service) find(ctx context.Context, text string, results *Results) error {
	request := listing.Request{Limit: MaxHits}
	payments, err := ledger.ListPayments(ctx, s.pool, ledger.PaymentFilter{Search: text, Literal: true}, request)
	if err != nil {
		return err
	}
	orders, err := orders.List(ctx, s.pool, orders.Filter{Search: text}, request)
	if err != nil {
		return err
	}
	ofOrders, unpaid, err := s.paymentsOf(ctx, orders.Rows)
	if err != nil {
		return err
	}
	mismatches, err := mismatches.List(ctx, s.pool, mismatches.Filter{Search: text}, request)
	if err != nil {
		return err
	}
	received, err := deliveries.List(ctx, s.pool, deliveries.Filter{Search: text}, caseRows())
	if err != nil {
		return err
	}
	awaiting, err := ledger.AwaitingApproval(ctx, s.pool, ledger.PaymentFilter{Search: text}, MaxHits)
	if err != nil {
		return err
	}
	// What awaits approval comes first: it is the likeliest reason for the question.
	var keys keyList
	for _, m := range awaiting {
		keys.add(m.Key)
	}
	for _, p := range slices.Concat(payments.Rows, ofOrders) {
		keys.add(p.Key)
	}
	for _, m := range mismatches.Rows {
		if !m.IsAboutOrder() {
			keys.add(m.Key)
		}
	}
	for _, d := range received.Rows {
		if keys.add(rules.Key{Source: d.Source, PaymentID: d.PaymentID}); d.PaymentID == "" {
			results.Deliveries = append(results.Deliveries, d)
		}
	}
	// An order that was found by its customer may have a payment that only a webhook or a mismatch tells of.
	for _, order := range unpaid {
		if _, err := s.addUnrecorded(ctx, &keys, order); err != nil {
			return err
		}
	}
	results.More = !payments.Next.IsZero() || !orders.Next.IsZero() || !received.Next.IsZero() || max(len(keys), len(results.Deliveries)) > MaxHits
	results.Orders, results.Deliveries = unpaid, firstHits(results.Deliveries)
	results.Cases, err = s.cases(ctx, firstHits(keys))
	return err
}

// paymentsOf returns the orders' payments, newest first, and the orders that have none.
func (s *Service) paymentsOf(ctx context.Context, orders []rules.Order) (payments []*rules.Payment, without []rules.Order, err error) {
	ids := make([]string, len(orders))
	for i, order := range orders {
		ids[i] = order.ID
	}
	payments, links, err := ledger.PaymentsTiedTo(ctx, s.pool, ids)
	slices.Reverse(payments)
	for _, order := range orders {
		linked := slices.ContainsFunc(links, func(link rules.Link) bool { return link.OrderID == order.ID })
		if !linked && !slices.ContainsFunc(payments, func(p *rules.Payment) bool { return p.Facts.OrderID == order.ID }) {
			without = append(without, order)
		}
	}
	return payments, without, err
}

// keyList holds distinct payments in the order in which they were found, with one to spare past MaxHits.
type keyList []rules.Key

func (l *keyList) add(key rules.Key) {
	if key.PaymentID != "" && len(*l) <= MaxHits && !slices.Contains(*l, key) {
		*l = append(*l, key)
	}
}

func firstHits[T any](hits []T) []T { return hits[:min(len(hits), MaxHits)] }
