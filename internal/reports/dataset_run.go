package reports

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reconcile"
)

// runContent is the report of the run that the run parameter names.
func runContent(query url.Values, _ *time.Location, format export.Format) (content, error) {
	runID, err := strconv.ParseInt(query.Get("run"), 10, 64)
	if err != nil {
		return content{}, fault.New(fault.Invalid, "run must be the number of a run.")
	}
	return content{
		Title: fmt.Sprint("Reconciliation run ", runID), Filter: fmt.Sprint("Every finding of run ", runID), label: number(runID),
		count: func(ctx context.Context, db postgres.Querier, _ int) (int64, error) {
			run, err := reconcile.Get(ctx, db, runID)
			return run.Open + run.Repaired + run.Cleared + run.Resend, err
		},
		fill: func(ctx context.Context, db postgres.Querier, document *export.Document) error {
			run, err := reconcile.Get(ctx, db, runID)
			document.Facts, document.Tables = runFacts(run), []export.Table{runTotals(run)}
			document.Columns, document.Rows = findingFields().stream(format, func(visit func([]reconcile.Finding) error) error {
				return reconcile.WalkFindings(ctx, db, runID, visit)
			})
			return err
		},
	}, nil
}

func runFacts(run reconcile.Run) []export.Fact {
	facts := []export.Fact{
		{Label: "Source", Value: export.Text(run.Source)},
		{Label: "Status", Value: export.Text(run.Status)},
		{Label: "Result", Value: export.Text(run.Summary())},
		{Label: "Method", Value: export.Text(run.Method)},
		{Label: "Dry run", Value: export.Bool(run.DryRun)},
		{Label: "Payments created from", Value: export.Time(run.Since)},
		{Label: "and before", Value: export.Time(run.Until)},
		{Label: "Started by", Value: export.Text(run.Actor)},
		{Label: "Started at", Value: export.Time(run.CreatedAt)},
		{Label: "Ended at", Value: export.Time(orZero(run.FinishedAt))},
	}
	for _, note := range run.Notes() {
		facts = append(facts, export.Fact{Label: "Note", Value: export.Text(note)})
	}
	return facts
}

func runTotals(run reconcile.Run) export.Table {
	type row = reconcile.Total
	return fields[row]{
		text("currency", "Currency", func(t row) string { return cmp.Or(t.Currency, "unknown") }),
		count("paid_payments", "Paid at the provider", func(t row) int64 { return t.Paid.Count }),
		optionalAmount("paid", "Their amount", "", func(t row) payment.Amount { return t.Paid.Amount }),
		optionalAmount("credited", "Credited by the run", "", func(t row) payment.Amount { return t.Credited.Amount }),
		optionalAmount("refunded", "Refunds booked", "", func(t row) payment.Amount { return t.Refunded.Amount }),
		optionalAmount("open", "Left to decide", "", func(t row) payment.Amount { return t.Open.Amount }),
	}.table("Totals by currency", "", run.Totals)
}

func findingFields() fields[reconcile.Finding] {
	type row = reconcile.Finding
	return fields[row]{
		text("outcome", "Outcome", func(f row) reconcile.Outcome { return f.Outcome }),
		text("kind", "Kind", func(f row) rules.MismatchKind { return f.Kind }),
		id("mismatch_id", "Mismatch", func(f row) string { return number(f.MismatchID) }),
		id("payment_id", "Payment id", func(f row) string { return f.PaymentID }),
		id("order_id", "Order id", func(f row) string { return f.OrderID }),
		amount("amount", "Amount", "", func(f row) payment.Amount { return f.Money.Amount }),
		text("currency", "Currency", func(f row) string { return f.Money.Currency }),
		text("cause", "Cause", func(f row) rules.Cause { return f.Cause }),
		text("summary", "Summary", func(f row) string { return f.Summary }),
	}
}
