// Package ledger stores the books: payments, entries and mismatches. Every change takes the lock,
// loads the rows that it touches into a rules.Book, runs the rules over them in memory, and writes
// the result as sets, together with its notifications.
package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/sources"
)

// lockKey names the advisory lock on the books.
const lockKey = 0x7461_6c6c_7901

// Options are the Service's settings.
type Options struct {
	// Now dates entries; the demo winds it back to make history.
	Now func() time.Time
	// SecondApproval holds the amounts above which two admins must agree.
	SecondApproval rules.Thresholds
	// Zone is the business time zone.
	Zone *time.Location
}

// Service changes the books.
type Service struct {
	pool    *pgxpool.Pool
	sources *sources.Store
	outbox  *notify.Service
	options Options
}

// New returns a Service.
func New(pool *pgxpool.Pool, store *sources.Store, outbox *notify.Service, options Options) *Service {
	return &Service{pool: pool, sources: store, outbox: outbox, options: options}
}

// NeedsTwoAdmins reports whether one admin alone may not release or move that much.
func (s *Service) NeedsTwoAdmins(money payment.Money) bool {
	return s.options.SecondApproval.Exceeded(money)
}

// Lock takes the lock on the books until tx ends. One lock for all of them is
// cheap, since changes come in batches, and it covers what row locks cannot: a
// payment and its order that both do not exist yet.
func Lock(ctx context.Context, tx pgx.Tx) error { return lock(ctx, tx, "pg_advisory_xact_lock") }

// lockShared keeps the books still without stopping others who only need that.
func lockShared(ctx context.Context, tx pgx.Tx) error {
	return lock(ctx, tx, "pg_advisory_xact_lock_shared")
}

func lock(ctx context.Context, tx pgx.Tx, function string) error {
	// The time-out frees the lock from a server that froze while holding it. Sequential scans are
	// off because a plan cached while the tables were small would go on using them.
	_, err := tx.Exec(ctx, `
		SELECT set_config('idle_in_transaction_session_timeout', '30s', true),
		       set_config('enable_seqscan', 'off', true), `+function+`($1)`, int64(lockKey))
	if err != nil {
		return fmt.Errorf("lock the books: %w", err)
	}
	return nil
}
