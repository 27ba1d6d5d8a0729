package api

import (
	"net/http"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/views"
)

// Alerts serves /alerts.
type Alerts struct {
	DB postgres.Querier
}

// Routes lists the operations.
func (a Alerts) Routes() []Route {
	return []Route{
		{
			Pattern: "GET /alerts", Permission: auth.Read, ID: "listAlerts",
			Summary: "List alerts, open and past",
			Handler: Returns(http.StatusOK, "One page, newest first.", a.list).paged().reading(listing.Describe(alerts.ReadFilter)...),
		},
	}
}

// Alert is one spell of a condition.
type Alert struct {
	ID            int64           `json:"id"`
	Kind          alerts.Kind     `json:"kind"`
	State         alerts.State    `json:"state"`
	Source        string          `json:"source" doc:"Empty unless the alert is about one source."`
	Destination   string          `json:"destination" doc:"Empty unless the alert is about one destination."`
	Title         string          `json:"title"`
	Detail        string          `json:"detail"`
	Cause         string          `json:"cause" doc:"The error that another system returned, if any."`
	URL           string          `json:"url" doc:"The dashboard page that lists what the alert is about."`
	OpenedAt      time.Time       `json:"opened_at"`
	ResolvedAt    *time.Time      `json:"resolved_at" doc:"When the alert ended, whatever its outcome."`
	Outcome       *alerts.Outcome `json:"outcome" doc:"fixed if there is evidence that the problem is over; closed if the alert ended without such evidence. Null while it is open, or if it is not known."`
	OutcomeDetail string          `json:"outcome_detail" doc:"What ended the alert."`
}

func (a Alerts) list(r *Request) (Page[Alert], error) {
	return readPage(r, a.DB, alerts.ReadFilter, alerts.List, func(alert alerts.Alert) Alert {
		return Alert{
			ID: alert.ID, Kind: alert.Kind, State: alert.State(), Source: alert.Source, Destination: alert.Destination,
			Title: alert.Title, Detail: alert.Detail, Cause: alert.Cause, URL: r.PublicURL + alert.Link, OpenedAt: alert.OpenedAt.UTC(),
			ResolvedAt: views.UTC(alert.ResolvedAt), Outcome: postgres.Null(alert.Outcome), OutcomeDetail: alert.OutcomeDetail,
		}
	})
}
