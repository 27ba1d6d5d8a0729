package app

import "context"

// ReportingConfig is the settings of reporting.
type ReportingConfig struct{}

// Reporting is the services of reporting.
type Reporting struct{}

func (a *App) wireReporting(context.Context) error { return nil }
