package stripe

import (
	"encoding/json"
	"strings"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
)

type eventJSON struct {
	ID         string `json:"id"`
	Object     string `json:"object"`
	APIVersion string `json:"api_version"`
	Type       string `json:"type"`
	Created    int64  `json:"created"`
	Livemode   bool   `json:"livemode"`
	Data       struct {
		Object objectJSON `json:"object"`
	} `json:"data"`
}

// objectJSON is a PaymentIntent, Checkout Session, charge, refund or dispute.
type objectJSON struct {
	ID                string            `json:"id,omitempty"`
	Object            string            `json:"object"`
	Status            string            `json:"status,omitempty"`
	PaymentStatus     string            `json:"payment_status,omitempty"`
	PaymentIntent     string            `json:"payment_intent,omitempty"`
	Amount            json.Number       `json:"amount,omitempty"`
	AmountReceived    json.Number       `json:"amount_received,omitempty"`
	AmountRefunded    json.Number       `json:"amount_refunded,omitempty"`
	AmountTotal       json.Number       `json:"amount_total,omitempty"`
	Currency          string            `json:"currency,omitempty"`
	Refunded          bool              `json:"refunded,omitempty"`
	Disputed          bool              `json:"disputed,omitempty"`
	Customer          string            `json:"customer,omitempty"`
	ClientReferenceID string            `json:"client_reference_id,omitempty"`
	Metadata          map[string]string `json:"metadata,omitempty"`
	LatestCharge      *objectJSON       `json:"latest_charge,omitempty"`
	LastPaymentError  map[string]string `json:"last_payment_error,omitempty"`
	Created           int64             `json:"created,omitempty"`
	Livemode          bool              `json:"livemode"`
}

func minor(amount payment.Amount, report payment.Report) json.Number {
	return payload.MinorNumber(amount, places(report.Price.Currency))
}

func writeObject(kind, idPrefix string, report payment.Report) objectJSON {
	return objectJSON{
		ID: idPrefix + report.PaymentID, Object: kind, PaymentIntent: report.PaymentID, Amount: minor(report.Price.Amount, report),
		Currency: strings.ToLower(report.Price.Currency), Created: report.CreatedAt.Unix(), Livemode: !report.Test,
	}
}

func writeIntent(report payment.Report) objectJSON {
	intent := writeObject("payment_intent", "", report)
	intent.PaymentIntent, intent.Customer, intent.AmountReceived = "", report.Customer, "0"
	switch report.State {
	case payment.Paid:
		intent.Status, intent.AmountReceived = "succeeded", intent.Amount
	case payment.Confirming:
		intent.Status = "processing"
	case payment.Underpaid:
		intent.Status = "requires_action"
	case payment.Cancelled, payment.Expired:
		intent.Status = "canceled"
	case payment.Failed:
		intent.Status, intent.LastPaymentError = "requires_payment_method", map[string]string{"code": "card_declined"}
	default:
		intent.Status = "requires_payment_method"
	}
	return intent
}

func writeSession(report payment.Report) objectJSON {
	session := writeObject("checkout.session", "cs_", report)
	session.Amount, session.AmountTotal = "", session.Amount
	session.ClientReferenceID, session.Customer = report.OrderID, report.Customer
	session.Status, session.PaymentStatus = "complete", "unpaid"
	if report.State == payment.Paid {
		session.PaymentStatus = "paid"
	}
	if report.State == payment.Expired {
		session.Status = "expired"
	}
	return session
}

func writeCharge(report payment.Report) objectJSON {
	charge := writeObject("charge", "ch_", report)
	charge.Status, charge.AmountRefunded = "succeeded", minor(report.RefundedTotal, report)
	charge.Refunded, charge.Disputed = report.FullyRefunded, report.Dispute != ""
	if !report.PaidAt.IsZero() {
		charge.Created = report.PaidAt.Unix()
	}
	return charge
}

func writeDispute(report payment.Report) objectJSON {
	dispute := writeObject("dispute", "dp_", report)
	if dispute.Status = string(report.Dispute); report.Dispute == payment.DisputeOpen {
		dispute.Status = "needs_response"
	}
	return dispute
}

func eventTypes(report payment.Report) []string {
	switch {
	case report.Dispute == payment.DisputeOpen:
		return []string{"charge.dispute.created"}
	case report.Dispute != "":
		return []string{"charge.dispute.closed"}
	case provider.HasRefund(report):
		return []string{"charge.refunded"}
	}
	return map[payment.State][]string{
		payment.Pending:    {"payment_intent.created"},
		payment.Confirming: {"payment_intent.processing"},
		payment.Failed:     {"payment_intent.payment_failed"},
		payment.Expired:    {"checkout.session.expired"},
		payment.Underpaid:  {"payment_intent.partially_funded"},
		payment.Cancelled:  {"payment_intent.canceled"},
		payment.Paid:       {"payment_intent.succeeded", "checkout.session.completed"},
	}[report.State]
}

func (a *adapter) Sample(sample provider.Sample, secret string, now time.Time) (provider.Request, error) {
	sample = sample.Filled(now)
	report := sample.Report
	eventType, err := sample.EventType("balance.available", eventTypes(report))
	if err != nil {
		return provider.Request{}, err
	}
	event := eventJSON{ID: sample.EventID, Object: "event", APIVersion: apiVersion, Type: eventType, Created: report.CreatedAt.Unix(), Livemode: !report.Test}
	if !report.PaidAt.IsZero() {
		event.Created = report.PaidAt.Unix()
	}
	switch object := &event.Data.Object; {
	case sample.Ping:
		object.Object = "balance"
	case strings.HasPrefix(eventType, "checkout."):
		*object = writeSession(report)
	case strings.HasPrefix(eventType, "charge.dispute."):
		*object = writeDispute(report)
	case strings.HasPrefix(eventType, "charge."):
		*object = writeCharge(report)
	default:
		if *object = writeIntent(report); report.OrderID != "" {
			object.Metadata = map[string]string{a.orderKey: report.OrderID}
		}
	}
	return a.SignJSON(event, sample.EventID, secret, now)
}
