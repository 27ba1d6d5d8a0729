// Package intake is the webhook endpoint. It verifies each request, commits it
// together with the others that are waiting, and only then answers.
package intake

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/admission"
	"tallyhook/internal/platform/panics"
	"tallyhook/internal/sources"
)

// Defaults of Options.
const (
	DefaultMaxBody       = 1 << 20
	DefaultRejectedBytes = 512 << 20
)

// Connections serve the two writers, batches and the reading of changed sources. The readiness check has the fifth that is reserved.
const Connections = 4

// Options are the Service's settings. Logger and Now are required.
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
	// MaxBody is the largest body accepted, in bytes.
	MaxBody int64
	// RejectedBytes is the total size of the rejected deliveries that are kept.
	RejectedBytes int64
	// OnAnswer, if set, is told of each answer, concurrently.
	OnAnswer func(source string, code int, took time.Duration)
	// OnRefusal, if set, is told of each request that CountRefusal counts. The source is empty if it does not exist.
	OnRefusal func(source string, reason admission.Reason)
}

// Dependencies are what the Service works through.
type Dependencies struct {
	Pool *pgxpool.Pool
	// IntakePool serves only the webhook endpoint, so that nothing else can starve it.
	IntakePool *pgxpool.Pool
	Sources    *sources.Store
	Queued     deliveries.Signals
	Recent     *deliveries.Recent
	Answers    *deliveries.Answers
}

// Service is the webhook endpoint.
type Service struct {
	deps    Dependencies
	options Options
	// Each of these has its own writer, so that forgeries cannot hold up verified webhooks.
	verified, rejected chan *arrival
	flood              *floodGuard
	refusals           refusalCounts
	lines              lines
	// batching is held by the one request that is storing a batch.
	batching *semaphore.Weighted
	// checking is held by the check of a URL that is reading the sources.
	checking sync.Mutex
}

// New returns a Service, which answers webhooks only while Run is running.
func New(deps Dependencies, options Options) *Service {
	options.MaxBody = cmp.Or(options.MaxBody, DefaultMaxBody)
	options.RejectedBytes = cmp.Or(options.RejectedBytes, DefaultRejectedBytes)
	return &Service{
		deps: deps, options: options, flood: newFloodGuard(options.RejectedBytes),
		verified: make(chan *arrival, maxWaiting), rejected: make(chan *arrival, maxWaiting),
		lines: newLines(), batching: semaphore.NewWeighted(1),
		refusals: refusalCounts{counts: map[refusalKey]deliveries.Refused{}},
	}
}

// Run stores deliveries until ctx ends. Drain the HTTP server first.
func (s *Service) Run(ctx context.Context) {
	// A second writer on one channel would halve the groups, and each statement has a fixed cost.
	panics.Supervise(ctx, s.options.Logger,
		func(ctx context.Context) { s.writeArrivals(ctx, s.verified) },
		func(ctx context.Context) { s.writeArrivals(ctx, s.rejected) },
		s.writeAnswers, s.maintain)
}
