package dashboard

import (
	"tallyhook/internal/alerts"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/web/templates"
)

// AlertPages show alerts and their channels.
type AlertPages struct {
	DB     postgres.Querier
	Alerts *alerts.Service
}

// Routes lists the pages.
func (p AlertPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /alerts", Permission: auth.Read, Handler: p.list},
		{Pattern: "POST /alerts/test", Permission: auth.Configure, Handler: p.test},
	}
}

func (p AlertPages) list(r *Request) error {
	request, err := listing.ParseRequest(r.URL.Query())
	if err != nil {
		return err
	}
	view := templates.AlertsView{EvaluatedAt: p.Alerts.EvaluatedAt()}
	if view.Open, err = p.Alerts.ListOpen(r.Context()); err != nil {
		return err
	}
	if view.Past, err = alerts.List(r.Context(), p.DB, alerts.Filter{State: alerts.Resolved}, request); err != nil {
		return err
	}
	if view.Channels, err = p.Alerts.Channels(r.Context()); err != nil {
		return err
	}
	return r.Render(templates.AlertsPage(view))
}

func (p AlertPages) test(r *Request) error {
	if err := p.Alerts.SendTest(r.Context(), r.Actor()); err != nil {
		return r.Refuse("/alerts", err)
	}
	return r.Done("/alerts", "Every channel accepted the test. Check that it arrived.")
}
