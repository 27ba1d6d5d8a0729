package reports

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/postgres"
)

// reportContent is the period report. It is all summary: its entries are the credits dataset.
func (s *Service) reportContent(values url.Values, zone *time.Location, format export.Format) (content, error) {
	query, err := listing.Parse(values, zone, ReadQuery)
	if query.Month == "" && query.From.IsZero() {
		query.Month = MonthOf(s.options.Now(), zone)
	}
	return content{
		name: "Report", scope: query.scope(zone),
		count: func(context.Context, postgres.Querier, int) (int64, error) { return 0, nil },
		fill: func(ctx context.Context, db postgres.Querier, document *export.Document) error {
			report, err := s.report(ctx, db, query, zone)
			if err != nil {
				return err
			}
			document.Zone, document.Facts = report.Zone, report.facts()
			document.Filter = fmt.Sprintf("Source: %s; effective %s; test payments left out", cmp.Or(report.Source, "all"), describeRange(report.Range, report.Zone))
			if document.Tables = report.tables(); format == export.CSV {
				document.Tables = []export.Table{report.flatTable()}
			}
			return nil
		},
	}, err
}

func (r Report) facts() []export.Fact {
	c := r.Closing
	if c == nil {
		return []export.Fact{{Label: "Status", Value: export.Text("Not a closed month, so these figures can still change")}}
	}
	return []export.Fact{
		{Label: "Status", Value: export.Text("Closed")},
		{Label: "Signed by", Value: export.Text(c.SignedBy())},
		{Label: "Closed at", Value: export.Time(c.ClosedAt)},
		{Label: "Entries, all sources", Value: export.Integer(c.Entries)},
		{Label: "Digest (SHA-256)", Value: export.Text(c.Digest)},
	}
}

// line is one currency's figures in a table. The line of unknown amounts has no currency.
type line struct {
	// label is the source or the date, in a table that has several.
	label string
	CurrencyTotal
}

func (t Totals) lines(label string) (lines []line) {
	for _, currency := range t.Currencies {
		lines = append(lines, line{label, currency})
	}
	if t.UnknownPayments > 0 {
		lines = append(lines, line{label, CurrencyTotal{Payments: t.UnknownPayments}})
	}
	return lines
}

func lineFields(kinds []rules.EntryKind, leading ...export.Field[line]) export.Fields[line] {
	all := append(export.Fields[line](leading),
		export.TextField("currency", "Currency", func(l line) string { return cmp.Or(l.Currency, "unknown") }),
		export.IntegerField("payments", "Payments", func(l line) int64 { return l.Payments }))
	for _, kind := range kinds {
		all = append(all, export.OptionalAmountField(strings.ToLower(FigureName(kind)), FigureName(kind), "", func(l line) payment.Amount { return l.Of(kind) }))
	}
	return append(all, export.OptionalAmountField("net", "Net", "", func(l line) payment.Amount { return l.Net }))
}

func (r Report) tables() []export.Table {
	note := "Net is the sum of the amounts before it."
	monthEnd := r.monthEndTables()
	if len(monthEnd) > 0 {
		note += " Provider fees are not deducted."
	}
	if r.UnknownPayments+r.UnknownChanges > 0 {
		note += " Entries whose amount or currency is unknown are left out of the totals."
	}
	if r.PaymentsKnownLater > 0 {
		note += " Corrected includes " + plural.Grouped(r.PaymentsKnownLater, "payment", "payments") + " credited before the amount was known."
	}
	tables := []export.Table{lineFields(r.Kinds()).Table("Totals by currency", note, r.lines(""))}
	tables = append(tables, monthEnd...)
	if len(r.Late) > 0 {
		tables = append(tables, r.lateTable())
	}
	if len(r.Beside) > 0 {
		tables = append(tables, r.besideTable())
	}
	var bySource, byDate []line
	for _, source := range r.BySource {
		bySource = append(bySource, source.lines(source.Source)...)
	}
	title, layout := "month", monthLayout
	if r.Daily() {
		title, layout = "day", time.DateOnly
	}
	for _, part := range r.Parts {
		byDate = append(byDate, part.lines(part.From.Format(layout))...)
	}
	label := func(l line) string { return l.label }
	if totals := r.Checks.ProviderTotals(); len(totals) > 0 {
		tables = append(tables, providerTable(totals))
	}
	return append(tables, r.checkTable(),
		lineFields(r.Kinds(), export.TextField("source", "Source", label)).Table("By source", "", bySource),
		lineFields(r.Kinds(), export.TextField("date", "Date", label)).Table("By "+title, "", byDate))
}

