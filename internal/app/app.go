// Package app wires the product together, for the server, the demo and the tests.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"tallyhook/internal/alerts"
	"tallyhook/internal/api"
	"tallyhook/internal/auth"
	"tallyhook/internal/bank"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/deliveries/intake"
	"tallyhook/internal/deliveries/process"
	"tallyhook/internal/erasure"
	"tallyhook/internal/export"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/metrics"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notes"
	"tallyhook/internal/notify"
	"tallyhook/internal/orders"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/admission"
	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/reports"
	"tallyhook/internal/retention"
	"tallyhook/internal/sources"
	"tallyhook/internal/tasks"
	"tallyhook/web/templates"
)

// Environment is what the server runs on.
type Environment struct {
	DatabaseURL string
	// DatabaseDir is the folder of the private database, whose disk is watched. It is empty for any other.
	DatabaseDir string
	Keys        *keyring.Keyring
	Logger      *slog.Logger
	Version     string
	// Now is the clock of sources, deliveries, the books and the pages; time.Now if nil.
	// Queues, leases, sign-ins and the audit log go by the database's clock, which all copies share.
	Now         func() time.Time
	DemoSignIns []templates.DemoSignIn
	// OnOverload, if set, is told whenever the limit on connections or on the bytes of requests is met.
	OnOverload func()
}

// App is one copy of the server.
type App struct {
	Config Config
	Environment
	Zone *time.Location

	Pool       *pgxpool.Pool
	Accounts   *auth.Accounts
	Sources    *sources.Store
	Tasks      *tasks.Service
	Notify     *notify.Service
	Ledger     *ledger.Service
	Orders     *orders.Service
	Notes      *notes.Service
	Decisions  *mismatches.Service
	Intake     *intake.Service
	Deliveries *deliveries.Service
	Bank       *bank.Service
	Runs       *reconcile.Service
	Reports    *reports.Service
	Alerts     *alerts.Service
	Retention  *retention.Service
	Erasure    *erasure.Service

	Pages *dashboard.Shell
	API   *api.Server

	shares     *postgres.Shares
	health     *postgres.Health
	intakePool *pgxpool.Pool
	metrics    *metrics.Metrics
	guard      *admission.Guard
	// jobs only inserts; workers configures the client that Serve starts.
	jobs    *river.Client[pgx.Tx]
	workers *river.Config
	// loops run for as long as the server does.
	loops []func(context.Context)
	// site is every route but the webhook endpoint.
	site *http.ServeMux
}

// New connects, migrates and wires. It starts nothing: call Serve, and Close afterwards.
func New(ctx context.Context, config Config, environment Environment) (*App, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	a := &App{Config: config, Environment: environment, metrics: metrics.New(environment.Version), site: http.NewServeMux()}
	a.Zone, _ = config.zone()
	a.Logger = slog.New(requestIDHandler{a.Logger.Handler()})
	if a.Now == nil {
		a.Now = time.Now
	}
	steps := []func(context.Context) error{a.connect, a.wireCore, a.wireDeliveries, a.useKey, a.wireBookkeeping, a.wireMonitoring, a.wireSite}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			a.Close()
			return nil, err
		}
	}
	return a, nil
}

// Close closes the database connections.
func (a *App) Close() {
	for _, pool := range []*pgxpool.Pool{a.Pool, a.intakePool} {
		if pool != nil {
			pool.Close()
		}
	}
}

func (a *App) connect(ctx context.Context) (err error) {
	a.shares = postgres.NewShares(a.Config.Connections)
	if a.Pool, err = a.shares.Open(ctx, a.DatabaseURL); err != nil {
		return err
	}
	if err := postgres.RetryOutages(ctx, a.Logger, func() error { return postgres.Migrate(ctx, a.Pool, a.Logger) }); err != nil {
		return err
	}
	a.loops = append(a.loops, func(ctx context.Context) { postgres.BuildIndexes(ctx, a.Pool, a.Logger) })
	a.health = postgres.NewHealth(a.Pool)
	if a.intakePool, err = a.health.WatchedPool(ctx, intake.Connections); err != nil {
		return err
	}
	quiet := slog.New(warningsOnly{a.Logger.Handler()})
	a.workers = &river.Config{Logger: quiet, Workers: river.NewWorkers(), Queues: map[string]river.QueueConfig{}, SoftStopTimeout: softStop}
	a.jobs, err = river.NewClient(riverpgxv5.New(a.Pool), &river.Config{Logger: quiet})
	return err
}

