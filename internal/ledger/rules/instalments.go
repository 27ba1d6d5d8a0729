package rules

import (
	"slices"

	"tallyhook/internal/payment"
)

// Instalments pay an order together. Where the order is registered they are held until they add up to it,
// since an app that heard of the first would deliver on a part of the price.

func areInstalments(a, b *Payment) bool {
	return a.Facts.Instalment && b.Facts.Instalment && a.Source == b.Source && a.Facts.Test == b.Facts.Test
}

// instalmentsOf adds up the instalments that pay an order with p, in turn, until they reach its amount.
// It returns nil if p is no instalment in the order's currency. If they reach it before p's turn, p is not among them.
func (b *Book) instalmentsOf(p *Payment, order Order) (counted []*Payment, sum payment.Money) {
	if !p.Facts.Instalment {
		return nil, sum
	}
	all := slices.DeleteFunc(b.paymentsOf(order.ID), func(other *Payment) bool {
		price := other.Worth()
		return !areInstalments(p, other) || !other.Facts.IsPaid() || (other != p && b.isLost(other)) || !price.Amount.Known() || price.Currency != order.Currency
	})
	if !slices.Contains(all, p) {
		return nil, sum
	}
	sum = payment.Money{Amount: b.omittedInstalments(p, order.ID), Currency: order.Currency}
	for _, instalment := range all {
		sum.Amount = sum.Amount.Add(instalment.Worth().Amount)
	}
	if sum.Amount.Cmp(order.Amount) <= 0 {
		return all, sum
	}
	b.needOrder(order.ID)
	slices.SortFunc(all, func(a, b *Payment) int {
		// One that is credited keeps its place when an older one turns up.
		switch credited := a.Standing == Credited; {
		case credited == (b.Standing == Credited):
			return comparePaid(a, b)
		case credited:
			return -1
		}
		return 1
	})
	sum.Amount = payment.Zero()
	for _, instalment := range all {
		if counted, sum.Amount = append(counted, instalment), sum.Amount.Add(instalment.Worth().Amount); sum.Amount.Cmp(order.Amount) >= 0 {
			break
		}
	}
	return counted, sum
}

// isLost reports whether an instalment was reversed, or was refunded or denied by the provider while it was held.
func (b *Book) isLost(p *Payment) bool {
	return p.Standing == Reversed || (p.Standing == Held && (p.State() == payment.Refunded || b.openAgainstProvider(p.Key, NotPaid) != nil))
}

// instalmentObjections holds an instalment against its order. It returns false for a payment that is to be checked by itself.
func (b *Book) instalmentObjections(p *Payment, order Order) (found []Mismatch, checked bool) {
	counted, sum := b.instalmentsOf(p, order)
	switch {
	case p.Facts.Instalment && !p.Worth().Amount.Known():
		found = append(found, p.mismatch(WrongAmount, AgainstOrder, order.side(), p.paidSide(),
			"Order %s asks for %s, and the amount of this instalment is not known. Give the source an API key, and check the payment.", order.ID, order.Money))
	case len(counted) == 0:
		return nil, false
	case !slices.Contains(counted, p):
		found = append(found, p.mismatch(WrongAmount, AgainstOrder, order.side(), p.paidSide(),
			"Order %s asks for %s, which earlier instalments have paid. This one adds %s.", order.ID, order.Money, p.Worth()))
	case !sum.Amount.Equal(order.Amount):
		found = append(found, p.mismatch(WrongAmount, AgainstOrder, order.side(), p.paidSide(),
			"Order %s asks for %s, but with this one its instalments came to %s.", order.ID, order.Money, sum))
	}
	return found, true
}
