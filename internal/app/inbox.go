package app

import (
	"tallyhook/internal/api"
	"tallyhook/internal/dashboard"
)

// wireInbox mounts sources, deliveries, destinations, notifications and tasks.
func (a *App) wireInbox() {
	a.Pages.Mount(dashboard.AuditPages{DB: a.Pool})
	a.API.Mount(
		api.NewSources(a.Sources, a.webhookURL),
		api.NewDeliveries(a.Pool, a.Deliveries),
		api.NewBooks(a.Pool, a.Sources),
	)
}
