package cryptomerchant

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
)

const maxFeePlaces = 4

func readFeeRate(percent string) (decimal.Decimal, error) {
	rate, err := payment.ParseAmount(percent)
	if err != nil || rate.Sign() < 0 || rate.Cmp(payment.MustAmount("100")) >= 0 || rate.Decimal().Exponent() < -maxFeePlaces {
		return decimal.Decimal{}, provider.RefuseSetting("fee_percent", "must be a number from 0 to under 100 with at most %d decimals, such as 1 or 0.8.", maxFeePlaces)
	}
	return rate.Decimal().Shift(-2), nil
}

// MovementOf is in the coin paid, since that is what the balance holds. A deposit states its fee, and an invoice does not.
func (a *adapter) MovementOf(report payment.Report) (payment.Movement, bool) {
	m := payment.Movement{
		ID: report.PaymentID, Kind: payment.MovementPayment, Type: "deposit", OccurredAt: cmp.Or(report.PaidAt, report.CreatedAt),
		Gross: report.Received, Fee: report.ProviderFee.Amount, Currency: report.Coin, PaymentID: report.PaymentID,
	}
	if report.Kind != payment.Deposit {
		m.Type, m.Gross, m.Charged = "invoice", merchantsShare(report), report.Price
	}
	if m.Currency == "" || !m.Gross.Known() || m.Gross.Sign() < 0 || m.OccurredAt.IsZero() {
		return payment.Movement{}, false
	}
	if !m.Fee.Known() {
		m.Fee, m.Estimated = a.feeOn(m.Gross), true
	}
	return m, true
}

// merchantsShare is what was paid for an invoice without the network's fee, and without any excess, which stays the customer's.
func merchantsShare(report payment.Report) payment.Amount {
	// The provider does not say which coin pay_amount is in once another was paid.
	due := report.Due
	if report.RequestedCoin != "" && report.RequestedCoin != report.Coin {
		due = payment.Amount{}
	}
	switch received := report.Received; {
	case received.Known() && (report.Overpaid.Known() || !due.Known()):
		return received.Sub(report.Overpaid).Sub(report.NetworkFee)
	case due.Known():
		return due.Min(received.Or(due)).Sub(report.NetworkFee)
	case report.Price.Currency == report.Coin:
		return report.Price.Amount
	}
	return payment.Amount{}
}

// feeOn is exact, because the provider does not say how it rounds. It has no more places than it needs, and no fewer than the gross.
func (a *adapter) feeOn(gross payment.Amount) payment.Amount {
	fee, places := gross.Decimal().Mul(a.feeRate), max(0, -gross.Decimal().Exponent())
	for !fee.Round(places).Equal(fee) {
		places++
	}
	return payment.AmountOf(fee.Round(places))
}

func (a *adapter) FetchBalance(ctx context.Context, _ time.Time) (provider.Balance, error) {
	const notKnown = "Crypto Merchant's own balance is not known, because %v. Take it from its portal."
	reply, err := a.api.Get(ctx, "/balances", nil)
	if remote.IsRefused(err) {
		err = &provider.UnavailableError{Note: fmt.Sprintf(notKnown, "GET /balances was refused")}
	}
	if err != nil {
		return provider.Balance{}, err
	}
	held := readHoldings(reply)
	if err := remote.Unreadable(reply); err != nil {
		return provider.Balance{}, &provider.UnavailableError{Note: fmt.Sprintf(notKnown, err)}
	}
	balance := provider.Balance{Current: true}
	for _, coin := range slices.Sorted(maps.Keys(held)) {
		balance.Held = append(balance.Held, payment.Money{Amount: held[coin], Currency: coin})
	}
	return balance, nil
}

// readHoldings reads a reply whose shape is not published: a list of holdings or an object keyed by coin, perhaps under data
// or balances. It fails the reply at anything else, rather than state a wrong balance. The gas balance is no holding.
func readHoldings(reply payload.Value) map[string]payment.Amount {
	for _, wrapper := range []string{"data", "balances"} {
		if inner := reply.At(wrapper); inner.JSON().Exists() {
			reply = inner
		}
	}
	held := map[string]payment.Amount{}
	add := func(coin string, amount payment.Amount) {
		if coin == "" || !amount.Known() {
			reply.Fail("A holding has no coin or no amount.")
		}
		held[coin] = held[coin].Add(amount)
	}
	holdings, isList := reply.Items()
	for _, holding := range holdings {
		add(cmp.Or(holding.Currency("coin"), holding.Currency("currency")), amountHeld(holding))
	}
	if !isList && !reply.IsObject() {
		reply.Fail("It does not hold a list of coins.")
	}
	for name, holding := range reply.Fields() {
		switch coin := reply.Beside("coin", name).Currency("coin"); {
		case strings.HasPrefix(coin, "GAS"):
		case holding.IsObject():
			add(coin, amountHeld(holding))
		default:
			add(coin, holding.Amount("@this"))
		}
	}
	return held
}

func amountHeld(holding payload.Value) payment.Amount {
	return holding.Amount("balance").Or(holding.Amount("amount")).Or(holding.Amount("available").Add(holding.Amount("pending")))
}
