package postgres_test

import (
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
		copies.Go(func() error { return postgres.Migrate(t.Context(), pool) })
	}
	expect.NoError(t, copies.Wait())
	pgtest.Expect(t, pgtest.Open(t, url), `SELECT count(*)::text FROM goose_db_version WHERE version_id = 1`, "1")
}

func TestMigrateRefusesANewerSchema(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	pgtest.Exec(t, pool, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (99999, true)`)
	expect.Error(t, postgres.Migrate(t.Context(), pool), "newer version of Tallyhook")
}

func TestMigrateRefusesAnotherEncoding(t *testing.T) {
	t.Parallel()
	pool := pgtest.Open(t, pgtest.Create(t, `TEMPLATE template0 ENCODING 'SQL_ASCII' LOCALE 'C'`))
	expect.Error(t, postgres.Migrate(t.Context(), pool), "needs UTF8")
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
