// Package btcpay is the adapter for BTCPay Server. Its webhooks carry no
// amount, which comes from the Greenfield API.
package btcpay

import (
	"cmp"
	"crypto/sha256"
	"net/http"
	"strings"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
	"tallyhook/internal/provider/signature"
)

// Definition describes BTCPay Server.
func Definition() provider.Definition {
	return provider.Definition{
		Name: "btcpay", Title: "BTCPay Server", Settings: settings(), New: newAdapter, Simulation: simulation(),
		BalanceNote: "BTCPay Server holds no balance: payments go straight to your own wallet, so there are no provider fees or payouts. " +
			"Check the wallet's own history for network fees and spending.",
	}
}

func settings() []provider.Setting {
	return []provider.Setting{{
		Name: "store_id", Label: "Store id", Group: "API",
		Help: "From the store's general settings. If blank, every store that the API key can see is used.",
	}}
}

type adapter struct {
	signature.Scheme
	api     *remote.Client
	storeID string
	// knownStore is listed when storeID is blank and the key may not list stores.
	knownStore string
}

func newAdapter(config provider.Config) (provider.Adapter, error) {
	values, err := config.ReadSettings(settings())
	if err != nil {
		return nil, err
	}
	api, err := remote.New(config, "", http.Header{"Authorization": {"token " + strings.TrimSpace(config.APIKey)}})
	if err != nil {
		return nil, err
	}
	scheme := signature.OfBody("BTCPay-Sig", sha256.New)
	scheme.Prefix = "sha256="
	return &adapter{Scheme: scheme, api: api.Under("/api/v1"), storeID: values["store_id"]}, nil
}

const (
	lateType   = "InvoicePaidAfterExpiration"
	refundType = "InvoiceRefund"
	lateReview = "It was paid after it expired, so BTCPay has not settled it: the rate may be out of date and the coins unconfirmed."
)

var eventStates = map[string]payment.State{
	"InvoiceCreated":            payment.Pending,
	"InvoiceReceivedPayment":    payment.Confirming,
	"InvoicePaymentSettled":     payment.Confirming,
	"InvoiceProcessing":         payment.Confirming,
	"InvoiceSettled":            payment.Paid,
	"InvoiceExpired":            payment.Expired,
	"InvoiceExpiredPaidPartial": payment.Underpaid,
	"InvoiceInvalid":            payment.Failed,
	lateType:                    payment.Paid,
}

func (a *adapter) Parse(request provider.Request) (provider.Event, error) {
	body := payload.ReadObject(request.Body)
	// Old versions misspelt the field.
	key := cmp.Or(body.ID("originalDeliveryId"), body.ID("orignalDeliveryId"), body.ID("deliveryId"))
	event := provider.Event{Key: key, Type: body.ID("type")}
	switch {
	case body.Is("isTest", true) || strings.HasPrefix(key, "__test__"):
		event.Ignored = payload.TestEvent
	case eventStates[event.Type] == "" && event.Type != refundType:
		event.Ignored = payload.UnusedType
	default:
		event.Report, event.Incomplete = readEvent(body, event.Type), true
	}
	return body.Finish(event, request.Body)
}

func readEvent(body payload.Value, eventType string) payment.Report {
	report := payment.Report{
		PaymentID: body.ID("invoiceId"), OrderID: body.ID("metadata.orderId"), Customer: body.Text("metadata.buyerEmail"),
		Store: body.ID("storeId"), State: eventStates[eventType], Status: strings.TrimPrefix(eventType, "Invoice"),
		Address: body.Text("payment.destination"), Manual: body.Is("manuallyMarked", true), Late: body.Is("afterExpiration", true),
		Details: readBuyer(body), Instalment: isInstalment(body),
	}
	switch {
	case eventType == lateType:
		report.Late, report.Review = true, lateReview
	case eventType == refundType:
		// The event names the pull payment through which the payer claims a refund, but gives no amount and no word that it was claimed.
		report.Refunds = payment.Refunds{{ID: cmp.Or(body.ID("pullPaymentId"), "refund"), Status: payment.RefundPending}}
	case report.State == payment.Expired && body.Is("partiallyPaid", true):
		report.State, report.Status = payment.Underpaid, statusWith(report.Status, "PaidPartial")
	case report.Manual:
		report.Status = statusWith(report.Status, "Marked")
	case body.Is("overPaid", true):
		report.Status = statusWith(report.Status, "PaidOver")
	}
	// Coins go on confirming after an invoice has expired, which does not bring it back to life.
	if eventType != "InvoicePaymentSettled" {
		report.At = body.Time("timestamp")
	}
	if report.State == payment.Paid {
		report.PaidAt = body.Time("timestamp")
	}
	return report
}

// readBuyer reads the metadata of an invoice, which its events repeat.
func readBuyer(object payload.Value) payment.Details {
	return payment.Details{}.With(payment.Email, object.Text("metadata.buyerEmail")).With(payment.Name, object.Text("metadata.buyerName"))
}

// isInstalment reports whether an invoice pays towards a payment request, which may take any number of them.
// Older versions name the request only in the order id.
func isInstalment(object payload.Value) bool {
	return object.Text("metadata.paymentRequestId") != "" || strings.HasPrefix(object.Text("metadata.orderId"), "PAY_REQUEST_")
}

func statusWith(status, additional string) string {
	if status == "" || additional == "" || additional == "None" {
		return status
	}
	return status + " (" + additional + ")"
}
