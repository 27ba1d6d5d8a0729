// Package nowpayments is the adapter for NOWPayments, which signs a
// re-serialised form of the body and sends no event id.
package nowpayments

import (
	"cmp"
	"crypto/sha512"
	"fmt"
	"net/http"
	"strings"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
	"tallyhook/internal/provider/signature"
)

const defaultBaseURL = "https://api.nowpayments.io/v1"

const (
	wrongAssetStatus = "wrong_asset_confirmed"
	otherKeyHint     = "NOWPayments shows a payment only to the API key that created it, so the source's key must be the one that made the payment."
)

// Definition describes NOWPayments.
func Definition() provider.Definition {
	return provider.Definition{
		Name: "nowpayments", Title: "NOWPayments", DefaultAPIBaseURL: defaultBaseURL,
		Settings: settings(), New: newAdapter, Simulation: simulation(), FetchesRefunds: true, NotFoundHint: otherKeyHint,
		BalanceNote: "Fees, withdrawals and the balance are not read from NOWPayments. " +
			"Take them from its dashboard, or upload a statement that includes them.",
	}
}

func settings() []provider.Setting {
	return []provider.Setting{
		{Name: "email", Label: "Dashboard e-mail address", Group: "Listing payments",
			Help: "NOWPayments lists payments only after a sign-in. Without it, runs check known payments one by one."},
		{Name: "password", Label: "Dashboard password", Group: "Listing payments", Secret: true},
	}
}

type adapter struct {
	signature.Scheme
	api     *remote.Client
	account signIn
}

func newAdapter(config provider.Config) (provider.Adapter, error) {
	values, err := config.ReadSettings(settings())
	if err != nil {
		return nil, err
	}
	account := signIn{Email: values["email"], Password: values["password"]}
	if account.Email != "" && account.Password == "" {
		return nil, provider.RefuseSetting("email", "needs the setting password too.")
	}
	api, err := remote.New(config, defaultBaseURL, http.Header{"X-Api-Key": {strings.TrimSpace(config.APIKey)}})
	if err != nil {
		return nil, err
	}
	scheme := signature.OfBody("x-nowpayments-sig", sha512.New)
	scheme.Key = signature.TrimmedTextKey
	return &adapter{Scheme: scheme, api: api.Under("/v1").Hiding(account.Password), account: account}, nil
}

var states = map[string]payment.State{
	"waiting":        payment.Pending,
	"confirming":     payment.Confirming,
	"confirmed":      payment.Confirming,
	"sending":        payment.Confirming,
	"partially_paid": payment.Underpaid,
	wrongAssetStatus: payment.Underpaid,
	"finished":       payment.Paid,
	"failed":         payment.Failed,
	"expired":        payment.Expired,
	"cancelled":      payment.Cancelled,
	"canceled":       payment.Cancelled,
}

// readFields are the fields that Parse reads for the books.
var readFields = []string{
	"payment_id", "parent_payment_id", "payment_status", "order_id", "price_amount", "price_currency", "pay_amount",
	"actually_paid", "pay_currency", "pay_address", "payin_hash", "created_at", "updated_at", "status",
}

// Parse reads the form that was signed, so that a repeated key or another
// spelling of a number cannot change the meaning.
func (a *adapter) Parse(request provider.Request) (provider.Event, error) {
	body, signed := payload.ReadObject(request.Body), request.Body
	if body.Err() == nil {
		signed = canonical(body.JSON(), recipe{})
		body = payload.ReadObject(signed)
	}
	event := provider.Event{Type: body.ID("payment_status")}
	switch {
	case event.Type == "" && body.Text("status") != "" && body.Text("payment_id") == "":
		event.Type, event.Ignored = "withdrawal", payload.UnusedType
	case states[event.Type] == "" && event.Type != "refunded":
		event.Ignored = payload.UnusedType
	default:
		// The amount tells a top-up of a partial payment from a repeat.
		event.Report = readPayment(body)
		event.Key = payload.Key(event.Report.PaymentID, event.Type, body.SideAmount("actually_paid").Decimal().String())
	}
	return body.Finish(event, signed)
}

func readPayment(object payload.Value) payment.Report {
	status := object.ID("payment_status")
	report := payment.Report{
		PaymentID: object.ID("payment_id"), OrderID: object.ID("order_id"),
		State: states[status], Status: status, FullyRefunded: status == "refunded",
		Price: payment.Money{Amount: object.Amount("price_amount"), Currency: object.Currency("price_currency")},
		Coin:  object.Currency("pay_currency"), Due: object.SideAmount("pay_amount"), Received: object.SideAmount("actually_paid"),
		Address: object.Text("pay_address"), TxHash: object.Text("payin_hash"), CreatedAt: object.Time("created_at"),
		Details: payment.Details{}.With(payment.InvoiceID, object.Text("invoice_id")).With(payment.ChargeID, object.Text("purchase_id")),
	}
	bothKnown := report.State == payment.Paid && report.Due.Known() && report.Received.Sign() > 0
	switch parent := cmp.Or(object.ID("parent_payment_id"), "0"); {
	case status == wrongAssetStatus:
		// What arrived is in a coin that the body may not name, so it says nothing of what is due.
		report.Received, report.Instalment = payment.Amount{}, parent != "0"
		report.Review = "The payer sent another coin, or used another network, than the payment asked for. Check in NOWPayments what arrived."
	case parent != "0":
		report.Instalment = true
		report.Review = fmt.Sprintf("It is a further deposit to payment %s, so its price may not be what arrived.", parent)
	case bothKnown && report.Received.Cmp(report.Due) < 0:
		report.Short = true
		report.Review = fmt.Sprintf("It is marked finished, but only %s of %s %s arrived.", report.Received, report.Due, report.Coin)
	case bothKnown && report.Received.Cmp(report.Due) > 0:
		report.Overpaid = report.Received.Sub(report.Due)
	}
	if report.At = object.Time("updated_at"); report.State == payment.Paid {
		report.PaidAt = report.At
	}
	return report
}
