package api

import (
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/auth"
	"tallyhook/internal/postgres"
)

// Alerts serves /alerts.
type Alerts struct {
	DB postgres.Querier
}

// Routes lists the operations.
func (a Alerts) Routes() []Route {
	return []Route{{Pattern: "GET /alerts", Permission: auth.Read, Handler: a.list}}
}

type alertShape struct {
	ID          int64        `json:"id"`
	Kind        alerts.Kind  `json:"kind"`
	State       alerts.State `json:"state"`
	Source      string       `json:"source"`
	Destination string       `json:"destination"`
	Title       string       `json:"title"`
	Detail      string       `json:"detail"`
	Cause       string       `json:"cause"`
	URL         string       `json:"url"`
	OpenedAt    time.Time    `json:"opened_at"`
	ResolvedAt  *time.Time   `json:"resolved_at"`
}

func (a Alerts) list(r *Request) error {
	return serveList(r, a.DB, alerts.ParseFilter, alerts.List, func(alert alerts.Alert) alertShape {
		return alertShape{
			ID: alert.ID, Kind: alert.Kind, State: alert.State(), Source: alert.Source, Destination: alert.Destination,
			Title: alert.Title, Detail: alert.Detail, Cause: alert.Cause, URL: r.PublicURL + alert.Link, OpenedAt: alert.OpenedAt.UTC(),
			ResolvedAt: timeInUTC(alert.ResolvedAt),
		}
	})
}
