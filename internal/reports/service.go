// Package reports adds up the books, closes months and makes exports.
package reports

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/auth"
	"tallyhook/internal/export"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
	"tallyhook/internal/tasks"
)

// Options are the Service's settings.
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
	// Zone is the business time zone.
	Zone *time.Location
	// Font replaces the built-in font of PDFs.
	Font *export.Font
	// Patience is how long a request waits for its turn at an export.
	Patience time.Duration
}

// Service makes reports and exports, and closes months.
type Service struct {
	pool       *pgxpool.Pool
	sources    *sources.Store
	tasks      *tasks.Service
	options    Options
	background *tasks.Kind[ExportRequest]
	// longReads bounds the requests that hold a connection for long. Tasks are bounded by their workers.
	longReads turns
	// pdfs is one, because a PDF is built in memory.
	pdfs turns
}

// New returns a Service. Call Run to keep the sums compact.
func New(pool *pgxpool.Pool, store *sources.Store, background *tasks.Service, options Options) *Service {
	s := &Service{
		pool: pool, sources: store, tasks: background, options: options,
		longReads: make(turns, max(1, pool.Config().MaxConns/4)), pdfs: make(turns, 1),
	}
	// Every role that exports has this permission. The dataset's own is checked at the download.
	s.background = tasks.Define(background, exportAction, auth.ExportDeliveries, s.exportToFile)
	return s
}

var errBusy = fault.New(fault.Unavailable, "The server is busy with other exports or imports. Try again in a minute.")

// turns lets as many callers work at once as it has room for.
type turns chan struct{}

// take waits for a turn, until giveUp fires. A nil giveUp never does.
func (t turns) take(ctx context.Context, giveUp <-chan time.Time) (release func(), err error) {
	select {
	case t <- struct{}{}:
		return func() { <-t }, nil
	case <-giveUp:
		return nil, errBusy
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

var oneMoment = pgx.TxOptions{IsoLevel: pgx.RepeatableRead, AccessMode: pgx.ReadOnly}

// snapshot runs read on the database as it stands at one moment.
func (s *Service) snapshot(ctx context.Context, read func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.pool, oneMoment, read)
}

// longSnapshot is snapshot for a request that may read millions of rows.
func (s *Service) longSnapshot(ctx context.Context, read func(pgx.Tx) error) error {
	waiting, cancel := context.WithTimeout(postgres.For(ctx, postgres.Bulk), s.options.Patience)
	defer cancel()
	release, err := s.longReads.take(ctx, time.After(s.options.Patience))
	if err != nil {
		return err
	}
	defer release()
	conn, err := s.pool.Acquire(waiting)
	if err != nil && errors.Is(waiting.Err(), context.DeadlineExceeded) {
		return errBusy
	} else if err != nil {
		return err
	}
	defer conn.Release()
	return pgx.BeginTxFunc(ctx, conn, oneMoment, read)
}