func (r Report) lateTable() export.Table {
	return export.Fields[LateTotal]{
		export.TextField("month", "Closed month", func(l LateTotal) string { return l.Month.Name() }),
		export.TextField("currency", "Currency", func(l LateTotal) string { return cmp.Or(l.Currency, "unknown") }),
		export.IntegerField("entries", "Entries", func(l LateTotal) int64 { return l.Entries }),
		export.OptionalAmountField("amount", "Amount", "", func(l LateTotal) payment.Amount { return l.Amount }),
	}.Table("Adjustments to closed months", "Missed payments and other changes to a month that was already closed. They are included in the totals above.", r.Late)
}

func (r Report) besideTable() export.Table {
	return export.Fields[BesideTotal]{
		export.TextField("currency", "Coin or currency", func(b BesideTotal) string { return b.Currency }),
		export.OptionalAmountField("network_fees", "Network fees", "", func(b BesideTotal) payment.Amount { return b.NetworkFees }),
		export.OptionalAmountField("overpaid", "Overpaid", "", func(b BesideTotal) payment.Amount { return b.Overpaid }),
		export.OptionalAmountField("provider_fees", "Provider fees", "", func(b BesideTotal) payment.Amount { return b.ProviderFees }),
	}.Table("Fees and overpayments", "As reported with each payment. They are not included in the totals above.", r.Beside)
}

func providerTable(totals []SourceTotal) export.Table {
	return export.Fields[SourceTotal]{
		export.TextField("source", "Source", func(t SourceTotal) string { return t.Source }),
		export.TextField("currency", "Currency", func(t SourceTotal) string { return t.Currency }),
		export.AmountField("provider", "Provider", "", func(t SourceTotal) payment.Amount { return t.Provider }),
		export.AmountField("ours", "Our books", "", func(t SourceTotal) payment.Amount { return t.Ours }),
		export.AmountField("difference", "Difference", "", func(t SourceTotal) payment.Amount { return t.Difference }),
	}.Table("Sales compared with the provider", "Before refunds and disputes. The provider's total is known once complete runs cover the whole month.", totals)
}

func (r Report) checkTable() export.Table {
	note := "A day is covered when complete runs include all of it. Open mismatches are counted whatever their date."
	if r.Closing != nil {
		note += " Both are shown as they were when the month was closed."
	}
	return export.Fields[Check]{
		export.TextField("source", "Source", func(c Check) string { return cmp.Or(c.Source, "(none)") }),
		export.TextField("covered", "Days covered", func(c Check) string { return fmt.Sprintf("%d of %d", c.CoveredDays, c.Days) }),
		export.TextField("uncovered", "Not covered", func(c Check) string { return DescribeDays(c.Uncovered) }),
		export.IntegerField("open_mismatches", "Open mismatches", func(c Check) int64 { return c.OpenMismatches }),
	}.Table("Reconciliation", note, r.Checks)
}

// flatTable is the whole report in the one table that a CSV file holds, always with the same columns.
func (r Report) flatTable() export.Table {
	lines, beside, late := r.lines(""), map[string]BesideTotal{}, map[string]payment.Amount{}
	for _, b := range r.Beside {
		if beside[b.Currency] = b; !slices.ContainsFunc(lines, func(l line) bool { return l.Currency == b.Currency }) {
			lines = append(lines, line{CurrencyTotal: CurrencyTotal{Currency: b.Currency}})
		}
	}
	for _, l := range r.Late {
		late[l.Currency] = late[l.Currency].Add(l.Amount)
	}
	closing := cmp.Or(r.Closing, &Closing{})
	return append(lineFields(rules.EntryKinds(),
		export.TimeField("from", "", func(line) time.Time { return r.From }),
		export.TimeField("to", "", func(line) time.Time { return r.To }),
		export.TextField("time_zone", "", func(line) string { return r.Zone.String() }),
		export.TextField("source", "", func(line) string { return r.Source })),
		export.OptionalAmountField("adjustments", "", "", func(l line) payment.Amount { return late[l.Currency] }),
		export.OptionalAmountField("network_fees", "", "", func(l line) payment.Amount { return beside[l.Currency].NetworkFees }),
		export.OptionalAmountField("overpaid", "", "", func(l line) payment.Amount { return beside[l.Currency].Overpaid }),
		export.OptionalAmountField("provider_fees", "", "", func(l line) payment.Amount { return beside[l.Currency].ProviderFees }),
		export.TextField("signer", "", func(line) string { return closing.Signer }),
		export.IDField("digest", "", func(line) string { return closing.Digest }),
	).Table("", "", lines)
}
