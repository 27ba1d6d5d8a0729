package stripe

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/remote"
)

const releasedAuthorisation = "It releases an authorisation that was never captured."

func readRefundedCharge(charge payload.Value) (report payment.Report, ignored string) {
	report = payment.Report{
		PaymentID:     reference(charge, "payment_intent"),
		RefundedTotal: readMoney(charge, "amount_refunded").Amount, FullyRefunded: charge.Is("refunded", true),
		Details: chargeDetails(charge),
	}
	if charge.Is("captured", false) {
		return payment.Report{PaymentID: report.PaymentID, Details: report.Details}, releasedAuthorisation
	}
	return report, ""
}

// readRefund reports no refund for one that only releases an authorisation.
func readRefund(object payload.Value) payment.Report {
	report := payment.Report{PaymentID: reference(object, "payment_intent"), Details: chargeAt(object, "charge")}
	refund := payment.Refund{ID: object.ID("id"), Money: readMoney(object, "amount"), Dates: payment.Dates{CreatedAt: object.Time("created")}}
	if refund.ID == "" {
		object.Fail("The refund has no id.")
	}
	switch object.Text("status") {
	case "succeeded":
		refund.Status = payment.RefundSucceeded
	case "failed", "canceled":
		refund.Status, refund.FailedAt = payment.RefundFailed, object.Time("failure_balance_transaction.created")
	default:
		refund.Status = payment.RefundPending
	}
	if reason := object.Text("reason"); reason != "partial_capture" && reason != "expired_uncaptured_charge" {
		report.Refunds = payment.Refunds{refund}
	}
	return report
}

func readDispute(object payload.Value) payment.Report {
	dispute := payment.Dispute{
		ID: object.ID("id"), Money: readMoney(object, "amount"), Status: payment.DisputeOpen,
		Dates: payment.Dates{CreatedAt: object.Time("created")}, DueAt: object.Time("evidence_details.due_by"),
	}
	switch object.Text("status") {
	case "lost":
		dispute.Status = payment.DisputeLost
	case "won", "warning_closed", "prevented":
		dispute.Status = payment.DisputeWon
	}
	evidence := payment.Details{}.With(payment.Email, object.Text("evidence.customer_email_address")).With(payment.Name, object.Text("evidence.customer_name"))
	return payment.Report{
		PaymentID: reference(object, "payment_intent"), Disputes: payment.Disputes{dispute},
		Details: chargeAt(object, "charge").Merge(evidence.Ranked(payment.Incidental)),
	}
}

// listRecords walks the refunds or the disputes that a filter selects, each as a report on its PaymentIntent.
// What it expands takes a permission of its own, and is left out if the key lacks that.
func (a *adapter) listRecords(ctx context.Context, path string, filter url.Values, read func(payload.Value) payment.Report, expand ...string) remote.Pages {
	return func(yield func([]payment.Report, error) bool) {
		query := maps.Clone(filter)
		query["expand[]"] = expand
		// Paging goes by each object's own id, so the report waits beside it.
		var reports []payment.Report
		note := func(object payload.Value) payment.Report {
			report := read(object)
			report.CreatedAt, report.Test = object.Time("created"), object.Is("livemode", false)
			if report.Unreadable = remote.Unreadable(object); report.PaymentID != "" {
				reports = append(reports, report)
			}
			return payment.Report{PaymentID: object.ID("id"), Status: "listed"}
		}
		for _, err := range remote.Walk(time.Time{}, time.Time{}, func(cursor string) (remote.Page, error) {
			reports = nil
			page, err := a.api.CursorPage(ctx, path, query, cursor, note)
			if remote.IsRefused(err) && len(query["expand[]"]) > 0 {
				query = filter
				return a.api.CursorPage(ctx, path, query, cursor, note)
			}
			return page, err
		}) {
			if !yield(reports, err) {
				return
			}
		}
	}
}

// ListRecords asks for both lists, although a restricted key may be refused one of them.
func (a *adapter) ListRecords(ctx context.Context, since, until time.Time) remote.Pages {
	return func(yield func([]payment.Report, error) bool) {
		var refused bool
		for _, list := range []remote.Pages{
			a.listRecords(ctx, "/refunds", createdBetween(since, until), readListedRefund, "data.balance_transaction"),
			a.listRecords(ctx, "/disputes", createdBetween(since, until), readDispute),
		} {
			for reports, err := range list {
				reports = slices.DeleteFunc(reports, func(report payment.Report) bool { return !report.IsAfterSale() })
				if remote.IsRefused(err) {
					refused = true
				} else if !yield(reports, err) || err != nil {
					return
				}
			}
		}
		if refused {
			yield(nil, provider.ErrCannotList)
		}
	}
}

// recordsOf gathers one PaymentIntent's refunds or disputes.
func (a *adapter) recordsOf(ctx context.Context, intentID, path string, read func(payload.Value) payment.Report, expand ...string) (found payment.Report, err error) {
	filter := url.Values{"payment_intent": {payload.Original(intentID)}}
	for reports, err := range a.listRecords(ctx, path, filter, read, expand...) {
		if err != nil {
			return payment.Report{}, err
		}
		for _, report := range reports {
			if report.PaymentID != intentID {
				continue
			}
			if report.Unreadable != nil {
				return payment.Report{}, report.Unreadable
			}
			found.Refunds, found.Disputes = append(found.Refunds, report.Refunds...), append(found.Disputes, report.Disputes...)
			found.Capture.Doubtful = append(found.Capture.Doubtful, report.Capture.Doubtful...)
			found.Capture.ReleaseID = cmp.Or(found.Capture.ReleaseID, report.Capture.ReleaseID)
		}
	}
	return found, nil
}

// addRecords adds the refunds and disputes of a payment whose charge says that it has some.
// If the key is not allowed to read them, what the charge says is all there is.
func (a *adapter) addRecords(ctx context.Context, report *payment.Report, wasRefunded bool) error {
	if report.State == payment.Paid && (wasRefunded || report.RefundedTotal.Sign() > 0) {
		read := readListedRefund
		if report.Capture.Uncaptured.Known() {
			read = readRefundOfCapture
		}
		// Only balance transactions say when a refund failed, and whether it is a release.
		found, err := a.recordsOf(ctx, report.PaymentID, "/refunds", read, "data.failure_balance_transaction", "data.balance_transaction")
		if err != nil && !remote.IsRefused(err) {
			return err
		}
		takeOffRemainder(report, found)
	}
	if len(report.Disputes) == 0 {
		return nil
	}
	found, err := a.recordsOf(ctx, report.PaymentID, "/disputes", readDispute)
	if len(found.Disputes) > 0 {
		report.Disputes = found.Disputes
	}
	if remote.IsRefused(err) {
		return nil
	}
	return err
}
