// Package notify tells the merchant's app what happened to its payments.
//
// The notifications table is both the outbox and the queue. A River job starts a
// sender for a destination, which works through that destination's due rows under
// a short lease. So a backlog costs no jobs, and delays only its own destination.
package notify

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"tallyhook/internal/auth"
	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
	"tallyhook/internal/tasks"
)

// DefaultTimeout is how long a destination has to answer.
const DefaultTimeout = 10 * time.Second

// DefaultRetrySchedule returns the waits between attempts.
func DefaultRetrySchedule() []time.Duration {
	return []time.Duration{
		30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute,
		time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
	}
}

// Options adjust a Service. Every field may be left zero.
type Options struct {
	Logger *slog.Logger
	// Now dates notifications and their attempts. Signatures and retries go by the real time.
	Now func() time.Time
	// RetrySchedule is the waits between attempts. When it runs out, a notification has failed.
	RetrySchedule []time.Duration
	// Timeout bounds one attempt, from connecting to the end of the reply.
	Timeout time.Duration
	// LatestEvent returns a source's latest verified webhook, or nothing. A ping with the provider's signature takes after it.
	LatestEvent func(ctx context.Context, source string) (provider.Request, error)
	// OnAttempt is told of each attempt, for metrics. It is called concurrently.
	OnAttempt func(destination string, attempt Attempt)
}

// Service keeps destinations and sends their notifications.
type Service struct {
	pool    *pgxpool.Pool
	keys    *keyring.Keyring
	sources *sources.Store
	jobs    *river.Client[pgx.Tx]
	inOrder *tasks.Kind[Missed]
	client  *http.Client
	options Options
	// stopping is closed when the server begins to shut down.
	stopping chan struct{}
}

// New returns a Service. It sends once a River client that it was registered with has started.
// It defines a kind of task, so it must come before the Register of runner.
func New(pool *pgxpool.Pool, keys *keyring.Keyring, store *sources.Store, runner *tasks.Service, jobs *river.Client[pgx.Tx], options Options) *Service {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if len(options.RetrySchedule) == 0 {
		options.RetrySchedule = DefaultRetrySchedule()
	}
	if options.LatestEvent == nil {
		options.LatestEvent = func(context.Context, string) (provider.Request, error) { return provider.Request{}, nil }
	}
	if options.Timeout == 0 {
		options.Timeout = DefaultTimeout
	}
	s := &Service{
		pool: pool, keys: keys, sources: store, jobs: jobs,
		client: newClient(options.Timeout), options: options, stopping: make(chan struct{}),
	}
	s.inOrder = tasks.Define(runner, "notification.resend_in_order", auth.Replay, s.runInOrder)
	return s
}
