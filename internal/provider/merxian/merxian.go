// Package merxian is the adapter for Merxian. The payment is Merxian's
// transaction. Its signature scheme, amount unit and most field names are not
// public, so they are settings.
package merxian

import (
	"cmp"
	"slices"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/signature"
)

// Definition describes Merxian.
func Definition() provider.Definition {
	return provider.Definition{
		Name: "merxian", Title: "Merxian", Settings: settings(), New: newAdapter, Simulation: simulation(),
		BalanceNote: "Merxian's guide describes no way to read fees, payouts or the balance. " +
			"Upload a statement that includes them.",
	}
}

func settings() []provider.Setting {
	const group = "Fields"
	unit := payload.UnitSettings(group, payload.UnitUnknown, payload.UnitMinor, payload.UnitWhole)
	unit[0].Help += " Until you choose, amounts are recorded as unknown."
	return slices.Concat(signature.Settings(), unit, []provider.Setting{
		{Name: "amount_path", Label: "Amount field", Group: group, Default: "amount", Optional: true, Help: "This field and the next two are inside data.object."},
		{Name: "currency_path", Label: "Currency field", Group: group, Default: "currency", Optional: true},
		{Name: "order_id_path", Label: "Order id field", Group: group, Default: "order_id", Optional: true},
		{Name: "currency", Label: "Default currency", Group: group, Help: "Used for events that have no currency."},
		{Name: "credit_on", Label: "Credit on", Group: "Crediting", Default: "payment", Choices: []string{"payment", "transaction"},
			Help: "With payment, the first payment that succeeds is credited, and further ones raise the credit. " +
				"With transaction, nothing is credited until the transaction has collected its full amount."},
	})
}

type adapter struct {
	signature.Scheme
	unit                                  payload.Unit
	amountPath, currencyPath, orderIDPath payload.Path
	currency                              string
	awaitsCompletion                      bool
}

func newAdapter(config provider.Config) (provider.Adapter, error) {
	values, err := config.ReadSettings(settings())
	if err != nil {
		return nil, err
	}
	a := &adapter{awaitsCompletion: values["credit_on"] == "transaction"}
	paths := map[string]*payload.Path{"amount_path": &a.amountPath, "currency_path": &a.currencyPath, "order_id_path": &a.orderIDPath}
	for _, setting := range settings() {
		if path := paths[setting.Name]; path != nil {
			if *path, err = payload.ReadPath(config, setting, values[setting.Name], path == &a.orderIDPath); err != nil {
				return nil, err
			}
			if len(path.Headers()) > 0 && !config.IsStored(setting.Name) {
				return nil, setting.Refuse("can never match: only the body is read.")
			}
		}
	}
	if a.currency, err = payload.CurrencySetting(values); err != nil {
		return nil, err
	}
	if a.unit, err = payload.NewUnit(values); err != nil {
		return nil, err
	}
	if a.Scheme, err = signature.FromSettings(values, signature.Scheme{}); err != nil {
		return nil, err
	}
	return a, nil
}

const (
	completedType = "transaction.completed"
	refundType    = "refund.succeeded"
)

var states = map[string]payment.State{
	"payment.processing": payment.Confirming,
	"payment.succeeded":  payment.Paid,
	"payment.failed":     payment.Failed,
	completedType:        payment.Paid,
}

func (a *adapter) Parse(request provider.Request) (provider.Event, error) {
	body := payload.ReadObject(request.Body)
	event := provider.Event{Key: body.ID("id"), Type: body.ID("type")}
	if states[event.Type] == "" && event.Type != refundType {
		event.Ignored = payload.UnusedType
	} else {
		event.Report = a.readObject(body.At("data.object"), event.Type)
	}
	return body.Finish(event, request.Body)
}

func (a *adapter) readObject(object payload.Value, eventType string) payment.Report {
	report := payment.Report{PaymentID: object.ID("transaction_id"), OrderID: payload.Value.ID(a.orderIDPath.In(object, nil))}
	named := payload.Value.Currency(a.currencyPath.In(object, nil))
	currency := cmp.Or(named, a.currency)
	found, path := a.amountPath.In(object, nil)
	if eventType == refundType {
		refundID := object.ID("id")
		if refundID == "" {
			object.Fail("The refund has no id.")
		}
		amount := a.unit.ReadDeduction(&report, found, path, currency)
		report.Refunds = payment.Refunds{{
			ID: refundID, Money: payment.Money{Amount: amount, Currency: named},
			Status: payment.RefundSucceeded, Dates: payment.Dates{CreatedAt: object.Time("created_at")},
		}}
		return report
	}
	if eventType == completedType {
		report.PaymentID = cmp.Or(report.PaymentID, object.ID("id"))
	}
	if id := object.Text("id"); id != report.PaymentID {
		// One transaction may take several payments, each with an id of its own.
		report.Details, report.Part = report.Details.With(payment.ChargeID, id), id
	}
	report.State, report.Status = states[eventType], object.Text("status")
	if a.awaitsCompletion && report.State == payment.Paid && eventType != completedType {
		report.State = payment.Confirming
	}
	a.unit.ReadPrice(&report, found, path, currency)
	report.Customer, report.CreatedAt = object.Text("customer_id"), object.Time("created_at")
	return report
}
