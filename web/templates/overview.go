package templates

import (
	"context"
	"net/url"
	"time"

	"github.com/shopspring/decimal"

	"tallyhook/internal/alerts"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/sources"
	"tallyhook/web/templates/kit"
)

// Where the overview stops counting.
const (
	MaxOverviewCount    = deliveries.MaxCountedBacklog
	MaxOverviewPayments = 100
)

// Overview is how things stand.
type Overview struct {
	Alerts       []alerts.Alert
	Traffic      deliveries.Traffic
	Latency      deliveries.Latency
	Waiting      WaitingWork
	Sources      []*sources.Source
	LastVerified map[string]time.Time
	// Setup is nil once the first steps are behind.
	Setup *Setup
}

// WaitingWork is what has been received and is not finished.
type WaitingWork struct {
	Events deliveries.Backlog
	// Unsent notifications are pending, and Undelivered ones have failed.
	Unsent, Undelivered int64
	// WithoutOrder are payments that wait for their order.
	WithoutOrder int64
}

// Setup is how far the first steps have come, beyond what the sources tell.
type Setup struct {
	HasDestination bool
}

func overviewPeriodName(period deliveries.Period) string {
	return map[deliveries.Period]string{deliveries.LastDay: "24 hours", deliveries.LastWeek: "7 days", deliveries.LastMonth: "30 days"}[period]
}

func (o Overview) tabs() []kit.Tab {
	var tabs []kit.Tab
	for _, period := range deliveries.Periods() {
		tabs = append(tabs, kit.Tab{Label: overviewPeriodName(period), URL: "/?range=" + string(period), Current: period == o.Traffic.Period})
	}
	return tabs
}

func (o Overview) stats(ctx context.Context) []kit.Stat {
	latency := func(label string, value time.Duration) kit.Stat {
		if o.Latency.Sample == 0 {
			return kit.Stat{Label: label, Value: "—", Note: "No deliveries yet"}
		}
		return kit.Stat{Label: label, Value: kit.FormatDuration(value), Note: "Newest " + kit.Plural(o.Latency.Sample, "delivery", "deliveries")}
	}
	open := kit.VisitOf(ctx).OpenMismatches
	mismatches := kit.Stat{Label: "Open mismatches", Value: shortCount(open), Note: "Nothing to decide", URL: "/mismatches?state=open", Tone: kit.Good}
	if open > 0 {
		mismatches.Note, mismatches.Tone = "For an admin to decide", kit.Warning
	}
	return []kit.Stat{
		{Label: "Deliveries", Value: kit.FormatCount(o.Traffic.Total), Note: "Last " + overviewPeriodName(o.Traffic.Period), URL: o.decisionAddress("")},
		latency("Latency p50", o.Latency.P50), latency("Latency p99", o.Latency.P99), mismatches,
	}
}

func (o Overview) decisionAddress(decision deliveries.Decision) string {
	return overviewListAddress(listing.Range{From: o.Traffic.Slots[0].From}, decision)
}

func overviewListAddress(span listing.Range, decision deliveries.Decision) string {
	query := url.Values{"from": {span.From.Format(time.RFC3339)}}
	if !span.To.IsZero() {
		query.Set("to", span.To.Format(time.RFC3339))
	}
	if decision != "" {
		query.Set("decision", string(decision))
	}
	return kit.Address("/deliveries", query)
}

// chart has a series for each tone, since eleven colours could not be told apart.
func (o Overview) chart(ctx context.Context) kit.Chart {
	unit, layout := "day", "Jan 2"
	if o.Traffic.Period == deliveries.LastDay {
		unit, layout = "hour", "15:04"
	}
	chart := kit.Chart{
		Label: "Deliveries per " + unit + " (" + kit.ZoneName(ctx, o.Traffic.Slots[len(o.Traffic.Slots)-1].From) + ")",
		Series: []kit.ChartSeries{
			{Label: "Applied", Tone: kit.Good},
			{Label: "Repeat or stale", Tone: kit.Neutral},
			{Label: "Ignored", Tone: kit.Info},
			{Label: "Unknown order", Tone: kit.Waiting},
			{Label: "Held or malformed", Tone: kit.Warning},
			{Label: "Rejected", Tone: kit.Bad},
		},
	}
	for _, slot := range o.Traffic.Slots {
		byTone := map[kit.Tone]int64{}
		for decision, count := range slot.Counts {
			byTone[decisionTone(decision)] += count
		}
		bar := kit.ChartBar{Label: slot.From.Format(layout), URL: overviewListAddress(slot.Range, "")}
		for _, series := range chart.Series {
			bar.Values = append(bar.Values, decimal.NewFromInt(byTone[series.Tone]))
		}
		chart.Bars = append(chart.Bars, bar)
	}
	return chart
}

type overviewQueue struct {
	label, address string
	count, limit   int64
	tone           kit.Tone
}

func (w WaitingWork) queues() []overviewQueue {
	return []overviewQueue{
		{"Events to process", "/deliveries?status=pending", w.Events.Pending, MaxOverviewCount, kit.Waiting},
		{"Events that keep failing", "/deliveries?status=failed", w.Events.Failed, MaxOverviewCount, kit.Bad},
		{"Payments waiting for their order", "/payments?standing=waiting", w.WithoutOrder, MaxOverviewPayments, kit.Waiting},
		{"Notifications to send", "/notifications?status=pending", w.Unsent, MaxOverviewCount, kit.Waiting},
		{"Notifications that failed", "/notifications?status=failed", w.Undelivered, MaxOverviewCount, kit.Bad},
	}
}
