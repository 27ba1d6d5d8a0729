package stripe

import (
	"cmp"
	"context"
	"net/url"
	"slices"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
)

// readInvoiceEvent reads an event that says an invoice is paid. It proves a payment where it names the PaymentIntent, as it does before basil.
func (a *adapter) readInvoiceEvent(invoice payload.Value) (report payment.Report, ignored string) {
	report = a.readInvoice(invoice)
	price := readMoney(invoice, "amount_paid")
	switch {
	case invoice.Is("paid_out_of_band", true):
		return report, "It was marked as paid outside Stripe, so no money came through Stripe."
	case price.Amount.Known() && price.Amount.Sign() == 0:
		return report, "Nothing was charged for the invoice, so it makes no payment."
	case optionalReference(invoice, "payment_intent") == "" || !price.Amount.Known():
		return report, "It does not say what a PaymentIntent paid. Its order id and details go to the invoice's payment."
	}
	report.State, report.Status, report.Price = payment.Paid, invoice.Text("status"), price
	return report, ""
}

// readInvoicePayment reads the only event that ties an invoice to its PaymentIntent since basil.
func readInvoicePayment(paid payload.Value) (report payment.Report, ignored string) {
	report = payment.Report{
		PaymentID: optionalReference(paid, "payment.payment_intent"),
		Details:   payment.Details{}.With(payment.InvoiceID, optionalReference(paid, "invoice")),
	}
	price := readMoney(paid, "amount_paid")
	if report.PaymentID == "" || price.Amount.Sign() == 0 {
		return report, "It does not say what a PaymentIntent paid, so it credits nothing."
	}
	report.State, report.Status, report.Price = payment.Paid, paid.Text("status"), price
	return report, ""
}

// readInvoice looks for the subscription where basil has it, and where earlier versions do.
func (a *adapter) readInvoice(invoice payload.Value) payment.Report {
	subscription := invoice.At("parent.subscription_details")
	if !subscription.IsObject() {
		subscription = invoice.At("subscription_details")
	}
	billed := payment.Details{}.With(payment.Email, invoice.Text("customer_email")).With(payment.Name, invoice.Text("customer_name"))
	report := payment.Report{
		Customer: optionalReference(invoice, "customer"),
		Renewal:  slices.Contains([]string{"subscription_cycle", "subscription_update", "subscription_threshold"}, invoice.Text("billing_reason")),
		Details: billed.Ranked(payment.Incidental).Merge(chargeAt(invoice, "charge")).
			With(payment.InvoiceID, invoice.Text("id")).With(payment.ReceiptNumber, invoice.Text("number"), invoice.Text("receipt_number")).
			With(payment.SubscriptionID, optionalReference(subscription, "subscription"), optionalReference(invoice, "subscription")),
	}
	if intents := invoiceIntents(invoice); len(intents) == 1 {
		report.PaymentID = intents[0]
	}
	paid := invoice.Text("status") == "paid" || invoice.Text("status") == ""
	return a.withMetadata(a.withMetadata(report, subscription, payment.Inherited, paid), invoice, payment.Incidental, paid)
}

// invoiceIntents reads an invoice's PaymentIntent or, since basil, its payments, which Stripe gives only when asked.
func invoiceIntents(invoice payload.Value) []string {
	ids := []string{optionalReference(invoice, "payment_intent")}
	payments, _ := invoice.At("payments.data").Items()
	for _, paid := range payments {
		ids = append(ids, optionalReference(paid, "payment.payment_intent"))
	}
	return slices.Compact(slices.DeleteFunc(ids, func(id string) bool { return id == "" }))
}

// askForPurpose adds to a PaymentIntent what its session, or its invoice and that one's session, know. Basil names neither on the intent.
func (a *adapter) askForPurpose(ctx context.Context, report payment.Report) (payment.Report, error) {
	if report.OrderID == "" {
		sessions, err := a.ofIntent(ctx, "/checkout/sessions", report.PaymentID)
		if err != nil {
			return report, err
		}
		if len(sessions) > 0 {
			return joined(report, a.readSession(sessions[0])), nil
		}
	}
	// Only a customer is sent an invoice.
	if report.Customer == "" || report.State != payment.Paid {
		return report, nil
	}
	invoice, err := a.askForInvoice(ctx, report.PaymentID)
	if err != nil {
		return report, err
	}
	session, err := a.askForCheckout(ctx, invoice)
	if invoice.Renewal {
		report.OrderID = cmp.Or(report.OrderID, session.OrderID)
	}
	return joined(report, invoice.WithDetailsOf(session)), err
}

func (a *adapter) askForInvoice(ctx context.Context, intentID string) (payment.Report, error) {
	payments, err := a.askAside(ctx, "/invoice_payments", url.Values{
		"payment[type]": {"payment_intent"}, "payment[payment_intent]": {payload.Original(intentID)}, "expand[]": {"data.invoice"},
	})
	for _, paid := range payments {
		if optionalReference(paid, "payment.payment_intent") == intentID {
			return a.readInvoice(paid.At("invoice")), nil
		}
	}
	return payment.Report{}, err
}

// askForCheckout returns what the session that began an invoice's subscription says of that invoice. To a later one it lends only its order references.
func (a *adapter) askForCheckout(ctx context.Context, invoice payment.Report) (payment.Report, error) {
	subscription := invoice.Details.Best(payment.SubscriptionID)
	if subscription == "" || (invoice.Renewal && invoice.OrderID != "") {
		return payment.Report{}, nil
	}
	sessions, err := a.askAside(ctx, "/checkout/sessions", url.Values{"subscription": {payload.Original(subscription)}})
	for _, object := range sessions {
		switch session := a.readSession(object); {
		case session.Details.Best(payment.SubscriptionID) != subscription:
		case invoice.Renewal:
			return payment.Report{OrderID: session.OrderID, Details: payment.Details{}.With(payment.OrderReference, session.OrderIDs()...).Ranked(payment.Inherited)}, nil
		default:
			return session, nil
		}
	}
	return payment.Report{}, err
}

// askAside returns the first page of a list, or nothing if the key is not allowed to read it.
func (a *adapter) askAside(ctx context.Context, path string, query url.Values) ([]payload.Value, error) {
	reply, err := a.api.Get(ctx, path, query)
	if remote.IsRefused(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	items, _ := reply.At("data").Items()
	return items, nil
}
