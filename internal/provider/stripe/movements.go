package stripe

import (
	"cmp"
	"context"
	"iter"
	"net/url"
	"strings"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
)

// movementKinds holds both reporting categories and types. The type "adjustment" is absent, because it mixes several kinds.
var movementKinds = map[string]payment.MovementKind{
	"charge": payment.MovementPayment, "payment": payment.MovementPayment, "partial_capture_reversal": payment.MovementPayment,
	"charge_failure": payment.MovementPayment, "payment_failure_refund": payment.MovementPayment,
	"refund": payment.MovementRefund, "payment_refund": payment.MovementRefund, "refund_failure": payment.MovementRefund,
	"dispute": payment.MovementDispute, "dispute_reversal": payment.MovementDispute,
	"fee": payment.MovementFee, "tax": payment.MovementFee, "network_cost": payment.MovementFee,
	"stripe_fee": payment.MovementFee, "stripe_fx_fee": payment.MovementFee, "tax_fee": payment.MovementFee,
	"payout": payment.MovementPayout, "payout_reversal": payment.MovementPayout,
	"payout_cancel": payment.MovementPayout, "payout_failure": payment.MovementPayout,
}

// sourceObjects tells by the prefix of its id what a source is that was not expanded.
var sourceObjects = map[string]string{"ch": "charge", "py": "charge", "re": "refund", "pyr": "refund", "dp": "dispute", "du": "dispute", "po": "payout"}

func transactions() list[payment.Movement] {
	return list[payment.Movement]{
		path: "/balance_transactions", noun: "balance transaction", expand: "data.source", read: readTransaction,
		refused: "Fees and payouts were not read, because the API key is not allowed to read balance transactions. " +
			"Give it the read permissions Balance (balance_read), Balance transaction source and Payouts.",
		unexpanded: "Movements were read without the customer's currency. " +
			"Give the API key the read permission Balance transaction source (balance_transaction_source_read).",
	}
}

func (a *adapter) ListMovements(ctx context.Context, since, until time.Time) iter.Seq2[provider.Listed[payment.Movement], error] {
	return transactions().between(ctx, a.api, since, until)
}

func (a *adapter) ListPayoutLines(ctx context.Context, id string) iter.Seq2[provider.Listed[payment.Movement], error] {
	lines := transactions()
	lines.refused = "Stripe would not list the balance transactions of every automatic payout, so some payouts were not added up."
	lines.read = func(object payload.Value) (payment.Movement, bool) {
		movement, wanted := readTransaction(object)
		movement.PayoutID = id
		return movement, wanted
	}
	return lines.pages(ctx, a.api, url.Values{"payout": {payload.Original(id)}}, time.Time{}, time.Time{})
}

// readTransaction leaves out the lines of Stripe's other balances, such as Issuing's, which are no part of what is available or pending.
func readTransaction(object payload.Value) (payment.Movement, bool) {
	if balance := object.Text("balance_type"); balance != "" && balance != "payments" {
		return payment.Movement{}, false
	}
	currency, category := object.Currency("currency"), object.Text("reporting_category")
	m := payment.Movement{
		ID: object.ID("id"), Type: cmp.Or(category, object.Text("type")), Description: object.Text("description"),
		OccurredAt: object.Time("created"), AvailableAt: object.Time("available_on"),
		Gross: object.SignedMinor("amount", places(currency)), Fee: object.SignedMinor("fee", places(currency)), Currency: currency,
	}
	switch net := object.SignedMinor("net", places(currency)); {
	case !m.Gross.Known() || !m.Fee.Known() || currency == "" || m.OccurredAt.IsZero():
		object.Fail("The amount, the fee, the currency or the date is missing.")
	case net.Known() && !net.Equal(m.Net()):
		object.Fail("The net is not the amount less the fee.")
	}
	source, sourceID := object.At("source"), reference(object, "source")
	prefix, _, _ := strings.Cut(sourceID, "_")
	sourceObject := cmp.Or(source.Text("object"), sourceObjects[prefix])
	m.Kind = cmp.Or(movementKinds[m.Type], payment.MovementOther)
	if category == "" && m.Type == "adjustment" && (sourceObject == "dispute" || sourceObject == "refund") {
		m.Kind = movementKinds[sourceObject]
	}
	switch {
	case m.Kind == payment.MovementPayout:
		m.RecordID = sourceID
	case sourceObject == "refund" || sourceObject == "dispute" || m.Kind == payment.MovementRefund || m.Kind == payment.MovementDispute:
		tieToRecord(&m, source, sourceID, sourceObject)
	case sourceID != "" && (sourceObject == "charge" || m.Kind == payment.MovementPayment):
		m.PaymentID, m.OtherIDs = reference(source, "payment_intent"), []string{sourceID}
	}
	if m.Kind == payment.MovementPayment || m.Kind == payment.MovementRefund || m.Kind == payment.MovementDispute {
		addConversion(&m, source, object.Amount("exchange_rate"))
	}
	return m, true
}

// tieToRecord ties a movement to its refund or dispute, and to that record's payment.
func tieToRecord(m *payment.Movement, source payload.Value, sourceID, sourceObject string) {
	chargeID := reference(source, "charge")
	switch {
	case sourceObject == "charge":
		chargeID = sourceID
	// The refund object behind a partial capture's reversal returns no money, and is no refund here.
	case m.Kind != payment.MovementPayment:
		m.RecordID = sourceID
	}
	if m.PaymentID = reference(source, "payment_intent"); chargeID != "" {
		m.OtherIDs = []string{chargeID}
	}
}

// addConversion takes the customer's side from the source. Stripe's rate is between minor units: 1000 JPY at 0.65 are 650 US cents.
func addConversion(m *payment.Movement, source payload.Value, rate payment.Amount) {
	currency := source.Currency("currency")
	if currency == "" || currency == m.Currency || m.Gross.Sign() == 0 {
		return
	}
	m.Charged, m.Rate = readMoney(source, "amount"), payload.Shift(rate, places(m.Currency)-places(currency))
	// A partial capture is either one line for what was captured, or one for the whole authorisation and a reversal of the rest.
	misses := func(charged payment.Amount) payment.Amount {
		return payment.AmountOf(charged.Decimal().Mul(m.Rate.Decimal()).Sub(m.Gross.Decimal().Abs()).Abs())
	}
	if captured := readMoney(source, "amount_captured").Amount; captured.Sign() > 0 && misses(captured).Cmp(misses(m.Charged.Amount)) < 0 {
		m.Charged.Amount = captured
	}
	if m.Gross.Sign() < 0 {
		m.Charged.Amount = m.Charged.Amount.Neg()
	}
}
