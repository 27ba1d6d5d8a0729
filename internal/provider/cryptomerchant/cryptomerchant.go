// Package cryptomerchant is the adapter for Crypto Merchant: invoices, and
// deposits to a customer's standing wallet.
package cryptomerchant

import (
	"cmp"
	"strings"

	"github.com/shopspring/decimal"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
	"tallyhook/internal/provider/signature"
)

const defaultBaseURL = "https://cryptomerchant.online/api/v1"

// Definition describes Crypto Merchant.
func Definition() provider.Definition {
	return provider.Definition{
		Name: "cryptomerchant", Title: "Crypto Merchant", DefaultAPIBaseURL: defaultBaseURL,
		Settings: settings(), New: newAdapter, Simulation: simulation(), FetchesRefunds: true, ListsFromNewest: true,
		RefundHint: "Check the source's setting refund_unit: the provider may give refunds in the coin paid, not in the price's currency.",
		BalanceNote: "Crypto Merchant does not list withdrawals, gas fees or the coin amounts of refunds. An invoice's fee is estimated from its published rate. " +
			"Take the rest from its portal.",
	}
}

func settings() []provider.Setting {
	return []provider.Setting{
		{Name: "deposit_amount", Label: "Amount to credit for a deposit", Group: "Amounts", Default: "amount", Choices: []string{"amount", "net_amount"},
			Help: "With amount, you pay the provider's fee. With net_amount, your customer does."},
		{Name: "refund_unit", Label: "Unit of refunded_amount", Group: "Amounts", Default: "price", Choices: []string{"price", "coin"},
			Help: "Whether refunds are given in the price's currency or in the coin paid. The provider does not say; compare one refund with its portal."},
		{Name: "fee_percent", Label: "Fee on an invoice, in percent", Group: "Amounts", Default: "1",
			Help: "The provider publishes 1% and states no fee on an invoice. Change it if you have agreed another rate."},
	}
}

type adapter struct {
	signature.Scheme
	api *remote.Client
	// depositField names the amount that a deposit credits.
	depositField  string
	refundsInCoin bool
	// feeRate is a fraction, such as 0.01.
	feeRate decimal.Decimal
}

func newAdapter(config provider.Config) (provider.Adapter, error) {
	values, err := config.ReadSettings(settings())
	if err != nil {
		return nil, err
	}
	feeRate, err := readFeeRate(values["fee_percent"])
	if err != nil {
		return nil, err
	}
	api, err := remote.New(config, defaultBaseURL, remote.Bearer(config.APIKey))
	if err != nil {
		return nil, err
	}
	return &adapter{
		Scheme: signature.Timestamped("CM-Signature"), api: api,
		depositField: values["deposit_amount"], refundsInCoin: values["refund_unit"] == "coin", feeRate: feeRate,
	}, nil
}

var invoiceStates = map[string]payment.State{
	"pending":    payment.Pending,
	"confirming": payment.Confirming,
	"paid":       payment.Paid,
	"underpaid":  payment.Underpaid,
	"expired":    payment.Expired,
	"cancelled":  payment.Cancelled,
}

var depositStates = map[string]payment.State{"confirmed": payment.Paid, "dropped": payment.Failed}

func (a *adapter) Parse(request provider.Request) (provider.Event, error) {
	body := payload.ReadObject(request.Body)
	event := provider.Event{Key: body.ID("id"), Type: body.ID("type")}
	switch subject, change, _ := strings.Cut(event.Type, "."); {
	case event.Type == "invoice.refunded":
		event.Report = a.readInvoice(body.At("data"))
	case subject == "invoice" && invoiceStates[change] != "":
		event.Report = a.readInvoice(body.At("data"))
		event.Report.State = invoiceStates[change]
	case subject == "deposit" && depositStates[change] != "":
		event.Report = a.readDeposit(body.At("data"))
		event.Report.State = depositStates[change]
	default:
		event.Ignored = payload.UnusedType
	}
	return body.Finish(event, request.Body)
}

func (a *adapter) readInvoice(invoice payload.Value) payment.Report {
	report := readShared(invoice)
	report.State, report.FullyRefunded = invoiceStates[report.Status], report.Status == "refunded"
	report.OrderID = invoice.ID("order_id")
	report.Price = payment.Money{Amount: invoice.Amount("amount"), Currency: invoice.Currency("currency")}
	if !report.Price.Amount.Known() || report.Price.Currency == "" {
		if dollars := invoice.Amount("amount_usd"); dollars.Known() {
			report.Price = payment.Money{Amount: dollars, Currency: "USD"}
		}
	}
	report.RequestedCoin = invoice.Currency("requested_coin")
	report.Due = invoice.SideAmount("pay_amount")
	report.Received = invoice.SideAmount("received_amount")
	report.NetworkFee = invoice.SideAmount("network_fee_amount")
	report.Overpaid = invoice.SideAmount("overpaid_amount")
	report.RefundedTotal = invoice.Amount("refunded_amount")
	if a.refundsInCoin {
		report.RefundedTotal = inPriceCurrency(report.RefundedTotal, report)
	}
	report.PaidAt = invoice.Time("paid_at")
	return report
}

// inPriceCurrency converts coins at the invoice's own rate. Returning the network fee or an
// overpayment too refunds no more than the price. More than arrived does not fit, and is left to show.
func inPriceCurrency(coins payment.Amount, report payment.Report) payment.Amount {
	if coins.Sign() == 0 || report.Coin == report.Price.Currency {
		return coins
	}
	price, priceInCoins := report.Price.Amount, report.Due.Sub(report.NetworkFee)
	switch {
	case !price.Known() || priceInCoins.Sign() <= 0:
		return payment.Amount{}
	case coins.Cmp(priceInCoins) >= 0 && coins.Cmp(report.Due.Max(report.Received)) <= 0:
		return price
	}
	places := max(2, -price.Decimal().Exponent())
	return payment.AmountOf(coins.Decimal().Mul(price.Decimal()).DivRound(priceInCoins.Decimal(), places))
}

func (a *adapter) readDeposit(deposit payload.Value) payment.Report {
	report := readShared(deposit)
	report.Kind, report.State = payment.Deposit, depositStates[report.Status]
	report.Coin = cmp.Or(report.Coin, deposit.Currency("currency"))
	report.Price = payment.Money{Amount: deposit.Amount(a.depositField), Currency: report.Coin}
	report.Received = deposit.SideAmount("amount")
	if net := deposit.SideAmount("net_amount"); net.Known() && report.Received.Known() && report.Received.Cmp(net) >= 0 {
		report.ProviderFee = payment.Money{Amount: report.Received.Sub(net), Currency: report.Coin}
	}
	report.PaidAt = deposit.Time("confirmed_at")
	return report
}

func readShared(object payload.Value) payment.Report {
	return payment.Report{
		PaymentID: object.ID("id"),
		Status:    object.Text("status"),
		Customer:  cmp.Or(object.Text("customer_id"), object.Text("customer")),
		TxHash:    object.Text("tx_hash"),
		Address:   object.Text("address"),
		Coin:      object.Currency("coin"),
		CreatedAt: object.Time("created_at"),
	}
}
