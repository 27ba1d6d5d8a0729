package erasure

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/orders"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// maxDeliveries allows each of MaxRecords payments a good many events.
const maxDeliveries = 20 * MaxRecords

// mentions are the records that name someone.
type mentions struct {
	payments   map[rules.Key]payment.Report
	orders     map[string]bool
	deliveries []int64
	// pairs are the customer ids and addresses that were seen together.
	pairs   []pair
	tooMany bool
}

type pair struct {
	id     Name
	emails []string
}

func newMentions() *mentions {
	return &mentions{payments: map[rules.Key]payment.Report{}, orders: map[string]bool{}}
}

// add notes what a report says of a payment, or of nobody's payment if the key has no id. The latest describes it.
func (m *mentions) add(key rules.Key, report payment.Report) {
	if report.Customer != "" && !payment.IsEmail(report.Customer) {
		m.pairs = append(m.pairs, pair{Name{report.Customer, key.Source}, report.Details.All(payment.Email)})
	}
	if key.PaymentID != "" {
		known := m.payments[key]
		report.OrderID, report.Details = cmp.Or(report.OrderID, known.OrderID), report.Details.Merge(known.Details)
		if !report.Price.Amount.Known() {
			report.Price = known.Price
		}
		m.payments[key] = report
	}
}

func (m *mentions) merge(other *mentions) {
	for key, report := range other.payments {
		m.add(key, report)
	}
	maps.Copy(m.orders, other.orders)
	m.deliveries = append(m.deliveries, other.deliveries...)
}

// findMentions looks among payments, mismatches, deliveries, and orders with their payments.
func (s *Service) findMentions(ctx context.Context, name Name) (*mentions, error) {
	found := newMentions()
	atSource := func(source string) bool { return name.Source == "" || source == name.Source }
	set, err := s.sources.Current(ctx)
	if err != nil {
		return nil, err
	}
	reports, err := ledger.ReportsOfCustomer(ctx, s.pool, name.Customer, MaxRecords+1)
	if err != nil {
		return nil, err
	}
	registered, err := orders.OfCustomer(ctx, s.pool, name.Customer, MaxRecords+1)
	if found.tooMany = max(len(reports), len(registered)) > MaxRecords; err != nil || found.tooMany {
		return found, err
	}
	received, err := deliveries.Mentions(ctx, s.pool, set, name.Customer, maxDeliveries+1)
	if found.tooMany = len(received) > maxDeliveries; err != nil {
		return nil, err
	}
	for _, d := range received {
		if atSource(d.Source) {
			found.deliveries = append(found.deliveries, d.DeliveryID)
			found.add(rules.Key{Source: d.Source, PaymentID: d.Report.PaymentID}, d.Report)
		}
	}
	for key, report := range reports {
		if atSource(key.Source) {
			found.add(key, report)
		}
	}
	for _, order := range registered {
		if order.Source == "" || atSource(order.Source) {
			found.orders[order.ID] = true
		}
	}
	orderIDs := slices.Collect(maps.Keys(found.orders))
	awaiting, err := ledger.SelectMismatches(ctx, s.pool, `WHERE order_term = ANY ($1) AND report IS NOT NULL`, postgres.FreshPlan, listing.Terms(orderIDs...))
	if err != nil {
		return nil, err
	}
	for _, m := range awaiting {
		if found.orders[m.OrderID] && atSource(m.Source) {
			found.add(m.Key, *m.Report)
		}
	}
	paying, _, err := ledger.PaymentsTiedTo(ctx, s.pool, orderIDs)
	for _, p := range paying {
		if atSource(p.Source) {
			found.add(p.Key, p.Facts.Report)
		}
	}
	return found, err
}

// otherNames are the customer ids that were seen with an address, or the addresses that were seen with an id.
func (m *mentions) otherNames(name Name) (others []Name) {
	for _, seen := range m.pairs {
		if payment.IsEmail(name.Customer) {
			others = append(others, seen.id)
		} else if len(seen.emails) > 0 {
			others = append(others, Name{strings.ToLower(seen.emails[0]), name.Source})
		}
	}
	slices.SortFunc(others, func(a, b Name) int {
		return cmp.Or(cmp.Compare(a.Customer, b.Customer), cmp.Compare(a.Source, b.Source))
	})
	return slices.Compact(others)
}

// namesAnother reports whether a record has an address, or a customer id, and it is not the given one.
func (m *mentions) namesAnother(name Name) bool {
	term := listing.Term(name.Customer)
	return slices.ContainsFunc(m.pairs, func(seen pair) bool {
		if payment.IsEmail(name.Customer) {
			return len(seen.emails) > 0 && !slices.Contains(listing.Terms(seen.emails...), term)
		}
		return listing.Term(seen.id.Customer) != term
	})
}
