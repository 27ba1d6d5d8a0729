package support

import (
	"cmp"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

// Figures are the sums that a customer asks about. One that nobody told us is unknown.
type Figures struct {
	// Expected is the order's amount if ByOrder is set, and otherwise the provider's price.
	Expected payment.Money
	ByOrder  bool
	// Due is what the payer had to send in the coin, network fee included.
	Due      payment.Money
	Received payment.Money
	// Difference is negative when too little was paid.
	Difference              payment.Money
	NetworkFee, ProviderFee payment.Money
}

// Figures works the sums out. It never subtracts one currency from another.
func (c Case) Figures() Figures {
	if c.Payment == nil {
		return Figures{}
	}
	facts := c.Payment.Facts
	coins := func(amount payment.Amount) payment.Money {
		return payment.Money{Amount: amount, Currency: cmp.Or(facts.Coin, facts.Price.Currency)}
	}
	figures := Figures{
		Expected: facts.Price, Due: coins(facts.Due), Received: coins(facts.Received),
		NetworkFee: coins(facts.NetworkFee), ProviderFee: facts.ProviderFee,
	}
	if figures.ByOrder = c.Order != nil && !c.hasOwnPrice(); figures.ByOrder {
		figures.Expected = c.Order.Money
	}
	// A card or a transfer has no coin, and is paid at its price.
	if facts.IsPaid() && !facts.Manual && facts.Coin == "" && !facts.Received.Known() {
		figures.Received = facts.Price
	}
	if c.Payment.Kind() == payment.Deposit && c.Order == nil {
		figures.Expected = payment.Money{}
		return figures
	}
	fromOrder := minus(facts.Price, figures.Expected)
	switch {
	case facts.IsPaid() && facts.Meets(figures.Expected):
		figures.Difference = minus(facts.Price, facts.Price)
	case facts.IsPaid() && fromOrder.Amount.Sign() != 0:
		figures.Difference = fromOrder
	case facts.IsPaid() && facts.Price.Amount.Known() && !fromOrder.Amount.Known():
		// The order is in another currency than the price.
		figures.Difference = minus(figures.Received, plusFee(figures.Expected, figures.NetworkFee))
	case facts.Due.Known():
		figures.Difference = minus(figures.Received, figures.Due)
	case facts.Overpaid.Sign() > 0:
		figures.Difference = coins(facts.Overpaid)
	default:
		figures.Difference = minus(figures.Received, plusFee(figures.Expected, figures.NetworkFee))
	}
	return figures
}

// hasOwnPrice reports whether the payment need not be for its order's amount, as an instalment, a trial and a renewal need not.
func (c Case) hasOwnPrice() bool {
	facts := c.Payment.Facts
	heldAgainstOrder := c.mismatch(func(m *rules.Mismatch) bool {
		return m.Against == rules.AgainstOrder && m.State != rules.Cleared && (m.Kind == rules.WrongAmount || m.Kind == rules.WrongCurrency)
	}) != nil
	subscribed := facts.Renewal || facts.Details.Best(payment.SubscriptionID) != ""
	return facts.Instalment || (subscribed && !heldAgainstOrder && !facts.Price.Equal(c.Order.Money) && !facts.Meets(c.Order.Money))
}

func minus(a, b payment.Money) payment.Money {
	if !a.Amount.Known() || !b.Amount.Known() || a.Currency != b.Currency {
		return payment.Money{}
	}
	return payment.Money{Amount: a.Amount.Sub(b.Amount), Currency: a.Currency}
}

func plusFee(price, fee payment.Money) payment.Money {
	if price.Amount.Known() && price.Currency == fee.Currency {
		price.Amount = price.Amount.Add(fee.Amount)
	}
	return price
}
