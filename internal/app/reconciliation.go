package app

import "context"

// ReconciliationConfig is the settings of reconciliation.
type ReconciliationConfig struct{}

// Reconciliation is the services of reconciliation.
type Reconciliation struct{}

func (a *App) wireReconciliation(context.Context) error { return nil }
