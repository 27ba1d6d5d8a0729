package orders

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/wait"
)

const (
	// importLock is the key of the advisory lock that an import holds while it writes.
	importLock = `hashtext('order import'), 0`
	// retryEvery is the pause between attempts to write an order that an import holds.
	retryEvery       = 100 * time.Millisecond
	lockNotAvailable = "55P03"
)

var errImporting = fault.New(fault.Conflict, "Nothing was changed, because an import of orders is changing the same order. Try again when the import has finished.")

// Lock locks an order until tx ends, unless an import holds it. Take it before the lock on the books, as registering an order does.
func Lock(ctx context.Context, tx pgx.Tx, id string) error {
	return unlessImporting(ctx, tx, func() error { return lockRow(ctx, tx, id) })
}

func lockRow(ctx context.Context, tx pgx.Tx, id string) error {
	_, err := tx.Exec(ctx, `SELECT FROM orders WHERE order_id = $1 FOR UPDATE`, id)
	return err
}

// unlessImporting calls write, which locks orders, and returns errImporting where that would wait for an import.
// An import keeps its rows locked for minutes, and the waiting transaction would keep its connection and its own locks as long.
func unlessImporting(ctx context.Context, tx pgx.Tx, write func() error) error {
	// With the shared lock, no import starts to write before tx ends.
	var noImport bool
	if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock_shared(`+importLock+`)`).Scan(&noImport); err != nil {
		return err
	}
	if noImport {
		return write()
	}
	// A row that the import has inserted cannot be seen, so NOWAIT would not do.
	if _, err := tx.Exec(ctx, `SET LOCAL lock_timeout = '20ms'`); err != nil {
		return err
	}
	err := write()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == lockNotAvailable {
		return errImporting
	} else if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `SET LOCAL lock_timeout TO DEFAULT`)
	return err
}

// afterImport runs a transaction, and repeats it for as long as an import holds its orders. Those who
// wait hold no connection and retry one at a time, so any number of them costs at most one.
func (s *Service) afterImport(ctx context.Context, write func(pgx.Tx) error) error {
	err := pgx.BeginFunc(ctx, s.pool, write)
	for errors.Is(err, errImporting) {
		if err := s.retrying.Acquire(ctx, 1); err != nil {
			return err
		}
		if err = pgx.BeginFunc(ctx, s.pool, write); errors.Is(err, errImporting) {
			_ = wait.For(ctx, retryEvery)
		}
		s.retrying.Release(1)
	}
	return err
}
