package app

import (
	"context"

	"tallyhook/internal/api"
	"tallyhook/internal/bank"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/orders"
	"tallyhook/internal/postgres"
	"tallyhook/internal/support"
)

func (a *App) wireSite(ctx context.Context) error {
	a.Pages = dashboard.NewShell(dashboard.Config{
		Accounts: a.Accounts, Log: a.Logger, Zone: a.Zone, Now: a.Now, PublicURL: a.Config.PublicURL, DemoSignIns: a.DemoSignIns,
		Sources:        a.Sources,
		OpenMismatches: func(ctx context.Context) (int, error) { return mismatches.CountOpen(ctx, a.Pool) },
	})
	a.API = api.NewServer(api.Config{Accounts: a.Accounts, Log: a.Logger, Zone: a.Zone, PublicURL: a.Config.PublicURL})
	a.site.Handle("/", a.Pages)
	a.site.Handle(api.Prefix+"/", a.API)
	a.site.Handle("GET "+api.OpenAPIPath, a.API.OpenAPI())
	a.site.Handle("GET /metrics", a.metrics.Handler(a.Config.MetricsToken, a.Config.AdminToken))
	a.mountFeatures()
	return postgres.RetryOutages(ctx, a.Logger, func() error {
		_, err := a.Sources.Current(ctx)
		return err
	})
}

func (a *App) mountFeatures() {
	bulkResend := notify.NewBulkResend(a.Notify, a.Tasks)
	bulkDecider := mismatches.NewBulkDecider(a.Decisions, a.Tasks)
	importer := orders.NewImporter(a.Orders, a.Tasks)
	bankImporter := bank.NewImporter(a.Bank)
	supportDesk := support.New(a.Pool, a.Sources, a.Ledger, a.Notes, a.Now)

	a.Pages.Mount(
		dashboard.OverviewPage{DB: a.Pool, Sources: a.Sources, Reports: a.Reports, Alerts: a.Alerts, Now: a.Now},
		dashboard.DeliveryPages{DB: a.Pool, Deliveries: a.Deliveries, Now: a.Now},
		dashboard.PaymentPages{DB: a.Pool, Decisions: a.Decisions, Notes: a.Notes, Support: supportDesk},
		dashboard.PayoutPages{DB: a.Pool, Sources: a.Sources, Bank: a.Bank},
		dashboard.ErasurePages{Erasure: a.Erasure},
		dashboard.OrderPages{DB: a.Pool, Sources: a.Sources, Orders: a.Orders, Importer: importer, Support: supportDesk},
		dashboard.NotificationPages{DB: a.Pool, Notify: a.Notify, Bulk: bulkResend},
		dashboard.RunPages{DB: a.Pool, Sources: a.Sources, Runs: a.Runs, Now: a.Now},
		dashboard.StatementPages{Sources: a.Sources, Runs: a.Runs},
		dashboard.MonthEndPages{DB: a.Pool, Reports: a.Reports, Sources: a.Sources},
		dashboard.BankPages{DB: a.Pool, Importer: bankImporter},
		dashboard.MismatchPages{DB: a.Pool, Decisions: a.Decisions, Notes: a.Notes, Bulk: bulkDecider, Sources: a.Sources, Tasks: a.Tasks, Bank: a.Bank},
		dashboard.ReportPages{DB: a.Pool, Reports: a.Reports},
		dashboard.JournalPages{Pool: a.Pool, Reports: a.Reports},
		dashboard.ExportPages{Reports: a.Reports},
		dashboard.AlertPages{DB: a.Pool, Alerts: a.Alerts},
		dashboard.TaskPages{Tasks: a.Tasks},
		dashboard.SourcePages{DB: a.Pool, Sources: a.Sources, Intake: a.Intake, WebhookURL: a.webhookURL},
		dashboard.DestinationPages{DB: a.Pool, Notify: a.Notify, Sources: a.Sources},
		dashboard.AuditPages{DB: a.Pool},
	)
	a.API.Mount(
		api.Deliveries{DB: a.Pool, Deliveries: a.Deliveries},
		api.Payments{DB: a.Pool, Sources: a.Sources, Support: supportDesk},
		api.Customers{Erasure: a.Erasure},
		api.Orders{DB: a.Pool, Orders: a.Orders, Importer: importer},
		api.Notifications{DB: a.Pool, Notify: a.Notify, Bulk: bulkResend},
		api.Credits{DB: a.Pool},
		api.Payouts{DB: a.Pool, Bank: a.Bank},
		api.Runs{DB: a.Pool, Runs: a.Runs},
		api.Mismatches{DB: a.Pool, Decisions: a.Decisions, Notes: a.Notes},
		api.Balances{DB: a.Pool, Reports: a.Reports},
		api.Bank{DB: a.Pool, Importer: bankImporter},
		api.Reports{DB: a.Pool, Reports: a.Reports},
		api.Journal{Pool: a.Pool},
		api.Alerts{DB: a.Pool},
		api.Tasks{Tasks: a.Tasks},
		api.Sources{Sources: a.Sources, WebhookURL: a.webhookURL},
		api.Destinations{DB: a.Pool, Notify: a.Notify},
	)
}
