// Package deliveries receives webhooks, keeps their history, and processes their events.
package deliveries

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/ledger"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/sources"
	"tallyhook/internal/tasks"
)

// Defaults of Options.
const (
	DefaultMaxBody       = 1 << 20
	DefaultRejectedBytes = 512 << 20
)

// IntakeConnections serve the two writers, the reading of changed sources and the readiness check.
const IntakeConnections = 4

// Options are the Service's settings. Logger and Now are required.
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
	// MaxBody is the largest body accepted, in bytes.
	MaxBody int64
	// RejectedBytes is the total size of the rejected deliveries that are kept.
	RejectedBytes int64
	// RetryWaits are the waits before an event is shown as failed.
	RetryWaits []time.Duration
	// OnAnswer and OnDecision, if set, are told of each answer and each processed event, concurrently.
	OnAnswer   func(source string, code int, took time.Duration)
	OnDecision func(source string, decision Decision)
}

// Dependencies are what the Service works through.
type Dependencies struct {
	Pool *pgxpool.Pool
	// IntakePool serves only the webhook endpoint, so that nothing else can starve it.
	IntakePool *pgxpool.Pool
	Sources    *sources.Store
	Ledger     *ledger.Service
	Outbox     *notify.Service
	Tasks      *tasks.Service
}

// Service is the webhook endpoint and the workers behind it.
type Service struct {
	deps    Dependencies
	options Options

	verified, rejected chan *arrival
	flood              *floodGuard
	// eventsQueued and lookupsQueued wake the workers.
	eventsQueued, lookupsQueued wait.Signal
	bulk                        *tasks.Kind[bulkParams]
	bulkRecheck                 *tasks.Kind[bulkParams]
}

// New returns a Service, which answers webhooks only while Run is running.
func New(deps Dependencies, options Options) *Service {
	options.MaxBody = cmp.Or(options.MaxBody, DefaultMaxBody)
	options.RejectedBytes = cmp.Or(options.RejectedBytes, DefaultRejectedBytes)
	if options.RetryWaits == nil {
		options.RetryWaits = defaultRetryWaits()
	}
	s := &Service{
		deps: deps, options: options,
		verified: make(chan *arrival, maxWaiting), rejected: make(chan *arrival, maxWaiting),
		flood: newFloodGuard(options.RejectedBytes), eventsQueued: wait.NewSignal(), lookupsQueued: wait.NewSignal(),
	}
	s.bulk = tasks.Define(deps.Tasks, "delivery.replay_all", s.replayAll)
	s.bulkRecheck = tasks.Define(deps.Tasks, "delivery.recheck_all", s.recheckAll)
	return s
}

// Run stores and processes deliveries until ctx ends. Drain the HTTP server first.
func (s *Service) Run(ctx context.Context) {
	var workers sync.WaitGroup
	// One writer a lane: a second would halve the groups, and each statement has a fixed cost.
	workers.Go(func() { s.writeArrivals(ctx, s.verified) })
	workers.Go(func() { s.writeArrivals(ctx, s.rejected) })
	workers.Go(func() { s.processQueue(ctx) })
	workers.Go(func() { s.lookUpQueue(ctx) })
	workers.Go(func() { s.keepHouse(ctx) })
	workers.Wait()
}

// logError stays quiet about the errors of a shutdown.
func (s *Service) logError(ctx context.Context, doing string, err error) {
	if err != nil && ctx.Err() == nil {
		s.options.Logger.ErrorContext(ctx, doing, "error", err)
	}
}
