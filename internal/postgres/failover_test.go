package postgres_test

import (
	"net/url"
	"testing"

	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
)

func TestAPoolLeavesTheFormerPrimary(t *testing.T) {
	t.Parallel()
	formerURL, nextURL := pgtest.OwnServerURL(t), pgtest.OwnServerURL(t)
	both, err := url.Parse(formerURL)
	expect.NoError(t, err)
	former, next, options := pgtest.Open(t, formerURL), pgtest.Open(t, nextURL), both.Query()
	options.Set("host", former.Config().ConnConfig.Host+","+next.Config().ConnConfig.Host)
	options.Set("target_session_attrs", "read-write")
	both.RawQuery = options.Encode()
	pool := pgtest.Open(t, both.String())
	holds := func(condition string) func() bool {
		return func() (holds bool) {
			expect.NoError(t, former.QueryRow(t.Context(), "SELECT "+condition).Scan(&holds))
			return holds
		}
	}

	// To the pool, a statement that never ends is the same as a host that has vanished.
	hung := make(chan error, 1)
	go func() {
		_, err := pool.Exec(t.Context(), `SELECT pg_sleep(600)`)
		hung <- err
	}()
	expect.Eventually(t, "the statement runs", holds(`EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep')`))
	writer, err := pool.Acquire(t.Context())
	expect.NoError(t, err)
	expect.NoError(t, pool.Ping(t.Context())) // This leaves an idle connection too.

	pgtest.Exec(t, former, `ALTER SYSTEM SET default_transaction_read_only = on`)
	pgtest.Exec(t, former, `SELECT pg_reload_conf()`)
	expect.Eventually(t, "the former primary refuses a write", func() bool {
		_, err := writer.Exec(t.Context(), `CREATE TEMPORARY TABLE tried () ON COMMIT DROP`)
		return err != nil
	})
	if !writer.Conn().IsClosed() {
		t.Error("a connection that cannot write was kept")
	}
	writer.Release()

	idle, err := pool.Acquire(t.Context())
	expect.NoError(t, err)
	pgtest.Exec(t, pool, `CREATE TABLE written ()`)
	idle.Release()
	pgtest.Exec(t, pool, `INSERT INTO written DEFAULT VALUES`)
	pgtest.Expect(t, next, `SELECT count(*)::text FROM written`, "1")
	expect.Eventually(t, "the hung statement is ended", func() bool { return len(hung) == 1 })
}
