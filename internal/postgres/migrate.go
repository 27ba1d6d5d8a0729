package postgres

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres/pgbin"
	"tallyhook/migrations"
)

const (
	// migrationLock is "tallyhoo" in ASCII, which no other advisory lock will be.
	migrationLock int64 = 0x74616c6c79686f6f

	// migrationSettings bound the wait for a table, because every later query queues behind a waiting ALTER TABLE,
	// a running copy's webhooks included. The bound is above deadlock_timeout, after which an autovacuum gives way.
	migrationSettings = `SET lock_timeout = '1200ms'; SET statement_timeout = 0`
	// busyTableWait is how long a migration that found a table in use leaves it to the others.
	busyTableWait = 2 * time.Second

	lockNotAvailable = "55P03"
	deadlockDetected = "40P01"
)

// Migrate brings the schema up to date, except for the indexes of large tables, which it leaves to BuildIndexes.
// Copies that start together take turns.
func Migrate(ctx context.Context, pool *pgxpool.Pool, logger *slog.Logger) error {
	// Closing this connection releases the lock, however Migrate ends.
	conn, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return fmt.Errorf("reach the database: %w", err)
	}
	defer func() { _ = conn.Close(context.WithoutCancel(ctx)) }()

	if err := checkServer(ctx, conn); err != nil {
		return err
	}
	if err := lockSession(ctx, conn, migrationLock); err != nil {
		return fmt.Errorf("wait for another copy's migrations: %w", err)
	}
	db := stdlib.OpenDB(*pool.Config().ConnConfig, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, sessionSettings+";"+migrationSettings)
		return err
	}))
	defer func() { _ = db.Close() }()
	schema, err := goose.NewProvider(goose.DialectPostgres, db, migrations.Files,
		goose.WithAllowOutofOrder(true), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return fmt.Errorf("read the migrations: %w", err)
	}
	if err := refuseNewerSchema(ctx, conn, schema.ListSources()); err != nil {
		return err
	}
	if err := migrateQueue(ctx, pool); err != nil {
		return fmt.Errorf("migrate the job queue: %w", err)
	}
	if err := applyPending(ctx, schema, logger); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	if err := changeSmallIndexes(ctx, conn); err != nil {
		return fmt.Errorf("index the database: %w", err)
	}
	return nil
}

func applyPending(ctx context.Context, schema *goose.Provider, logger *slog.Logger) error {
	if pending, err := schema.HasPending(ctx); err != nil || !pending {
		return err
	}
	statuses, err := schema.Status(ctx)
	if err != nil {
		return err
	}
	// On a new database every migration is instant, and a line for each would bury the set-up link.
	level := slog.LevelInfo
	if statuses[0].State == goose.StatePending {
		level = slog.LevelDebug
	}
	for _, status := range statuses {
		if status.State != goose.StatePending {
			continue
		}
		started := time.Now()
		if err := apply(ctx, schema, status.Source, logger); err != nil {
			return err
		}
		logger.Log(ctx, level, "applied a migration", "name", status.Source.Path, "took", time.Since(started).Round(time.Millisecond))
	}
	return nil
}

// apply tries a migration until it gets its locks. Each try is one transaction.
func apply(ctx context.Context, schema *goose.Provider, migration *goose.Source, logger *slog.Logger) error {
	for {
		_, err := schema.ApplyVersion(ctx, migration.Version, true)
		if !isBusy(err) {
			return err
		}
		logger.WarnContext(ctx, "a migration needs a table that is in use, perhaps by a backup or an export, and will try again", "name", migration.Path)
		if err := wait.For(ctx, busyTableWait); err != nil {
			return err
		}
	}
}

func isBusy(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (refusal.Code == lockNotAvailable || refusal.Code == deadlockDetected)
}

func checkServer(ctx context.Context, db Querier) error {
	var major int
	var encoding string
	err := db.QueryRow(ctx, `SELECT current_setting('server_version_num')::int / 10000, current_setting('server_encoding')`).
		Scan(&major, &encoding)
	if err != nil {
		return fmt.Errorf("read the database's version: %w", err)
	}
	return supported(major, encoding)
}

func supported(major int, encoding string) error {
	if major < pgbin.OldestMajor {
		return fmt.Errorf("the database runs PostgreSQL %d, and Tallyhook needs %d or later", major, pgbin.OldestMajor)
	}
	if encoding != "UTF8" {
		return fmt.Errorf("the database's encoding is %s, and Tallyhook needs UTF8: "+
			"create it with CREATE DATABASE tallyhook ENCODING 'UTF8' TEMPLATE template0", encoding)
	}
	return nil
}

// lockSession takes an advisory lock until conn closes. It polls, because a statement that blocked would
// hold a snapshot and so deadlock with a CREATE INDEX CONCURRENTLY in the copy that has the lock.
func lockSession(ctx context.Context, conn *pgx.Conn, key int64) error {
	for {
		var locked bool
		if err := conn.QueryRow(ctx, `SELECT pg_try_advisory_lock($1)`, key).Scan(&locked); err != nil || locked {
			return err
		}
		if err := wait.For(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

func refuseNewerSchema(ctx context.Context, db Querier, known []*goose.Source) error {
	var migrated bool
	if err := db.QueryRow(ctx, `SELECT to_regclass('goose_db_version') IS NOT NULL`).Scan(&migrated); err != nil || !migrated {
		return err
	}
	applied, err := Collect(ctx, db, pgx.RowTo[int64], `SELECT version_id FROM goose_db_version WHERE version_id > 0`)
	if err != nil {
		return fmt.Errorf("read the applied migrations: %w", err)
	}
	for _, version := range applied {
		if !slices.ContainsFunc(known, func(source *goose.Source) bool { return source.Version == version }) {
			return fmt.Errorf("the database was written by a newer version of Tallyhook (it has migration %d): "+
				"run that version, or restore a backup from before the upgrade", version)
		}
	}
	return nil
}

func migrateQueue(ctx context.Context, pool *pgxpool.Pool) error {
	queue, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, err = queue.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}
