package app

import (
	"context"

	"tallyhook/internal/api"
	"tallyhook/internal/dashboard"
)

func (a *App) wireInboxPages(context.Context) error {
	a.Pages.Mount(dashboard.TaskPages{Tasks: a.Tasks})
	a.API.Mount(api.NewTasks(a.Tasks))
	return nil
}
