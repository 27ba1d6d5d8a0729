package app

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tallyhook/internal/api"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/export"
	"tallyhook/internal/reports"
)

// ReportingConfig is the settings of reports and exports.
type ReportingConfig struct {
	PDFFont    string        `group:"Exports" name:"pdf-font" placeholder:"FILE" help:"A TrueType font (.ttf) for PDFs, for scripts other than Latin, Greek and Cyrillic."`
	ExportWait time.Duration `group:"Exports" default:"20s" help:"How long an export waits for others to finish before it is refused."`
}

// Reporting is the service of reports and exports.
type Reporting struct {
	Reports *reports.Service
}

func (a *App) wireReporting(context.Context) (err error) {
	options := reports.Options{Logger: a.Logger, Now: a.Now, Zone: a.Zone, Patience: a.Config.ExportWait}
	if options.Patience <= 0 {
		return errors.New("--export-wait must be more than zero")
	}
	if a.Config.PDFFont != "" {
		if options.Font, err = export.LoadFont(a.Config.PDFFont); err != nil {
			return fmt.Errorf("--pdf-font: %w", err)
		}
	}
	a.Reports = reports.New(a.Pool, a.Sources, a.Tasks, options)
	a.loops = append(a.loops, a.Reports.Run)
	a.Pages.Mount(dashboard.ReportPages{DB: a.Pool, Reports: a.Reports, Sources: a.Sources}, dashboard.ExportPages{Reports: a.Reports, Sources: a.Sources})
	a.API.Mount(api.NewReports(a.Pool, a.Reports))
	return nil
}
