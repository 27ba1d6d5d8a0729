// Package process works through the queue of verified events. It asks the provider where it
// must, and commits each batch's payments, credits, notifications and done-marks together.
package process

import (
	"context"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/notify"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/panics"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// Options are the Service's settings. Logger and Now are required.
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
	// RetryWaits are the waits before an event is shown as failed.
	RetryWaits []time.Duration
	// OnDecision, if set, is told of each processed event, concurrently.
	OnDecision func(source string, decision deliveries.Decision)
}

// Dependencies are what the Service works through.
type Dependencies struct {
	Pool    *pgxpool.Pool
	Sources *sources.Store
	Ledger  *ledger.Service
	Outbox  *notify.Service
	Balance *payouts.Queue
	Queued  deliveries.Signals
	Recent  *deliveries.Recent
	Answers *deliveries.Answers
}

// Service processes events.
type Service struct {
	deps    Dependencies
	options Options
}

// New returns a Service. Call Run to have events processed.
func New(deps Dependencies, options Options) *Service {
	if options.RetryWaits == nil {
		options.RetryWaits = defaultRetryWaits()
	}
	return &Service{deps: deps, options: options}
}

// Run processes events until ctx ends.
func (s *Service) Run(ctx context.Context) {
	panics.Supervise(postgres.For(ctx, postgres.Crediting), s.options.Logger, s.processQueue, s.lookUpQueue)
}
