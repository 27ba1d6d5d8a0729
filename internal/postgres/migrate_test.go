package postgres_test

import (
	"log/slog"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/postgres"
)

func TestCopiesMigrateTogether(t *testing.T) {
	t.Parallel()
	url := pgtest.EmptyURL(t)
	var copies errgroup.Group
	for range 3 {
		pool := pgtest.Open(t, url)
		copies.Go(func() error { return postgres.Migrate(t.Context(), pool, slog.New(slog.DiscardHandler)) })
	}
	expect.NoError(t, copies.Wait())
	pgtest.Expect(t, pgtest.Open(t, url), `SELECT count(*)::text FROM goose_db_version WHERE version_id = 1`, "1")
}

func TestMigrateRefusesANewerSchema(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	pgtest.Exec(t, pool, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (99999, true)`)
	expect.Error(t, postgres.Migrate(t.Context(), pool, slog.New(slog.DiscardHandler)), "newer version of Tallyhook")
}

func TestMigrateRefusesAnotherEncoding(t *testing.T) {
	t.Parallel()
	pool := pgtest.Open(t, pgtest.Create(t, `TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'`))
	expect.Error(t, postgres.Migrate(t.Context(), pool, slog.New(slog.DiscardHandler)), "needs UTF8")
}

func TestCommitsAreAlwaysSynchronous(t *testing.T) {
	t.Parallel()
	url := pgtest.EmptyURL(t)
	admin := pgtest.Open(t, url)
	for setting, expected := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		pgtest.Exec(t, admin, "ALTER DATABASE "+admin.Config().ConnConfig.Database+" SET synchronous_commit = "+setting)
		pgtest.Expect(t, pgtest.Open(t, url), `SHOW synchronous_commit`, expected)
	}
}

func TestABadURLIsNotQuoted(t *testing.T) {
	t.Parallel()
	_, err := postgres.Open(t.Context(), "postgres://shop:hunter2%zz@127.0.0.1:port/tallyhook", 1)
	expect.Error(t, err, "not valid")
	if strings.Contains(err.Error(), "hunter2") {
		t.Fatal(err)
	}
}

func TestAWaitingMigrationLetsWritesPass(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), pgtest.New(t)
	pgtest.Exec(t, pool, `ALTER TABLE sources DROP mode; DELETE FROM goose_db_version WHERE version_id = 17`)
	export, err := pool.Begin(ctx)
	expect.NoError(t, err)
	defer export.Rollback(ctx)
	pgtest.Exec(t, export, `SELECT FROM sources`)

	var migration errgroup.Group
	migration.Go(func() error { return postgres.Migrate(ctx, pool, slog.New(slog.DiscardHandler)) })
	expect.Eventually(t, "the migration waits for the export", func() bool { return isWaiting(t, pool) })
	pgtest.Exec(t, pool, `SET LOCAL lock_timeout = '20s'; DELETE FROM sources`)
	expect.NoError(t, export.Commit(ctx))
	expect.NoError(t, migration.Wait())
	pgtest.Expect(t, pool, `SELECT count(mode)::text FROM sources`, "0")
}

// isWaiting reports whether any connection to the database waits for a lock.
func isWaiting(t *testing.T, db postgres.Querier) (waiting bool) {
	expect.NoError(t, db.QueryRow(t.Context(), `
		SELECT EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock')`).Scan(&waiting))
	return waiting
}
