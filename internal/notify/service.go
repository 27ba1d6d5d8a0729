// Package notify tells the merchant's app what happened to its payments.
//
// The notifications table is both the outbox and the queue. A River job starts a
// sender for a destination, which works through that destination's due rows under
// a short lease. So a backlog costs no jobs, and delays only its own destination.
package notify

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/sources"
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
	// OnAttempt is told of each attempt, for metrics. It is called concurrently.
	OnAttempt func(destination string, attempt Attempt)
}

// Service keeps destinations and sends their notifications.
type Service struct {
	pool    *pgxpool.Pool
	keys    *keyring.Keyring
	sources *sources.Store
	jobs    *river.Client[pgx.Tx]
	client  *http.Client
	options Options
	// stopping is closed when the server begins to shut down.
	stopping chan struct{}
}

// New returns a Service. It sends once a River client that it was registered with has started.
func New(pool *pgxpool.Pool, keys *keyring.Keyring, jobs *river.Client[pgx.Tx], options Options) *Service {
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	if options.Now == nil {
		options.Now = time.Now
	}
	if len(options.RetrySchedule) == 0 {
		options.RetrySchedule = DefaultRetrySchedule()
	}
	if options.Timeout == 0 {
		options.Timeout = DefaultTimeout
	}
	return &Service{
		pool: pool, keys: keys, sources: sources.NewStore(pool, keys), jobs: jobs,
		client: newClient(options.Timeout), options: options, stopping: make(chan struct{}),
	}
}
