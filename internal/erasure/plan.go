package erasure

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/plural"
)

// MaxRecords bounds the payments, and the orders, of one erasure. A name with more is a placeholder, and no one customer.
const MaxRecords = 10_000

// Subject says whom to erase: a Customer, or whoever made the payment that Source and PaymentID name.
type Subject struct {
	// Customer is an e-mail address, or the id that a provider or an order has for them.
	Customer string
	// Source, with a Customer, leaves out the payments of other sources.
	Source    string
	PaymentID string
}

// Name is an e-mail address or a customer id. An id means something only at its Source.
type Name struct{ Customer, Source string }

// Payment is one that an erasure covers. It may be known only from a mismatch or a delivery.
type Payment struct {
	rules.Key
	Report payment.Report
}

// Plan is what erasing a subject would touch.
type Plan struct {
	// Customer is the subject's, without what was pasted around it.
	Customer string
	Payments []Payment
	// Orders are the ids of the orders whose customer is emptied.
	Orders []string
	// Bodies counts the stored webhooks.
	Bodies int
	// Disputed counts the payments with an open dispute.
	Disputed int
	// Included are the customer's other names, whose records are covered too. Shared names are
	// also seen with someone else, so what only they name is left alone.
	Included, Shared []Name
	// Digest stands for the payments, orders and webhooks.
	Digest string

	deliveries []int64
	aliases    []deliveries.Alias
	// telling are the words that would give the customer away.
	telling []string
}

// Empty reports whether there is nothing to erase.
func (p Plan) Empty() bool { return len(p.Payments)+len(p.Orders)+len(p.deliveries) == 0 }

func (p Plan) keys() []rules.Key {
	keys := make([]rules.Key, len(p.Payments))
	for i, found := range p.Payments {
		keys[i] = found.Key
	}
	return keys
}

// Plan finds what names a subject.
func (s *Service) Plan(ctx context.Context, subject Subject) (Plan, error) {
	if err := s.check(ctx, subject); err != nil {
		return Plan{}, err
	}
	plan, found := Plan{Customer: addressOrID(subject.Customer)}, newMentions()
	if subject.PaymentID != "" {
		key := rules.Key{Source: subject.Source, PaymentID: subject.PaymentID}
		found.add(key, payment.Report{})
	} else if err := s.findCustomer(ctx, Name{plan.Customer, subject.Source}, &plan, found); err != nil {
		return Plan{}, err
	}
	err := s.complete(ctx, &plan, found)
	return plan, err
}

func (s *Service) check(ctx context.Context, subject Subject) error {
	err := cmp.Or(
		fault.At("customer", fault.CheckText("The customer", subject.Customer, payment.MaxIDBytes)),
		fault.CheckText("The source", subject.Source, payment.MaxIDBytes),
		fault.CheckText("The payment id", subject.PaymentID, payment.MaxIDBytes))
	if err != nil {
		return err
	}
	if (listing.Tidy(subject.Customer) == "") == (subject.PaymentID == "") || (subject.PaymentID != "" && subject.Source == "") {
		return fault.At("customer", fault.New(fault.Invalid, "Name either a customer, by e-mail address or customer id, or one payment, by source and payment id."))
	}
	filling, err := deliveries.Filling(ctx, s.pool)
	if filling != nil {
		return fault.New(fault.Conflict, "Stored payments are still being read for their customers after the upgrade, so an erasure would miss some. "+
			"Try again when that is done; it is at %d%%.", filling.Percent())
	}
	return err
}

// addressOrID takes the address out of "Ida <ida@example.com>". It leaves an id as it is, since a # may be part of one.
func addressOrID(text string) string {
	for _, reading := range slices.Backward(listing.Readings(text)) {
		if payment.IsEmail(reading) {
			return reading
		}
	}
	return strings.TrimSpace(text)
}

// findCustomer adds what names a customer, and what names only their other names. It takes no further step, which could reach anyone.
func (s *Service) findCustomer(ctx context.Context, name Name, plan *Plan, all *mentions) error {
	direct, err := s.findMentions(ctx, name)
	if err != nil {
		return err
	}
	if direct.tooMany {
		return fault.New(fault.TooLarge, "More than %s name this customer, which is the limit of one erasure. It is probably a placeholder that many customers share.",
			plural.Grouped(MaxRecords, "payment or order", "payments or orders"))
	}
	all.merge(direct)
	for _, other := range direct.otherNames(name) {
		found, err := s.findMentions(ctx, other)
		if err != nil {
			return err
		}
		if found.tooMany || found.namesAnother(name) {
			plan.Shared = append(plan.Shared, other)
			continue
		}
		plan.Included = append(plan.Included, other)
		all.merge(found)
	}
	return nil
}

// complete adds the payments' own orders and deliveries, whether or not those name anyone.
func (s *Service) complete(ctx context.Context, plan *Plan, found *mentions) error {
	keys := slices.SortedFunc(maps.Keys(found.payments), func(a, b rules.Key) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.PaymentID, b.PaymentID))
	})
	mismatches, err := ledger.MismatchRecords(ctx, s.pool, keys)
	if err != nil {
		return err
	}
	for _, m := range mismatches {
		found.add(m.Key, *m.Report)
	}
	recorded, err := ledger.FindPayments(ctx, s.pool, keys)
	if err != nil {
		return err
	}
	for _, p := range recorded {
		if found.add(p.Key, p.Facts.Report); p.Facts.Disputes.Status() == payment.DisputeOpen {
			plan.Disputed++
		}
	}
	var orderIDs []string
	plan.telling = []string{plan.Customer}
	for _, key := range keys {
		report := found.payments[key]
		for _, id := range slices.Concat(report.Details.All(payment.InvoiceID), report.Details.All(payment.SessionID)) {
			plan.aliases = append(plan.aliases, deliveries.Alias{Source: key.Source, ID: id})
		}
		plan.Payments, orderIDs = append(plan.Payments, Payment{key, report}), append(orderIDs, report.OrderID)
		plan.telling = append(plan.telling, slices.Concat(report.Details.All(payment.Email), report.Details.All(payment.Name), []string{report.Customer})...)
	}
	registered, err := ledger.FindOrders(ctx, s.pool, orderIDs)
	if err != nil {
		return err
	}
	linked, err := ledger.OrdersOf(ctx, s.pool, recorded)
	if err != nil {
		return err
	}
	for _, order := range slices.AppendSeq(slices.Collect(maps.Values(registered)), maps.Values(linked)) {
		if order.Customer != "" {
			found.orders[order.ID] = true
		}
	}
	ids, err := deliveries.OfPayments(ctx, s.pool, keys, plan.aliases)
	if err != nil {
		return err
	}
	if plan.Customer == "" && len(recorded)+len(mismatches)+len(ids) == 0 {
		return fault.New(fault.NotFound, "Source %.100q has no payment %.100q on record.", keys[0].Source, keys[0].PaymentID)
	}
	plan.Orders = slices.Sorted(maps.Keys(found.orders))
	plan.deliveries = slices.Compact(slices.Sorted(slices.Values(append(ids, found.deliveries...))))
	plan.Digest = fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %d", keys, plan.Orders, plan.deliveries)))
	plan.Bodies, err = deliveries.CountBodies(ctx, s.pool, plan.deliveries)
	return err
}
