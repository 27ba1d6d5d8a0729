package dashboard

import (
	"cmp"
	"context"
	"errors"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
)

// OverviewPage shows how things stand.
type OverviewPage struct {
	DB      postgres.Querier
	Sources *sources.Store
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
	set, err := p.Sources.Current(ctx)
	if err != nil {
		return err
	}
	overview := templates.Overview{Sources: set.All()}
	var errs [5]error
	overview.Traffic, errs[0] = deliveries.FindTraffic(ctx, p.DB, period, p.Now().In(r.Zone))
	overview.Latency, errs[1] = deliveries.RecentLatency(ctx, p.DB)
	overview.LastVerified, errs[2] = deliveries.LastVerified(ctx, p.DB)
	overview.Alerts, errs[3] = alerts.ListOpen(ctx, p.DB)
	overview.Waiting, errs[4] = p.waiting(ctx)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	if overview.Setup, err = p.setup(ctx); err != nil {
		return err
	}
	return r.Render(templates.OverviewPage(overview))
}

func (p OverviewPage) waiting(ctx context.Context) (waiting templates.WaitingWork, err error) {
	var errs [4]error
	var payments listing.Page[*rules.Payment]
	waiting.Events, errs[0] = deliveries.FindBacklog(ctx, p.DB)
	waiting.Unsent, errs[1] = notify.Count(ctx, p.DB, notify.Filter{Status: notify.Pending}, templates.MaxOverviewCount)
	waiting.Undelivered, errs[2] = notify.Count(ctx, p.DB, notify.Filter{Status: notify.Failed}, templates.MaxOverviewCount)
	payments, errs[3] = ledger.ListPayments(ctx, p.DB, ledger.PaymentFilter{Standing: rules.Waiting}, listing.Request{Limit: templates.MaxOverviewPayments})
	waiting.WithoutOrder = int64(len(payments.Rows))
	return waiting, errors.Join(errs[:]...)
}

// setup is nil once a payment has been recorded.
func (p OverviewPage) setup(ctx context.Context) (*templates.Setup, error) {
	payments, err := ledger.ListPayments(ctx, p.DB, ledger.PaymentFilter{}, listing.Request{Limit: 1})
	if err != nil || len(payments.Rows) > 0 {
		return nil, err
	}
	destinations, err := notify.Destinations(ctx, p.DB)
	return &templates.Setup{HasDestination: len(destinations) > 0}, err
}
