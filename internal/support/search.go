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
	"tallyhook/internal/platform/listing"
)

// MaxHits bounds each list of a search, and the payments shown for an order.
const MaxHits = 20

// Results is what a search found.
type Results struct {
	Query string
	Cases []Case
	// Orders have no payment among Cases.
	Orders []rules.Order
	// Deliveries name no payment.
	Deliveries []deliveries.Delivery
	// More is set when something was left out.
	More bool
	// Checkable names the sources whose provider can be asked for a payment.
	Checkable []string
}

// Empty reports whether nothing was found.
func (r Results) Empty() bool { return len(r.Cases)+len(r.Orders)+len(r.Deliveries) == 0 }

// Search finds a whole order id, payment id, event id, customer, transaction hash
// or address, in any letter case. Every query is a look-up in an index.
func (s *Service) Search(ctx context.Context, text string) (Results, error) {
	// Mail and chat programs put invisible marks around what is copied from them.
	results := Results{Query: strings.TrimSpace(strings.Trim(strings.TrimSpace(text), "\u200b\u200e\u200f\u202a\u202c\ufeff"))}
	var err error
	if results.Checkable, err = s.checkable(ctx); err != nil || results.Query == "" {
		return results, err
	}
	if err := s.find(ctx, results.Query, &results); err != nil || !results.Empty() {
		return results, err
	}
	// Customers write "#1042" for order 1042, and quote it or end a sentence with it.
	if bare := strings.Trim(results.Query, `#"'“”‘’<>().,;: `); bare != "" && bare != results.Query {
		if err = s.find(ctx, bare, &results); !results.Empty() {
			results.Query = bare
		}
	}
	return results, err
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
	payments, err := ledger.ListPayments(ctx, s.pool, ledger.PaymentFilter{Search: text}, request)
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
	var keys keyList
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
