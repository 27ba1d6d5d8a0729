package support

import (
	"context"
	"fmt"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/orders"
)

// OrderCase is an order with the payments that name it, or that it names.
type OrderCase struct {
	rules.Order
	// Cases are newest first, and include those that only a delivery or a mismatch tells of.
	Cases []Case
	// More is set when there are more than MaxHits of them.
	More bool
	// Mismatch is open because the order is marked paid without a payment; otherwise nil.
	Mismatch *rules.Mismatch
	// Unsearched is looked into only if there are no Cases.
	Unsearched Unsearched
	// Checkable names the sources whose provider can be asked for a payment.
	Checkable []string
}

// Order returns a registered order with its payments.
func (s *Service) Order(ctx context.Context, id string) (found OrderCase, err error) {
	if found.Order, err = orders.Get(ctx, s.pool, id); err != nil {
		return found, err
	}
	payments, _, err := s.paymentsOf(ctx, []rules.Order{found.Order})
	if err != nil {
		return found, err
	}
	var keys keyList
	for _, p := range payments {
		keys.add(p.Key)
	}
	if found.Mismatch, err = s.addUnrecorded(ctx, &keys, found.Order); err != nil {
		return found, err
	}
	found.More = len(keys) > MaxHits
	if found.Cases, err = s.cases(ctx, firstHits(keys)); err != nil {
		return found, err
	}
	if len(keys) == 0 {
		if found.Unsearched, err = s.unsearched(ctx, id, nil); err != nil {
			return found, err
		}
	}
	found.Checkable, err = s.checkable(ctx)
	return found, err
}

// addUnrecorded adds the payments that mismatches and deliveries tie to an order. It returns the open mismatch about the order itself, or nil.
func (s *Service) addUnrecorded(ctx context.Context, keys *keyList, order rules.Order) (open *rules.Mismatch, err error) {
	raised, err := mismatches.List(ctx, s.pool, mismatches.Filter{OrderID: order.ID}, caseRows())
	if err != nil {
		return nil, err
	}
	received, err := deliveries.List(ctx, s.pool, deliveries.Filter{OrderID: order.ID}, caseRows())
	if err != nil {
		return nil, err
	}
	for _, m := range raised.Rows {
		if !m.IsAboutOrder() {
			keys.add(m.Key)
		} else if m.State == rules.Open {
			open = m
		}
	}
	for _, d := range received.Rows {
		keys.add(rules.Key{Source: d.Source, PaymentID: d.PaymentID})
	}
	return open, s.addNamedPayment(ctx, keys, order)
}

// addNamedPayment adds the payment that an order names, if so far only a mismatch or a delivery tells of it.
func (s *Service) addNamedPayment(ctx context.Context, keys *keyList, order rules.Order) error {
	if order.PaymentID == "" || len(*keys) > 0 {
		return nil
	}
	raised, err := mismatches.List(ctx, s.pool, mismatches.Filter{Source: order.Source, PaymentID: order.PaymentID}, caseRows())
	if err != nil {
		return err
	}
	for _, m := range raised.Rows {
		if m.OrderID == "" {
			keys.add(m.Key)
		}
	}
	received, err := deliveries.List(ctx, s.pool, deliveries.Filter{Source: order.Source, PaymentID: order.PaymentID}, caseRows())
	for _, d := range received.Rows {
		if d.OrderID == "" {
			keys.add(rules.Key{Source: d.Source, PaymentID: d.PaymentID})
		}
	}
	return err
}

// NoPayment is the finding on an order that has no payment.
const NoPayment Finding = "no_payment"

// WithoutPayment is the verdict on an order that has no payment on record. It does not say that none arrived, since a webhook may have been rejected.
func WithoutPayment(order rules.Order) Verdict {
	sentence := fmt.Sprintf("The order is for %s, and no payment for it is on record.", order.Money)
	if order.Status != rules.OrderOpen {
		sentence = fmt.Sprintf("The shop reports the order of %s as %s, but no payment for it is on record.", order.Money, order.Status)
	}
	return Verdict{
		Finding: NoPayment, Sentence: sentence,
		NextStep: "If the customer says that they paid, ask for the receipt or transaction hash and search for that, or find the payment in the provider's dashboard.",
	}
}
