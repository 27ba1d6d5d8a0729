package paddle

import (
	"cmp"
	"strings"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider/payload"
)

// The actions of an adjustment. All but a refund have a counterpart that ends in reverseSuffix.
const (
	actionRefund     = "refund"
	actionCredit     = "credit"
	actionChargeback = "chargeback"
	actionWarning    = "chargeback_warning"
	reverseSuffix    = "_reverse"
)

// The statuses of an adjustment.
const (
	pendingApproval = "pending_approval"
	approved        = "approved"
	rejected        = "rejected"
	reversed        = "reversed"
)

var refundStatuses = map[string]payment.RefundStatus{
	pendingApproval: payment.RefundPending, approved: payment.RefundSucceeded, rejected: payment.RefundFailed, reversed: payment.RefundFailed,
}

// An approved chargeback is lost, not open: the money has gone, and Paddle says nothing more unless it comes back.
// The same holds for a warning, on which Paddle refunds the customer to head off the chargeback.
var disputeStatuses = map[string]payment.DisputeStatus{
	pendingApproval: payment.DisputeOpen, approved: payment.DisputeLost, rejected: payment.DisputeWon, reversed: payment.DisputeWon,
}

// readAdjustment returns a report on the adjustment's transaction, and a sentence if the adjustment changes no payment.
// currency is the transaction's, if that is at hand.
func readAdjustment(adjustment payload.Value, currency string) (report payment.Report, ignored string) {
	id, status := adjustment.ID("id"), adjustment.Text("status")
	report = payment.Report{PaymentID: adjustment.ID("transaction_id"), Customer: adjustment.Text("customer_id")}
	action, reverses := strings.CutSuffix(adjustment.Text("action"), reverseSuffix)
	switch {
	case action == actionCredit:
		return report, "A credit lowers an invoice or adds to the customer's credit with Paddle. It returns no money to the customer."
	case action == "" || id == "" || refundStatuses[status] == "":
		adjustment.Fail("The adjustment's id, action or status is missing or not known.")
		return report, ""
	case action != actionChargeback && action != actionWarning && (action != actionRefund || reverses):
		return report, "This kind of adjustment is not known, so it changes no payment."
	case reverses && status != approved:
		return report, "The reversal is not approved."
	}
	money, dates := adjustedMoney(adjustment, currency, reverses), payment.Dates{CreatedAt: adjustment.Time("created_at")}
	switch {
	case reverses:
		report.DisputeReversals = payment.DisputeReversals{{ID: id, Kind: action, Money: money, CreatedAt: dates.CreatedAt}}
	case action == actionRefund:
		report.Refunds = payment.Refunds{{ID: id, Money: money, Status: refundStatuses[status], Dates: dates}}
		if refundStatuses[status] == payment.RefundFailed {
			report.Refunds[0].FailedAt = adjustment.Time("updated_at")
		}
	default:
		report.Disputes = payment.Disputes{{ID: id, Money: money, Status: disputeStatuses[status], Kind: action, Dates: dates}}
		// A chargeback takes the place of its warning, since the payer cannot get the same money twice.
		if action == actionChargeback && status != rejected {
			report.DisputeReversals = payment.DisputeReversals{{ID: id, Kind: actionWarning, Money: money, CreatedAt: dates.CreatedAt}}
		}
	}
	return report, ""
}

func statedCurrency(adjustment payload.Value) string {
	return cmp.Or(adjustment.Currency("currency_code"), adjustment.Currency("totals.currency_code"))
}

// adjustedMoney is unknown without a currency, since minor units then have no scale.
func adjustedMoney(adjustment payload.Value, currency string, reverses bool) payment.Money {
	if currency = cmp.Or(statedCurrency(adjustment), currency); currency == "" {
		return payment.Money{}
	}
	if reverses {
		// Paddle does not say which sign a reversal has.
		return payment.Money{Amount: adjustment.SignedMinor("totals.total", places(currency)).Abs(), Currency: currency}
	}
	return payment.Money{Amount: adjustment.Minor("totals.total", places(currency)), Currency: currency}
}

// readCurrent reads a transaction from the API, with the adjustments that it includes.
func (a *adapter) readCurrent(transaction payload.Value) payment.Report {
	report := a.readTransaction(transaction)
	if report.State == "" && report.Status != "" {
		transaction.Fail("The status %q is not known.", report.Status)
	}
	adjustments, _ := transaction.At("adjustments").Items()
	addAdjustments(&report, adjustments)
	return report
}

func addAdjustments(report *payment.Report, adjustments []payload.Value) {
	for _, adjustment := range adjustments {
		part, _ := readAdjustment(adjustment, report.Price.Currency)
		report.Refunds, report.Disputes = append(report.Refunds, part.Refunds...), append(report.Disputes, part.Disputes...)
		report.DisputeReversals = append(report.DisputeReversals, part.DisputeReversals...)
	}
	report.Disputes = report.Disputes.Reversed(report.DisputeReversals)
}
