package app

import (
	"context"

	"tallyhook/internal/api"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/ledger"
)

func (a *App) wireMismatches(context.Context) error {
	a.API.Mount(api.NewMismatches(a.Pool, a.Ledger))
	a.Pages.Mount(dashboard.MismatchPages{
		DB: a.Pool, Ledger: a.Ledger, Bulk: ledger.NewBulkDecider(a.Ledger, a.Tasks), Sources: a.Sources, Tasks: a.Tasks,
	})
	return nil
}
