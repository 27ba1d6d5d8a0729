package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres/pgbin"
	"tallyhook/migrations"
)

// migrationLock is "tallyhoo" in ASCII, which no other advisory lock will be.
const migrationLock int64 = 0x74616c6c79686f6f

// Migrate brings the schema up to date. Copies that start together take turns.
func Migrate(ctx context.Context, pool *pgxpool.Pool) error {
	// Closing this connection releases the lock, however Migrate ends.
	conn, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return fmt.Errorf("reach the database: %w", err)
	}
	defer func() { _ = conn.Close(context.WithoutCancel(ctx)) }()

	if err := checkServer(ctx, conn); err != nil {
		return err
	}
	if err := lockMigrations(ctx, conn); err != nil {
		return fmt.Errorf("wait for another copy's migrations: %w", err)
	}
	db := stdlib.OpenDBFromPool(pool)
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
	if _, err := schema.Up(ctx); err != nil {
		return fmt.Errorf("migrate the database: %w", err)
	}
	return nil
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

// lockMigrations polls, because a statement that blocked would hold a snapshot
// and so deadlock with a CREATE INDEX CONCURRENTLY in the copy that has the lock.
func lockMigrations(ctx context.Context, conn *pgx.Conn) error {
	for {
		var locked bool
		if err := conn.QueryRow(ctx, `SELECT pg_try_advisory_lock($1)`, migrationLock).Scan(&locked); err != nil || locked {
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
