// Package mercanpay is the adapter for MercanPay.
package mercanpay

import (
	"cmp"
	"fmt"
	"strings"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
	"tallyhook/internal/provider/signature"
)

const defaultBaseURL = "https://mercanpay.com/v1"

// Definition describes MercanPay.
func Definition() provider.Definition {
	return provider.Definition{
		Name: "mercanpay", Title: "MercanPay", DefaultAPIBaseURL: defaultBaseURL, TestKeyPrefix: testKeyPrefix,
		New: newAdapter, Simulation: simulation(),
		BalanceNote: "MercanPay's guide describes no way to read fees, withdrawals or the balance, and gives its fee only as \"from 0.4%\". " +
			"Take them from its panel, or upload a statement that includes them.",
	}
}

type adapter struct {
	signature.Scheme
	api *remote.Client
	// test is set by a test key, since nothing in an invoice tells its mode.
	test bool
}

func newAdapter(config provider.Config) (provider.Adapter, error) {
	if _, err := config.ReadSettings(nil); err != nil {
		return nil, err
	}
	api, err := remote.New(config, defaultBaseURL, remote.Bearer(config.APIKey))
	if err != nil {
		return nil, err
	}
	return &adapter{Scheme: signature.Timestamped("X-MercanPay-Signature"), api: api, test: strings.HasPrefix(strings.TrimSpace(config.APIKey), testKeyPrefix)}, nil
}

const (
	pingType      = "test.ping"
	testKeyPrefix = "mp_test_"
)

// states is keyed by invoice status. An event's type is "invoice." and a status.
var states = map[string]payment.State{
	"pending":   payment.Pending,
	"partial":   payment.Underpaid,
	"paid":      payment.Paid,
	"overpaid":  payment.Paid,
	"expired":   payment.Expired,
	"cancelled": payment.Cancelled,
}

func (a *adapter) Parse(request provider.Request) (provider.Event, error) {
	body := payload.ReadObject(request.Body)
	event := provider.Event{Key: body.ID("id"), Type: body.ID("type")}
	switch status, isInvoice := strings.CutPrefix(event.Type, "invoice."); {
	case event.Type == pingType:
		event.Ignored = payload.TestEvent
	case isInvoice && states[status] != "":
		event.Report = a.readInvoice(body.At("data.invoice"), status)
	default:
		event.Ignored = payload.UnusedType
	}
	return body.Finish(event, request.Body)
}

// readInvoice takes the state from status, which in a webhook is the event's own.
func (a *adapter) readInvoice(invoice payload.Value, status string) payment.Report {
	report := payment.Report{
		PaymentID: invoice.ID("id"),
		OrderID:   invoice.ID("order_id"),
		Address:   invoice.Text("address"),
		TxHash:    invoice.Text("tx_hash"),
		Test:      a.test,
		State:     states[status],
		Status:    cmp.Or(invoice.Text("status"), status),
		Coin:      invoice.Currency("token"),
		Due:       invoice.Amount("amount"),
		Received:  invoice.SideAmount("paid_amount"),
		CreatedAt: invoice.Time("created_at"),
		PaidAt:    invoice.Time("paid_at"),
	}
	report.Price = price(invoice, report, status)
	if report.State != payment.Paid || !report.Due.Known() || !report.Received.Known() {
		return report
	}
	if excess := report.Received.Sub(report.Due); excess.Sign() > 0 {
		report.Overpaid = excess
	} else if excess.Sign() < 0 {
		report.Short = true
		report.Review = fmt.Sprintf("MercanPay calls it paid, but only %s of %s arrived.", report.Received, payment.Money{Amount: report.Due, Currency: report.Coin})
	}
	return report
}

func price(invoice payload.Value, report payment.Report, status string) payment.Money {
	if dollars := invoice.Amount("price_usd"); dollars.Known() {
		return payment.Money{Amount: dollars, Currency: "USD"}
	}
	if report.Due.Known() && report.Coin != "" {
		return payment.Money{Amount: report.Due, Currency: report.Coin}
	}
	// What arrived is the price only when it is neither short nor over.
	if status == "paid" && report.Status != "overpaid" {
		return payment.Money{Amount: report.Due.Or(invoice.Amount("paid_amount")), Currency: report.Coin}
	}
	return payment.Money{Amount: report.Due}
}