func (a *App) wireCore(context.Context) (err error) {
	a.Accounts, err = auth.New(a.Pool, a.Keys, auth.Config{
		AdminToken: a.Config.AdminToken, OnAdminRemoved: ledger.WithdrawApprovals,
		SSO: auth.SSOConfig{Issuer: a.Config.OIDCIssuer, ClientID: a.Config.OIDCClientID, ClientSecret: a.Config.OIDCClientSecret},
	})
	if err != nil {
		return err
	}
	thresholds, err := rules.ParseThresholds(a.Config.SecondApproval)
	if err != nil {
		return fmt.Errorf("--second-approval: %w", err)
	}
	a.Sources = sources.NewStore(a.Pool, a.Keys, a.Now)
	a.Tasks = tasks.New(a.Pool, a.jobs, a.Logger)
	a.Notify = notify.New(a.Pool, a.Keys, a.Sources, a.Tasks, a.jobs, notify.Options{
		Logger: a.Logger, Now: a.Now, RetrySchedule: a.Config.NotifyRetries, OnAttempt: a.metrics.Attempted,
		LatestEvent: func(ctx context.Context, source string) (provider.Request, error) {
			return deliveries.LatestWebhook(ctx, a.Pool, source)
		},
	})
	a.Ledger = ledger.New(a.Pool, a.Sources, a.Notify, ledger.Options{Now: a.Now, SecondApproval: thresholds, Zone: a.Zone})
	a.Orders = orders.New(a.Pool, a.Sources, a.Ledger, orders.Options{Logger: a.Logger, Now: a.Now})
	a.Notes = notes.New(a.Pool, a.Now)
	a.Decisions = mismatches.New(a.Pool, a.Sources, a.Ledger)
	a.Notify.Register(a.workers)
	a.loops = append(a.loops, a.Orders.Run, a.Notify.StopWhenDone)
	return nil
}

func (a *App) wireDeliveries(context.Context) error {
	queued, recent, answers := deliveries.NewSignals(), deliveries.NewRecent(), deliveries.NewAnswers()
	a.Intake = intake.New(
		intake.Dependencies{Pool: a.Pool, IntakePool: a.intakePool, Sources: a.Sources, Queued: queued, Recent: recent, Answers: answers},
		intake.Options{Logger: a.Logger, Now: a.Now, MaxBody: a.Config.MaxBodyBytes, RejectedBytes: a.Config.RejectedMiB << 20, OnAnswer: a.metrics.Answered, OnRefusal: a.metrics.Refused})
	a.guard = a.newGuard()
	balance := payouts.NewQueue(a.Pool, a.Logger, a.Now)
	processor := process.New(
		process.Dependencies{Pool: a.Pool, Sources: a.Sources, Ledger: a.Ledger, Outbox: a.Notify, Balance: balance, Queued: queued, Recent: recent, Answers: answers},
		process.Options{Logger: a.Logger, Now: a.Now, RetryWaits: a.Config.EventRetries, OnDecision: a.metrics.Decided})
	a.Deliveries = deliveries.New(deliveries.Dependencies{Pool: a.Pool, Sources: a.Sources, Ledger: a.Ledger, Tasks: a.Tasks, Queued: queued, Now: a.Now, MaxBody: a.Config.MaxBodyBytes})
	a.Erasure = erasure.New(a.Pool, a.Sources, a.Logger)
	a.loops = append(a.loops, a.Intake.Run, processor.Run, a.Erasure.Run, func(ctx context.Context) { balance.Run(ctx, a.Bank.Review) })
	return nil
}

