package templates

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/reports"
	"tallyhook/internal/sources"
	"tallyhook/web/templates/kit"
)

// MaxOverviewCount is where the overview stops counting.
const MaxOverviewCount = deliveries.MaxCountedBacklog

// Overview is how things stand.
type Overview struct {
	Alerts   []alerts.Alert
	Credited reports.Recent
	// AtStake sums up the open mismatches.
	AtStake []mismatches.Total
	Sources []SourceStanding
	Traffic deliveries.Traffic
	Latency deliveries.Latency
	// Refused is how many requests to webhook URLs were refused in the last 24 hours.
	Refused int64
	Waiting WaitingWork
	// Setup is nil once the first steps are behind.
	Setup *Setup
}

// SourceStanding is how far one source is reconciled, and when it was last heard from.
type SourceStanding struct {
	*sources.Source
	Reach reconcile.Reach
	// LastRun and LastWebhook are zero if there has been none.
	LastRun        reconcile.Run
	LastWebhook    time.Time
	OpenMismatches int64
}

// WaitingWork is what has been received and is not finished.
type WaitingWork struct {
	Events deliveries.Backlog
	// Unsent notifications are pending.
	Unsent      int64
	Undelivered []Undelivered
	// WithoutOrder are payments that wait for their order.
	WithoutOrder, OpenDisputes int64
}

// Undelivered counts the failed notifications of one destination.
type Undelivered struct {
	Destination string
	Count       int64
}

// Setup is how far the first steps have come, beyond what the sources tell.
type Setup struct {
	HasDelivery, HasDestination bool
}

func (o Overview) openMismatches() (count int64) {
	for _, total := range o.AtStake {
		count += int64(total.Count)
	}
	return count
}

// verdict answers whether every payment was credited. It says yes only as far as runs have checked.
func (o Overview) verdict(ctx context.Context) (tone kit.Tone, verdict, detail string) {
	var unchecked int64
	var through time.Time
	for _, source := range o.Sources {
		if !source.isReconciled() {
			unchecked++
		} else if through.IsZero() || source.Reach.Through.Before(through) {
			through = source.Reach.Through
		}
	}
	var open []string
	note := func(count int64, one, many string) {
		if count == 1 {
			open = append(open, "1 "+one+".")
		} else if count > 1 {
			open = append(open, kit.CappedCount(count, MaxOverviewCount)+" "+many+".")
		}
	}
	note(o.openMismatches(), "mismatch needs a decision", "mismatches need a decision")
	note(o.Waiting.Events.Failed, "event keeps failing", "events keep failing")
	// An alert that only reports a repair asks nothing of anyone.
	if slices.ContainsFunc(o.Alerts, func(alert alerts.Alert) bool { return alertTone(alert) != kit.Info }) {
		note(int64(len(o.Alerts)), "alert is open", "alerts are open")
	}
	needsPerson := len(open) > 0
	note(o.Waiting.WithoutOrder, "payment is waiting for its order", "payments are waiting for their order")
	note(unchecked, "source is not fully reconciled", "sources are not fully reconciled")
	switch detail = strings.Join(open, " "); {
	case needsPerson:
		return kit.Warning, "Something needs your attention.", detail
	case len(open) > 0:
		return kit.Info, "No mismatch is open, but not every payment is confirmed yet.", detail
	case through.IsZero():
		return kit.Info, "No mismatch is open.", "There is no source left to reconcile."
	}
	return kit.Good, "The books agree with your providers.", "Every source is reconciled through " + kit.FormatTime(ctx, through) + ", and no mismatch is open."
}

type overviewQueue struct {
	label, address string
	count          int64
	tone           kit.Tone
}

func (w WaitingWork) queues() []overviewQueue {
	queues := []overviewQueue{
		{"Events to process", "/deliveries?status=pending&decision=undecided", w.Events.Pending, kit.Waiting},
		{"Events that keep failing", "/deliveries?status=failed&decision=undecided", w.Events.Failed, kit.Bad},
		{"Payments waiting for their order", "/payments?standing=waiting", w.WithoutOrder, kit.Waiting},
		{"Open disputes", "/disputes?status=open&mode=live", w.OpenDisputes, kit.Warning},
		{"Notifications to send", "/notifications?status=pending", w.Unsent, kit.Waiting},
	}
	for _, failed := range w.Undelivered {
		address := kit.Address("/notifications", url.Values{"destination": {failed.Destination}, "status": {"failed"}})
		queues = append(queues, overviewQueue{"Failed notifications to " + failed.Destination, address, failed.Count, kit.Bad})
	}
	return queues
}
