package templates

import (
	"context"
	"net/url"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reports"
	"tallyhook/web/templates/kit"
)

// reportValues makes a query of names and values in turn, without the empty values.
func reportValues(pairs ...string) url.Values {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return query
}

// reportInstant is a bound in a URL. It carries its offset, since a closed month keeps its own zone.
func reportInstant(moment time.Time) string {
	if moment.IsZero() {
		return ""
	}
	return moment.UTC().Format(time.RFC3339Nano)
}

// reportEntries is the filter of the entries that a report adds up, narrowed by further names and values.
func reportEntries(span listing.Range, source string, pairs ...string) url.Values {
	return reportValues(append([]string{
		"by", string(ledger.ByEffect), "from", reportInstant(span.From), "to", reportInstant(span.To),
		"source", source, "mode", string(ledger.Live), "kind", string(ledger.AnyEntryKind),
	}, pairs...)...)
}

func reportRows(report reports.Report, pairs ...string) string {
	return kit.Address("/credits", reportEntries(report.Range, report.Source, pairs...))
}

// reportFigureRows opens the entries behind one figure: those of a kind, or for the net all.
func reportFigureRows(report reports.Report, currency string, kind rules.EntryKind) string {
	return reportRows(report, "currency", currency, "kind", string(kind), "with", string(ledger.KnownAmount))
}

func reportLateRows(report reports.Report, late reports.LateTotal) string {
	with := ledger.KnownAmount
	if late.Currency == "" {
		with = ledger.UnknownAmount
	}
	return reportRows(report, "adjusts", string(late.Month), "currency", late.Currency, "with", string(with))
}

// reportQuery asks for this very report again, even after the present month has ended.
func reportQuery(report reports.Report) url.Values {
	if report.Month != "" {
		return reportValues("month", string(report.Month), "source", report.Source)
	}
	return reportValues("from", reportInstant(report.From), "to", reportInstant(report.To), "source", report.Source)
}

func reportTabs(ctx context.Context, report reports.Report) []kit.Tab {
	zone := kit.VisitOf(ctx).Zone
	month := reports.MonthOf(report.From.Add(report.To.Sub(report.From)/2), zone)
	return []kit.Tab{
		{Label: "Month", Current: !asksForRange(ctx), URL: kit.Address("/reports", reportValues("month", string(month), "source", report.Source))},
		{Label: "Range", Current: asksForRange(ctx), URL: kit.Address("/reports", reportValues(
			"from", report.From.In(zone).Format(time.DateOnly), "to", report.To.In(zone).Format(time.DateOnly), "source", report.Source))},
	}
}

func reportMonthOptions(months []reports.MonthState, chosen reports.Month) (options []kit.Option) {
	if chosen != "" && !slices.ContainsFunc(months, func(m reports.MonthState) bool { return m.Month == chosen }) {
		months = append(slices.Clone(months), reports.MonthState{Month: chosen})
	}
	for _, month := range months {
		option := kit.Option{Value: string(month.Month), Label: month.Month.Name()}
		if month.Closed {
			option.Label = month.Month.ShortName() + ", closed"
		}
		options = append(options, option)
	}
	return options
}

// reportChartCurrency is the currency that the URL asks for, or else the one with most payments.
func reportChartCurrency(ctx context.Context, report reports.Report) string {
	if asked := report.In(kit.VisitOf(ctx).URL.Query().Get("chart")); asked.Net.Known() {
		return asked.Currency
	}
	return slices.MaxFunc(report.Currencies, func(a, b reports.CurrencyTotal) int { return int(a.Payments - b.Payments) }).Currency
}

func reportChartTabs(ctx context.Context, report reports.Report) (tabs []kit.Tab) {
	for _, total := range report.Currencies {
		tabs = append(tabs, kit.Tab{
			Label: kit.Printable(total.Currency), URL: kit.AddressWith(ctx, "chart", total.Currency) + "#chart", Current: total.Currency == reportChartCurrency(ctx, report),
		})
	}
	return tabs
}

func reportChart(report reports.Report, currency string) kit.Chart {
	chart := kit.Chart{Label: "Net per month", Unit: currency, Series: []kit.ChartSeries{{Label: "Net", Tone: kit.Good}}}
	if slices.ContainsFunc(report.Parts, func(part reports.Part) bool { return part.In(currency).Net.Sign() < 0 }) {
		chart.Series = append(chart.Series, kit.ChartSeries{Label: "Negative net", Tone: kit.Bad})
	}
	layout := "Jan 2006"
	if report.Daily() {
		chart.Label, layout = "Net per day", "2 Jan"
	}
	for _, part := range report.Parts {
		net := part.In(currency).Net.Decimal()
		chart.Bars = append(chart.Bars, kit.ChartBar{
			Label: part.From.Format(layout), URL: kit.Address("/credits", reportEntries(part.Range, report.Source, "currency", currency, "with", string(ledger.KnownAmount))),
			Values: []decimal.Decimal{decimal.Max(net, decimal.Zero), decimal.Min(net, decimal.Zero)},
		})
	}
	return chart
}
