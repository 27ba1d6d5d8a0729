// Package deliveries is the history of the webhooks received: listing, inspecting, replaying and
// purging them. Package intake adds to it, and package process works through its events.
package deliveries

import (
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/sources"
	"tallyhook/internal/tasks"
)

// Signals wake this server's workers when an event is queued. Other servers find it by polling.
type Signals struct {
	// Events is for events that are ready to apply, Lookups for those that need the provider's API first.
	Events, Lookups wait.Signal
}

// NewSignals returns Signals for intake, replay and processing to share.
func NewSignals() Signals { return Signals{Events: wait.NewSignal(), Lookups: wait.NewSignal()} }

// Dependencies are what the Service works through.
type Dependencies struct {
	Pool    *pgxpool.Pool
	Sources *sources.Store
	Ledger  *ledger.Service
	Tasks   *tasks.Service
	Queued  Signals
	Now     func() time.Time
	// MaxBody is the largest body that a re-check accepts, in bytes.
	MaxBody int64
}

// Service inspects deliveries and queues their events again.
type Service struct {
	deps Dependencies
	// BulkReplay and BulkRecheck act on many deliveries at once.
	BulkReplay, BulkRecheck *Bulk
}

// New returns a Service, and defines its tasks.
func New(deps Dependencies) *Service {
	s := &Service{deps: deps}
	s.defineBulkActions()
	tasks.DefineInternal(deps.Tasks, fillKind, 1, s.fill)
	return s
}
