package app

import (
	"context"

	"tallyhook/internal/api"
)

func (a *App) wireMismatches(context.Context) error {
	a.API.Mount(api.NewMismatches(a.Pool, a.Ledger))
	return nil
}
