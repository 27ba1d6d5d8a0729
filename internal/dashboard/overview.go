package dashboard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/reports"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
)

// OverviewPage shows how things stand.
type OverviewPage struct {
	DB      postgres.Querier
	Sources *sources.Store
	Reports *reports.Service
	Alerts  *alerts.Service
	Now     func() time.Time
}

// Routes lists the page.
func (p OverviewPage) Routes() []Route {
	return []Route{{Pattern: "GET /{$}", Permission: auth.Read, Handler: p.show}}
}

func (p OverviewPage) show(r *Request) error {
	params := listing.NewParams(r.URL.Query(), r.Zone)
	period := cmp.Or(listing.Choice(params, "range", deliveries.Periods()), deliveries.LastDay)
	if err := params.Err(); err != nil {
		return err
	}
	ctx := r.Context()
	var overview templates.Overview
	var errs [8]error
	overview.Alerts, errs[0] = p.Alerts.ListOpen(ctx)
	overview.Credited, errs[1] = p.Reports.Recent(ctx)
	overview.AtStake, errs[2] = mismatches.Totals(ctx, p.DB, mismatches.Filter{State: rules.Open})
	overview.Sources, errs[3] = p.standings(ctx)
	overview.Traffic, errs[4] = deliveries.FindTraffic(ctx, p.DB, period, p.Now().In(r.Zone))
	overview.Latency, errs[5] = deliveries.RecentLatency(ctx, p.DB)
	overview.Waiting, errs[6] = p.waiting(ctx)
	overview.Refused, errs[7] = deliveries.RefusedLastDay(ctx, p.DB, p.Now())
	err := errors.Join(errs[:]...)
	if err != nil {
		return err
	}
	if overview.Setup, err = p.setup(ctx, overview.Sources); err != nil {
		return err
	}
	return r.Render(templates.OverviewPage(overview))
}

func (p OverviewPage) standings(ctx context.Context) ([]templates.SourceStanding, error) {
	set, setErr := p.Sources.Current(ctx)
	runs, runsErr := reconcile.Latest(ctx, p.DB)
	webhooks, webhooksErr := deliveries.LastVerified(ctx, p.DB)
	if err := errors.Join(setErr, runsErr, webhooksErr); err != nil {
		return nil, err
	}
	var standings []templates.SourceStanding
	for _, source := range set.All() {
		reach, reachErr := reconcile.FindReach(ctx, p.DB, source, p.Now())
		open, openErr := mismatches.Count(ctx, p.DB, mismatches.Filter{Source: source.Name, State: rules.Open}, templates.MaxOverviewCount)
		if err := errors.Join(reachErr, openErr); err != nil {
			return nil, err
		}
		standings = append(standings, templates.SourceStanding{
			Source: source, Reach: reach, LastRun: runs[source.Name], LastWebhook: webhooks[source.Name], OpenMismatches: open,
		})
	}
	return standings, nil
}

func (p OverviewPage) waiting(ctx context.Context) (waiting templates.WaitingWork, err error) {
	const limit = templates.MaxOverviewCount
	var errs [5]error
	waiting.Events, errs[0] = deliveries.FindBacklog(ctx, p.DB)
	waiting.Unsent, errs[1] = notify.Count(ctx, p.DB, notify.Filter{Status: notify.Pending}, limit)
	waiting.Undelivered, errs[2] = p.undelivered(ctx)
	waiting.WithoutOrder, errs[3] = ledger.CountPayments(ctx, p.DB, ledger.PaymentFilter{Standing: rules.Waiting}, limit)
	waiting.OpenDisputes, errs[4] = ledger.CountDisputes(ctx, p.DB, ledger.RecordFilter{Status: string(payment.DisputeOpen), Mode: ledger.Live}, limit)
	return waiting, errors.Join(errs[:]...)
}

// undelivered leaves out removed destinations, whose notifications cannot be resent.
func (p OverviewPage) undelivered(ctx context.Context) (failed []templates.Undelivered, err error) {
	destinations, err := notify.Destinations(ctx, p.DB)
	if err != nil {
		return nil, err
	}
	for _, destination := range destinations {
		count, err := notify.Count(ctx, p.DB, notify.Filter{Destination: destination.Name, Status: notify.Failed}, templates.MaxOverviewCount)
		if err != nil {
			return nil, err
		}
		if count > 0 {
			failed = append(failed, templates.Undelivered{Destination: destination.Name, Count: count})
		}
	}
	return failed, nil
}

// setup is nil once a payment has been recorded.
func (p OverviewPage) setup(ctx context.Context, standings []templates.SourceStanding) (*templates.Setup, error) {
	payments, err := ledger.ListPayments(ctx, p.DB, ledger.PaymentFilter{}, listing.Request{Limit: 1})
	if err != nil || len(payments.Rows) > 0 {
		return nil, err
	}
	destinations, err := notify.Destinations(ctx, p.DB)
	heard := slices.ContainsFunc(standings, func(s templates.SourceStanding) bool { return !s.LastWebhook.IsZero() })
	return &templates.Setup{HasDelivery: heard, HasDestination: len(destinations) > 0}, err
}
