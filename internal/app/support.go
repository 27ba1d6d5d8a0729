package app

import (
	"context"

	"tallyhook/internal/api"
)

// wireSupport mounts orders, payments and search.
func (a *App) wireSupport(context.Context) error {
	a.API.Mount(api.Orders{Pool: a.Pool, Ledger: a.Ledger})
	return nil
}
