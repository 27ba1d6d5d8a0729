package app

import (
	"context"

	"tallyhook/internal/api"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/ledger"
	"tallyhook/internal/reconcile/inquiry"
)

// wireSupport mounts orders, payments and search.
func (a *App) wireSupport(context.Context) error {
	importer, inquiries := ledger.NewImporter(a.Ledger, a.Tasks), inquiry.New(a.Pool, a.Sources, a.Ledger)
	a.API.Mount(
		api.Orders{Pool: a.Pool, Ledger: a.Ledger, Importer: importer},
		api.Checks{Sources: a.Sources, Inquiries: inquiries},
	)
	a.Pages.Mount(
		dashboard.OrderPages{DB: a.Pool, Sources: a.Sources, Ledger: a.Ledger, Importer: importer, Inquiries: inquiries},
		dashboard.PaymentPages{DB: a.Pool, Sources: a.Sources, Ledger: a.Ledger, Inquiries: inquiries},
	)
	return nil
}
