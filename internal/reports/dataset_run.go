package reports

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/views"
)

// runContent is the report of the run that the run parameter names.
func runContent(query url.Values, _ *time.Location, format export.Format) (content, error) {
	runID, err := strconv.ParseInt(query.Get("run"), 10, 64)
	if err != nil {
		return content{}, fault.New(fault.Invalid, "run must be the number of a run.")
	}
	return content{
		name: "Reconciliation run", scope: scope{variant: []string{strconv.FormatInt(runID, 10)}}, Filter: fmt.Sprint("Every finding of run ", runID),
		count: func(ctx context.Context, db postgres.Querier, _ int) (int64, error) {
			run, err := reconcile.Get(ctx, db, runID)
			return run.Findings(), err
		},
		fill: func(ctx context.Context, db postgres.Querier, document *export.Document) error {
			run, err := reconcile.Get(ctx, db, runID)
			document.Title = scopeOf(listing.Range{From: run.Since, To: run.Until}, document.Zone, run.Source).title(fmt.Sprint("Reconciliation run ", runID))
			document.Facts, document.Tables = runFacts(run), []export.Table{runTotals(run)}
			document.Columns, document.Rows = views.FindingColumns().Stream(format, func(visit func([]reconcile.Finding) error) error {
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
		{Label: "Ended at", Value: export.Time(postgres.OrZero(run.FinishedAt))},
	}
	for _, note := range run.Notes() {
		facts = append(facts, export.Fact{Label: "Note", Value: export.Text(note)})
	}
	return facts
}

func runTotals(run reconcile.Run) export.Table {
	type row = reconcile.Total
	return export.Fields[row]{
		export.TextField("currency", "Currency", func(t row) string { return cmp.Or(t.Currency, "unknown") }),
		export.IntegerField("paid_payments", "Paid at the provider", func(t row) int64 { return t.Paid.Count }),
		export.OptionalAmountField("paid", "Amount paid", "", func(t row) payment.Amount { return t.Paid.Amount }),
		export.OptionalAmountField("credited", "Credited by the run", "", func(t row) payment.Amount { return t.Credited.Amount }),
		export.OptionalAmountField("refunded", "Refunds booked", "", func(t row) payment.Amount { return t.Refunded.Amount }),
		export.OptionalAmountField("open", "Needs a decision", "", func(t row) payment.Amount { return t.Open.Amount }),
	}.Table("Totals by currency", "", run.Totals)
}
