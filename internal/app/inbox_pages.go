package app

import (
	"context"

	"tallyhook/internal/api"
	"tallyhook/internal/dashboard"
)

func (a *App) wireInboxPages(context.Context) error {
	a.Pages.Mount(
		dashboard.OverviewPage{DB: a.Pool, Sources: a.Sources, Now: a.Now},
		dashboard.DeliveryPages{DB: a.Pool, Deliveries: a.Deliveries},
		dashboard.SourcePages{DB: a.Pool, Sources: a.Sources, Deliveries: a.Deliveries, WebhookURL: a.webhookURL},
		dashboard.TaskPages{Tasks: a.Tasks},
	)
	a.API.Mount(api.NewTasks(a.Tasks))
	return nil
}
