package rules

import (
	"cmp"
	"slices"
	"strings"

	"tallyhook/internal/payment"
)

// checkAgainstOrder raises what stands between a paid payment and its order,
// clears what no longer does, and reports whether anything still lacks approval.
func (b *Book) checkAgainstOrder(p *Payment) (blocked bool) {
	var found []Mismatch
	if p.Standing != Reversed {
		found = b.objections(p)
	}
	for _, kind := range []MismatchKind{WrongAmount, WrongCurrency, PaidTwice, NeedsReview} {
		index := slices.IndexFunc(found, func(m Mismatch) bool { return m.Kind == kind })
		if index < 0 {
			b.clear(p.subject(AgainstOrder), kind)
		} else if b.raise(found[index]).State != Approved {
			blocked = true
		}
	}
	return b.checkLinks(p) || blocked
}

func (b *Book) objections(p *Payment) []Mismatch {
	order, registered := b.orderOf(p)
	if p.IsHistory() && !registered {
		// The shop dealt with it at the time, and nothing here says otherwise.
		return nil
	}
	paid := p.paidSide()
	var found []Mismatch
	renews := b.renews(p)
	if registered && !renews && !p.isTrial() {
		found = b.priceObjections(p, order)
	}
	orderID := cmp.Or(order.ID, p.Facts.OrderID)
	first, twice := "", false
	if !renews {
		first, twice = b.firstPayment(p)
	}
	if twice {
		found = append(found, p.mismatch(PaidTwice, AgainstOrder, Side{State: "paid by " + first, OrderID: orderID, Price: order.Money}, paid,
			"Order %s is already paid by payment %s.%s", orderID, first, strings.TrimRight(" "+p.review(), " ")))
	} else if p.review() != "" {
		found = append(found, p.mismatch(NeedsReview, AgainstOrder, order.side(), paid, "%s", p.review()))
	}
	for i := range found {
		found[i].OrderID = orderID
	}
	return found
}

func (b *Book) priceObjections(p *Payment, order Order) []Mismatch {
	if found, checked := b.instalmentObjections(p, order); checked {
		return found
	}
	kind, paid := difference(p, order), p.paidSide()
	if kind == "" {
		return nil
	}
	if p.isQuotedIn(order.Currency) {
		paid.Price = p.Facts.Quoted
	}
	return []Mismatch{p.mismatch(kind, AgainstOrder, order.side(), paid, "Order %s asks for %s, but the payment is for %s.", order.ID, order.Money, paid.Price)}
}

// isQuotedIn reports whether the merchant set the price in a currency, and the payer was charged in another.
func (p *Payment) isQuotedIn(currency string) bool {
	return p.Facts.Quoted.Amount.Known() && p.Facts.Quoted.Currency == currency && p.Worth().Currency != currency
}

// paidSide is the payment as it is set beside its order.
func (p *Payment) paidSide() Side {
	return Side{State: string(payment.Paid), OrderID: p.Facts.OrderID, Price: offered(p)}
}

// difference says how a payment differs from its order, if it does. Price is
// compared with price: network fee and overpayment are no difference.
func difference(p *Payment, order Order) MismatchKind {
	price, coins := p.Worth(), inCoins(p)
	if p.isQuotedIn(order.Currency) {
		price = p.Facts.Quoted
	}
	switch {
	case price.Amount.Known() && cmp.Or(price.Currency, order.Currency) == order.Currency:
		if !price.Amount.Equal(order.Amount) && !p.Facts.Meets(order.Money) {
			return WrongAmount
		}
	case coins.Amount.Known() && coins.Currency == order.Currency:
		// The order is in the coin, and the price is missing or in another currency.
		if coins.Amount.Cmp(order.Amount) < 0 {
			return WrongAmount
		}
	case cmp.Or(price.Currency, coins.Currency, order.Currency) != order.Currency:
		return WrongCurrency
	}
	return ""
}

// inCoins is what arrived for the merchant.
func inCoins(p *Payment) payment.Money {
	if !p.Facts.Received.Known() {
		return payment.Money{Currency: p.Facts.Coin}
	}
	return payment.Money{Amount: p.Facts.Received.Sub(p.Facts.NetworkFee).Sub(p.Facts.Overpaid), Currency: p.Facts.Coin}
}

// offered is the price, or failing that the coins that arrived.
func offered(p *Payment) payment.Money {
	if price := p.Worth(); price.Amount.Known() || !p.Facts.Received.Known() {
		return price
	}
	return inCoins(p)
}

// firstPayment names the payment that paid p's order before p did. An order that
// is not registered counts only within one source, since two accounts may serve
// two shops that number their orders alike.
func (b *Book) firstPayment(p *Payment) (string, bool) {
	order, registered := b.orderOf(p)
	if p.Kind() == payment.Deposit && !registered {
		return "", false
	}
	var first *Payment
	rivals := b.paymentsOf(order.ID)
	for _, other := range b.byOrder[p.Facts.OrderID] {
		if order.ID != p.Facts.OrderID && other.Source == p.Source {
			rivals = append(rivals, other)
		}
	}
	sharesOrder := false
	var counted []*Payment
	for _, other := range rivals {
		// A test payment pays nothing, so it is no second payment either, whichever of the two came first.
		if arePeriods(p, other) || areInstalments(p, other) || (p.Facts.Test && !other.Facts.Test) {
			sharesOrder = sharesOrder || other.PaymentID == order.PaymentID
			continue
		}
		if other == p || other.Standing != Credited || b.areSame(p, other) || isLaterRenewal(other, p) || paysNothingBeside(other, p) {
			continue
		}
		counted = append(counted, other)
		if (p.Standing != Credited || creditedBefore(other, p)) && (first == nil || creditedBefore(other, first)) {
			first = other
		}
	}
	b.needRivals(p, order.ID, true, counted)
	if order.ID != p.Facts.OrderID {
		b.needRivals(p, p.Facts.OrderID, false, counted)
	}
	if first != nil {
		return first.PaymentID, true
	}
	// A provider that names payments after their orders has a second id for each, which the order holds.
	paidElsewhere := order.Status.IsPaid() && order.PaymentID != "" && order.PaymentID != p.PaymentID && p.PaymentID != order.ID && !sharesOrder
	return order.PaymentID, paidElsewhere && p.Standing != Credited && !slices.Contains(Aliases(p.Facts.Report), order.PaymentID)
}

// paysNothingBeside reports whether a is test money, a trial or a free checkout, and b is not.
func paysNothingBeside(a, b *Payment) bool {
	return (a.Facts.Test && !b.Facts.Test) || (a.isFree() && !b.isFree())
}

func creditedBefore(a, b *Payment) bool {
	if a.Source == b.Source && a.HoldsOrder != b.HoldsOrder {
		return a.HoldsOrder
	}
	return cmp.Or(a.CreditedAt.Compare(b.CreditedAt), cmp.Compare(a.Source, b.Source), cmp.Compare(a.PaymentID, b.PaymentID)) < 0
}
