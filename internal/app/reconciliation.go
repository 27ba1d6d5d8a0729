package app

import (
	"context"
	"time"

	"tallyhook/internal/api"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/reconcile"
)

// ReconciliationConfig is the settings of reconciliation.
type ReconciliationConfig struct {
	ReconcileGrace time.Duration `default:"30s" help:"How long a run waits for a payment's webhook that is still being processed."`
}

// Reconciliation is the services of reconciliation.
type Reconciliation struct {
	Runs *reconcile.Service
}

func (a *App) wireReconciliation(context.Context) error {
	a.Runs = reconcile.NewService(reconcile.Options{
		Pool: a.Pool, Sources: a.Sources, Ledger: a.Ledger, Files: a.Tasks, Logger: a.Logger, Now: a.Now, Grace: a.Config.ReconcileGrace,
	})
	a.loops = append(a.loops, a.Runs.Work)
	a.API.Mount(api.NewRuns(a.Pool, a.Runs))
	a.Pages.Mount(dashboard.RunPages{DB: a.Pool, Sources: a.Sources, Runs: a.Runs, Now: a.Now}, dashboard.StatementPages{Sources: a.Sources, Runs: a.Runs})
	return nil
}
