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
	mismatches, err := mismatches.List(ctx, s.pool, mismatches.Filter{OrderID: id}, caseRows())
	if err != nil {
		return found, err
	}
	received, err := deliveries.List(ctx, s.pool, deliveries.Filter{OrderID: id}, caseRows())
	if err != nil {
		return found, err
	}
	var keys keyList
	for _, p := range payments {
		keys.add(p.Key)
	}
	for _, m := range mismatches.Rows {
		if !m.IsAboutOrder() {
			keys.add(m.Key)
		} else if m.State == rules.Open {
			found.Mismatch = m
		}
	}
	for _, d := range received.Rows {
		keys.add(rules.Key{Source: d.Source, PaymentID: d.PaymentID})
	}
	if err := s.addNamedPayment(ctx, &keys, found.Order); err != nil {
		return found, err
	}
	found.More = len(keys) > MaxHits
	if found.Cases, err = s.cases(ctx, firstHits(keys)); err != nil {
		return found, err
	}
	found.Checkable, err = s.checkable(ctx)
	return found, err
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

// WithoutPayment is the verdict on an order that has no payment.
func WithoutPayment(order rules.Order) Verdict {
	sentence := fmt.Sprintf("The order asks for %s, and no payment for it has arrived.", order.Money)
	if order.Status != rules.OrderOpen {
		sentence = fmt.Sprintf("The shop has the order of %s as %s, and no payment for it has arrived.", order.Money, order.Status)
	}
	return Verdict{
		Finding: NoPayment, Sentence: sentence,
		NextStep: "Ask the customer for the payment id or transaction hash and search for that, or check the payment id with the provider.",
	}
}
