package app

import (
	"time"

	"tallyhook/internal/api"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/notify"
)

// softStop is how long background jobs get to finish at a shutdown. It is well inside drainTimeout.
const softStop = 3 * time.Second

// wireInbox mounts the API of sources, deliveries and the books, and all of destinations and notifications.
func (a *App) wireInbox() {
	a.workers.SoftStopTimeout = softStop
	a.loops = append(a.loops, a.Notify.StopWhenDone)
	bulkResend := notify.NewBulkResend(a.Notify, a.Tasks)
	a.Pages.Mount(
		dashboard.AuditPages{DB: a.Pool},
		dashboard.DestinationPages{DB: a.Pool, Service: a.Notify, Sources: a.Sources},
		dashboard.NotificationPages{DB: a.Pool, Service: a.Notify, Bulk: bulkResend},
	)
	a.API.Mount(
		api.NewSources(a.Sources, a.webhookURL),
		api.NewDeliveries(a.Pool, a.Deliveries),
		api.NewBooks(a.Pool, a.Sources),
		api.Destinations{DB: a.Pool, Service: a.Notify},
		api.Notifications{DB: a.Pool, Service: a.Notify, Bulk: bulkResend},
	)
}
