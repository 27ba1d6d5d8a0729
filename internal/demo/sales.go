package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

// sale is one customer's purchase.
type sale struct {
	account *account
	order   rules.Order
	// paid is the payment as it stands once it is paid in full.
	paid payment.Report
}

// sell puts a purchase on the agenda, with one of the things that happen to purchases.
func (w *World) sell(at time.Time) {
	s := w.newSale(at, w.pickAccount(), pick(w.random, "9.90", "19.00", "19.00", "24.50", "49.00", "49.00", "79.90", "120.00", "249.00"))
	luck := w.random.Float64() * 100
	if luck < 0.6 {
		s.order.Amount = s.order.Amount.Add(payment.MustAmount("10"))
	}
	if luck < 0.6 || s.account.source == "qvard" || w.chance(50) {
		w.schedule(at, func(ctx context.Context) error { return w.register(ctx, s) })
	}
	paid, crypto, takesCards := s.paid, s.account.crypto, slices.Contains([]string{"cards", "paypal", "paddle"}, s.account.source)
	switch {
	case luck < 0.6:
		w.change(at, s.account, paid)
	case luck < 1 && s.account.source == "cards":
		second := paid
		second.PaymentID = w.paymentID(s.account)
		w.change(at, s.account, paid, second)
	case luck < 8:
		w.change(at, s.account, s.unpaid(payment.Pending), s.unpaid(payment.Expired))
	case luck < 10 && crypto:
		short := s.unpaid(payment.Underpaid)
		short.Received, short.TxHash = share(paid.Due, "0.9"), paid.TxHash
		w.change(at, s.account, short)
	case luck < 12 && crypto:
		paid.Late = true
		w.change(at, s.account, s.unpaid(payment.Expired))
		w.change(at.Add(time.Hour), s.account, paid)
	case luck < 15 && crypto:
		paid.Overpaid = share(paid.Due, "0.04")
		paid.Received = paid.Due.Add(paid.Overpaid)
		w.change(at, s.account, paid)
	case (luck < 13 && takesCards) || (luck < 18 && s.account.source == "crypto"):
		w.change(at, s.account, paid)
		paid.Refunds = payment.Refunds{w.newRefund(s, pick(w.random, "0.5", "1"))}
		w.change(at.Add(time.Duration(6+w.random.IntN(90))*time.Hour), s.account, paid)
	case crypto:
		w.change(at, s.account, s.unpaid(payment.Confirming), paid)
	case luck > 80 && takesCards:
		w.subscribe(at, s)
	default:
		w.change(at, s.account, paid)
	}
}

// subscribe makes a sale the first of a weekly subscription, and renews it once.
func (w *World) subscribe(at time.Time, s sale) {
	subscription, due := "sub_"+w.hex(12), at.Add(7*day).Truncate(time.Second)
	renewal := w.period(s, subscription)
	renewal.PaymentID, renewal.Renewal, renewal.CreatedAt, renewal.PaidAt = w.paymentID(s.account), true, due, due
	w.change(at, s.account, w.period(s, subscription))
	w.change(due, s.account, renewal)
}

// period is a sale's payment as one of a subscription's.
func (w *World) period(s sale, subscription string) payment.Report {
	paid := s.paid
	paid.Details = paid.Details.With(payment.SubscriptionID, subscription).With(payment.InvoiceID, "in_"+w.hex(16))
	paid.Metadata = payment.Metadata{"plan": "weekly box"}
	return paid
}

func (w *World) register(ctx context.Context, s sale) error {
	_, err := w.server.Orders.Put(ctx, shopToken, s.order)
	return err
}

func (w *World) newSale(at time.Time, a *account, amount string) sale {
	w.lastOrder++
	price := payment.Money{Amount: payment.MustAmount(amount), Currency: pick(w.random, a.currencies...)}
	id, buyer := w.paymentID(a), w.pickCustomer()
	paid := payment.Report{
		PaymentID: id, OrderID: fmt.Sprint("ORD-", w.lastOrder), Customer: buyer.id(), Details: buyer.details(),
		State: payment.Paid, Price: price, CreatedAt: at.Add(-4 * time.Minute).Truncate(time.Second), PaidAt: at.Truncate(time.Second),
	}
	if a.crypto {
		paid.Coin, paid.Due = "USDT", price.Amount
		paid.TxHash, paid.Address = w.hex(64), "0x"+w.hex(40)
		if a.source == "crypto" {
			paid.NetworkFee = payment.MustAmount("0.80")
			paid.Due = paid.Due.Add(paid.NetworkFee)
		}
		paid.Received = paid.Due
	}
	order := rules.Order{ID: paid.OrderID, Money: price, Source: a.source, Customer: buyer.email()}
	if a.source == "qvard" {
		order.PaymentID = paid.PaymentID
	}
	return sale{account: a, order: order, paid: paid}
}

// unpaid is the payment before any money has arrived.
func (s sale) unpaid(state payment.State) payment.Report {
	report := s.paid
	report.State, report.Received, report.TxHash, report.PaidAt = state, payment.Amount{}, "", time.Time{}
	return report
}

// part is a fraction of the price.
func (s sale) part(fraction string) payment.Money {
	return payment.Money{Amount: share(s.paid.Price.Amount, fraction), Currency: s.paid.Price.Currency}
}

func (w *World) paymentID(a *account) string {
	switch a.provider {
	case "nowpayments":
		return fmt.Sprint(5_000_000_000 + w.random.Int64N(1_000_000_000))
	case "paypal":
		return strings.ToUpper(w.hex(17))
	}
	return a.idPrefix + w.hex(16)
}

func (w *World) hex(digits int) string {
	text := make([]byte, digits)
	for i := range text {
		text[i] = "0123456789abcdef"[w.random.IntN(16)]
	}
	return string(text)
}

func share(amount payment.Amount, part string) payment.Amount {
	return payment.AmountOf(amount.Decimal().Mul(decimal.RequireFromString(part)).Round(2))
}
