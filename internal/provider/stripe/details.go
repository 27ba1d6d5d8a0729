package stripe

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider/payload"
)

// optionalReference is reference for an id that a payment can do without.
func optionalReference(object payload.Value, field string) string {
	value := object.At(field)
	if value.JSON().Type == gjson.String {
		return object.Text(field)
	}
	return value.Text("id")
}

// readBystander reads an event that changes no payment, but may say who made one or tie it to an invoice.
func readBystander(object payload.Value, eventType string) payment.Report {
	report := payment.Report{PaymentID: optionalReference(object, "payment_intent"), Customer: optionalReference(object, "customer")}
	switch subject, _, _ := strings.Cut(eventType, "."); {
	case subject == "charge" && strings.Count(eventType, ".") == 1:
		report.Details = chargeDetails(object)
	case subject == "invoice":
		report.Details = invoiceDetails(object)
		if intents := invoiceIntents(object); len(intents) == 1 {
			report.PaymentID = intents[0]
		}
	case subject == "customer" && strings.Count(eventType, ".") == 1:
		report.Customer, report.Details = object.Text("id"), payment.Details{}.With(payment.Email, object.Text("email"))
	case subject == "payment_method":
		report.Details = payerAt(object, "billing_details")
	case subject == "invoice_payment":
		// Since basil, no other event ties an invoice to its PaymentIntent.
		report.PaymentID = optionalReference(object, "payment.payment_intent")
		report.Details = report.Details.With(payment.InvoiceID, optionalReference(object, "invoice"))
	}
	return report
}

func intentDetails(intent payload.Value) payment.Details {
	details := chargeAt(intent, "latest_charge").With(payment.InvoiceID, optionalReference(intent, "invoice"))
	// Before 2022-11-15, an intent holds its charges.
	charges, _ := intent.At("charges.data").Items()
	for _, charge := range charges {
		details = details.Merge(chargeDetails(charge))
	}
	if refusal := intent.At("last_payment_error"); refusal.IsObject() {
		method := refusal.At("payment_method")
		details = details.Merge(payerAt(method, "billing_details").With(payment.Last4, last4(method)).Ranked(payment.Attempted))
	}
	return details.Merge(receiptDetails(intent))
}

// chargeAt reads a field that holds a charge's id or, when expanded, the charge.
func chargeAt(object payload.Value, field string) payment.Details {
	if charge := object.At(field); charge.IsObject() {
		return chargeDetails(charge)
	}
	// The id alone does not say whether the charge went through.
	return payment.Details{}.With(payment.ChargeID, optionalReference(object, field)).Ranked(payment.Attempted)
}

func chargeDetails(charge payload.Value) payment.Details {
	method := charge.At("payment_method_details")
	details := payerAt(charge, "billing_details").
		With(payment.Email, method.Text("paypal.payer_email")).With(payment.Name, method.Text("paypal.payer_name")).
		With(payment.Last4, last4(method)).With(payment.ChargeID, charge.Text("id")).
		With(payment.InvoiceID, optionalReference(charge, "invoice")).With(payment.ReceiptNumber, charge.Text("receipt_number"))
	// The payer's wallet app shows the device's number, and not the card's.
	details = details.Merge(payment.Details{}.With(payment.Last4, method.Text("card.wallet.dynamic_last4")).Ranked(payment.Incidental))
	if charge.Text("status") == "failed" {
		details = details.Ranked(payment.Attempted)
	}
	// Before 2022-11-15, a charge holds its refunds, and charge.refunded may be the only event that names one.
	refunds, _ := charge.At("refunds.data").Items()
	for _, refund := range refunds {
		details = details.With(payment.RefundID, refund.Text("id"))
	}
	return details.Merge(receiptDetails(charge))
}

// last4 reads a payment method, whose type names the field that describes it.
func last4(method payload.Value) string {
	return method.Text(gjson.Escape(cmp.Or(method.Text("type"), "card")) + ".last4")
}

func payerAt(object payload.Value, field string) payment.Details {
	payer := object.At(field)
	return payment.Details{}.With(payment.Email, payer.Text("email")).With(payment.Name, payer.Text("name"))
}

func receiptDetails(object payload.Value) payment.Details {
	return payment.Details{}.With(payment.Email, object.Text("receipt_email")).With(payment.Name, object.Text("shipping.name")).Ranked(payment.Incidental)
}

// sessionDetails are all that is known of a guest, who has no customer id.
func sessionDetails(session payload.Value) payment.Details {
	prefilled := payment.Details{}.With(payment.Email, session.Text("customer_email")).Ranked(payment.Incidental)
	return payerAt(session, "customer_details").Merge(prefilled).With(payment.SessionID, session.Text("id")).
		With(payment.InvoiceID, optionalReference(session, "invoice")).With(payment.SubscriptionID, optionalReference(session, "subscription"))
}

// invoiceDetails looks for the subscription where basil has it, and where earlier versions do.
func invoiceDetails(invoice payload.Value) payment.Details {
	billed := payment.Details{}.With(payment.Email, invoice.Text("customer_email")).With(payment.Name, invoice.Text("customer_name"))
	return billed.Ranked(payment.Incidental).Merge(chargeAt(invoice, "charge")).
		With(payment.InvoiceID, invoice.Text("id")).With(payment.ReceiptNumber, invoice.Text("number"), invoice.Text("receipt_number")).
		With(payment.SubscriptionID, optionalReference(invoice, "parent.subscription_details.subscription"), optionalReference(invoice, "subscription"))
}

// askForInvoice returns what the invoice of an intent knows, since basil names it nowhere on the intent.
// None of that bears on the books, so a failure is no error: the next run reads the invoice again.
func (a *adapter) askForInvoice(ctx context.Context, intentID string) (details payment.Details) {
	reply, err := a.api.Get(ctx, "/invoice_payments", url.Values{
		"payment[type]": {"payment_intent"}, "payment[payment_intent]": {payload.Original(intentID)}, "expand[]": {"data.invoice"},
	})
	if err != nil {
		return nil
	}
	items, _ := reply.At("data").Items()
	for _, paid := range items {
		if optionalReference(paid, "payment.payment_intent") == intentID {
			details = details.Merge(invoiceDetails(paid.At("invoice")))
		}
	}
	return details
}

// invoiceIntents reads an invoice's payments, which basil gives when asked.
func invoiceIntents(invoice payload.Value) (ids []string) {
	payments, _ := invoice.At("payments.data").Items()
	for _, paid := range payments {
		if id := optionalReference(paid, "payment.payment_intent"); id != "" {
			ids = append(ids, id)
		}
	}
	return ids
}
