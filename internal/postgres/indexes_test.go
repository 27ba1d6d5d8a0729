package postgres_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/postgres"
)

func TestALargeTableIsIndexedAfterTheStart(t *testing.T) {
	t.Parallel()
	ctx, pool, quiet := t.Context(), pgtest.New(t), slog.New(slog.DiscardHandler)
	expectPending := func(want ...string) {
		t.Helper()
		if names, err := postgres.PendingIndexes(ctx, pool); err != nil || !slices.Equal(names, want) {
			t.Fatalf("the pending indexes are %q (%v), want %q", names, err, want)
		}
	}
	const addEntries = `
		INSERT INTO entries (payment, source, kind, currency, test, booked_at, via, event_key, confirmed, coin, provider_fee_currency, notifications)
		SELECT n, 'shop', 'refund', '', true, now(), repeat('x', 1500), '', false, '', '', 0 FROM generate_series(1, 3000) n`
	expectPending()
	pgtest.Exec(t, pool, `DROP INDEX entries_by_effect, payments_by_amount;`+addEntries)
	expect.NoError(t, postgres.Migrate(ctx, pool, quiet))
	expectPending("entries_by_effect")

	// An open write keeps the build from finishing, so that it can be cut short.
	write, err := pool.Begin(ctx)
	expect.NoError(t, err)
	defer write.Rollback(ctx)
	pgtest.Exec(t, write, `LOCK entries IN ROW EXCLUSIVE MODE`)
	var copies sync.WaitGroup
	serving, stop := context.WithCancel(ctx)
	defer stop()
	copies.Go(func() { postgres.BuildIndexes(serving, pool, quiet) })
	expect.Eventually(t, "the build waits for the write", func() bool { return isWaiting(t, pool) })
	pgtest.Exec(t, pool, `SET LOCAL lock_timeout = '20s';`+addEntries)
	stop()
	copies.Wait()
	expect.Eventually(t, "the build is cancelled", func() bool { return !isWaiting(t, pool) })
	expect.NoError(t, write.Commit(ctx))
	pgtest.Expect(t, pool, `SELECT indisvalid::text FROM pg_index WHERE indexrelid = 'entries_by_effect'::regclass`, "false")

	for range 2 {
		copies.Go(func() { postgres.BuildIndexes(ctx, pool, quiet) })
	}
	copies.Wait()
	expectPending()
}
