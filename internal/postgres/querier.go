package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// FreshPlan, as a query's first argument, has it planned each time. Tables grow from empty to millions
// of rows within a connection's life, and a plan cached while one was small goes on reading all of it.
const FreshPlan = pgx.QueryExecModeCacheDescribe

// Querier is a pool or a transaction. Reads take one, so that an export can
// run them all in a single snapshot.
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// Collect runs a query and scans each row with scan.
func Collect[T any](ctx context.Context, db Querier, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}

// One runs a query for a single row and returns missing when there is none.
func One[T any](ctx context.Context, db Querier, scan pgx.RowToFunc[T], missing error, sql string, args ...any) (T, error) {
	rows, _ := db.Query(ctx, sql, args...) // CollectOneRow returns the query's error.
	row, err := pgx.CollectOneRow(rows, scan)
	if errors.Is(err, pgx.ErrNoRows) {
		return row, missing
	}
	return row, err
}

// Row runs a query that returns one row, and scans it into a struct by column name.
func Row[T any](ctx context.Context, db Querier, sql string, args ...any) (T, error) {
	return One(ctx, db, pgx.RowToStructByName[T], pgx.ErrNoRows, sql, args...)
}
