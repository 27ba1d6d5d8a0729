package custom

import (
	"regexp"
	"slices"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
)

// field is something that a path finds in an event.
type field int

const (
	eventIDField field = iota
	typeField
	statusField
	paymentIDField
	orderIDField
	customerField
	amountField
	currencyField
	feeField
	feeCurrencyField
	timeField
	paidAtField
	testField
	refundAmountField
	refundIDField
	disputeIDField
	disputeAmountField
	dueAtField
	emailField
	nameField
	last4Field
	chargeIDField
	sessionIDField
	invoiceIDField
	subscriptionIDField
	metadataField
	fieldCount
)

// fieldSpec describes the setting that holds a field's path.
type fieldSpec struct {
	name, label, fallback, help string
	// isID lets the path join several fields.
	isID bool
	// sourceOnly is set where a rule has no path of that name.
	sourceOnly bool
	detail     payment.DetailKind
}

var fieldSpecs = [fieldCount]fieldSpec{
	eventIDField: {name: "event_id_path", label: "Event id", isID: true, sourceOnly: true,
		help: "If blank, the signed id header is used, then the field id, then a hash of the body."},
	typeField:        {name: "type_path", label: "Event type", fallback: "type", isID: true, sourceOnly: true},
	statusField:      {name: "status_path", label: "Status", fallback: "data.status", isID: true},
	paymentIDField:   {name: "payment_id_path", label: "Payment id", fallback: "data.id", isID: true},
	orderIDField:     {name: "order_id_path", label: "Order id", fallback: "data.order_id", isID: true},
	customerField:    {name: "customer_path", label: "Customer", fallback: "data.customer_id", isID: true},
	amountField:      {name: "amount_path", label: "Amount", fallback: "data.amount"},
	currencyField:    {name: "currency_path", label: "Currency", fallback: "data.currency"},
	feeField:         {name: "fee_path", label: "Provider's fee"},
	feeCurrencyField: {name: "fee_currency_path", label: "Fee currency", help: "If blank, the payment's currency is used."},
	timeField: {name: "time_path", label: "Event time",
		help: "ISO 8601 or Unix time. It dates payments, refunds and disputes. If blank, the time of arrival is used."},
	paidAtField: {name: "paid_at_path", label: "Paid time", help: "If blank, the event time is used."},
	testField:   {name: "test_path", label: "Test mode", help: "The field that says whether an event is test or live."},
	refundAmountField: {name: "refund_amount_path", label: "Refund amount", fallback: "data.refunded_amount", sourceOnly: true,
		help: "The total refunded so far or, if Refund id is set, the amount of one refund."},
	refundIDField: {name: "refund_id_path", label: "Refund id", isID: true, sourceOnly: true,
		help: "Set it if each event gives the amount of one refund."},
	disputeIDField: {name: "dispute_id_path", label: "Dispute id", isID: true, sourceOnly: true,
		help: "Set it if a payment can have more than one dispute."},
	disputeAmountField: {name: "dispute_amount_path", label: "Dispute amount", sourceOnly: true,
		help: "If blank, a lost dispute is for the whole remaining amount of the payment."},
	dueAtField: {name: "due_at_path", label: "Dispute's deadline"},
	emailField: {name: "email_path", label: "Customer e-mail address", fallback: "data.customer_email", detail: payment.Email},
	nameField:  {name: "name_path", label: "Customer name", fallback: "data.customer_name", detail: payment.Name},
	last4Field: {name: "last4_path", label: "Card's last 4 digits", detail: payment.Last4,
		help: "A value of more than four characters is ignored."},
	chargeIDField:  {name: "charge_id_path", label: "Charge id", isID: true, detail: payment.ChargeID},
	sessionIDField: {name: "session_id_path", label: "Checkout session id", isID: true, detail: payment.SessionID},
	invoiceIDField: {name: "invoice_id_path", label: "Invoice id", isID: true, detail: payment.InvoiceID},
	subscriptionIDField: {name: "subscription_id_path", label: "Subscription id", fallback: "data.subscription_id", isID: true, detail: payment.SubscriptionID,
		help: "A subscription's later payments may repeat its order id."},
	metadataField: {name: "metadata_path", label: "Metadata", help: "An object of your own keys and values, which is included in notifications."},
}

func (s fieldSpec) setting() provider.Setting {
	return provider.Setting{Name: s.name, Label: s.label, Group: fieldsGroup, Default: s.fallback, Help: s.help, Optional: true}
}

// paths say where each field is.
type paths [fieldCount]payload.Path

func readPaths(config provider.Config, values map[string]string) (read paths, err error) {
	for f, spec := range fieldSpecs {
		if read[f], err = payload.ReadPath(config, spec.setting(), values[spec.name], spec.isID); err != nil {
			return read, err
		}
	}
	if len(read[metadataField].Headers()) > 0 {
		return read, fieldSpecs[metadataField].setting().Refuse(metadataInAHeader)
	}
	return read, nil
}

const metadataInAHeader = "can never match: a header holds no object."

func (p *paths) headers() (names []string) {
	for _, path := range p {
		names = append(names, path.Headers()...)
	}
	return names
}

// saysLive matches the path of a field that is true for real money.
var saysLive = regexp.MustCompile(`(?i)(^|[.:-])(is_?)?(live|production)([_-]?mode)?$`)

// checkTestValues keeps every real payment from being taken for a test, and every test for a real payment.
func (a *adapter) checkTestValues(values map[string]string) error {
	for _, r := range a.rules {
		switch path := r.paths[testField]; {
		case path.IsNone():
		case len(a.testValues) == 0:
			return testValuesSetting().Refuse("is needed to read " + path.String() + ".")
		case saysLive.MatchString(path.String()) && slices.Contains(a.testValues, "true"):
			return fault.At(provider.SettingField(testValuesSetting().Name), fault.New(fault.Invalid, "The field %s is true for real money, so set %s (test_values) to false, not to %s.",
				path, testValuesSetting().Label, values["test_values"]))
		}
	}
	return nil
}