// useKey refuses a wrong secret key, and completes a rotation to a new one.
func (a *App) useKey(ctx context.Context) error {
	return postgres.RetryOutages(ctx, a.Logger, func() error { return a.checkAndRotateKey(ctx) })
}

func (a *App) checkAndRotateKey(ctx context.Context) error {
	err := a.Keys.Check(ctx, a.Pool)
	if errors.Is(err, keyring.ErrWrongKey) {
		return fmt.Errorf("%w: set TALLYHOOK_SECRET_KEY to the right one, or to change keys put the old one in TALLYHOOK_PREVIOUS_SECRET_KEYS", err)
	}
	if err != nil || !a.Keys.Rotating() {
		return err
	}
	if err := errors.Join(a.Sources.Reseal(ctx), a.Notify.Reseal(ctx), a.Accounts.Reseal(ctx)); err != nil {
		return fmt.Errorf("encrypt the secrets under the new key: %w", err)
	}
	a.Logger.Info("every secret is encrypted under the current key; the previous keys are no longer needed")
	return a.Keys.FinishRotation(ctx, a.Pool)
}

func (a *App) wireBookkeeping(context.Context) (err error) {
	a.Bank = bank.New(bank.Options{Pool: a.Pool, Sources: a.Sources, Ledger: a.Ledger, Tasks: a.Tasks, Logger: a.Logger, Now: a.Now, Zone: a.Zone})
	a.Runs = reconcile.NewService(reconcile.Options{
		Pool: a.Pool, Sources: a.Sources, Ledger: a.Ledger, Intake: a.Intake, Bank: a.Bank, Tasks: a.Tasks, Logger: a.Logger, Now: a.Now, Grace: a.Config.ReconcileGrace,
	})
	options := reports.Options{Logger: a.Logger, Now: a.Now, Zone: a.Zone, Patience: a.Config.ExportWait}
	if a.Config.PDFFont != "" {
		if options.Font, err = export.LoadFont(a.Config.PDFFont); err != nil {
			return fmt.Errorf("--pdf-font: %w", err)
		}
	}
	a.Reports = reports.New(a.Pool, a.Sources, a.Tasks, options)
	a.loops = append(a.loops, a.Runs.Run, a.Bank.Run, a.Reports.Run)
	for _, blocks := range []listing.Blocks{deliveries.Blocks(), ledger.EntryBlocks()} {
		a.loops = append(a.loops, func(ctx context.Context) { blocks.Run(ctx, a.Pool, a.Logger) })
	}
	return nil
}

func (a *App) wireMonitoring(context.Context) error {
	channels, err := a.Config.alertChannels()
	if err != nil {
		return err
	}
	host, _ := os.Hostname() // Without it, the port alone names this copy.
	_, port, _ := net.SplitHostPort(a.Config.Listen)
	a.Alerts = alerts.New(a.Pool, a.Sources, a.jobs, alerts.Options{
		Logger: a.Logger, Now: a.Now, Zone: a.Zone, PublicURL: cmp.Or(a.Config.PublicURL, a.Config.localURL()),
		Channels: channels, RunLength: a.Config.AlertRunLength, Patience: a.Config.AlertPatience,
		Health: a.health, Server: net.JoinHostPort(host, port), DatabaseDir: a.DatabaseDir, LeastFree: uint64(a.Config.AlertFreeMiB) << 20,
	})
	a.Alerts.Register(a.workers)
	a.loops = append(a.loops, a.health.Run, a.Alerts.Run, a.Alerts.WatchDatabase)

	a.Retention = &retention.Service{
		BodyDays: a.Config.KeepBodiesDays, DeliveryDays: a.Config.KeepDeliveriesDays,
		Pool: a.Pool, Notify: a.Notify, Accounts: a.Accounts, Now: a.Now, Logger: a.Logger,
	}
	a.Retention.Register(a.workers)

	a.metrics.Watch(metrics.State{
		Pool: a.Pool, Shares: a.shares, Sources: a.Sources, Alerts: a.Alerts,
		Health: a.health, DatabaseDir: a.DatabaseDir, Now: a.Now, Logger: a.Logger,
	})
	return nil
}
