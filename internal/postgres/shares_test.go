package postgres_test

import (
	"context"
	"errors"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/postgres"
)

func TestEachKindOfWorkKeepsItsShareWhileTheOthersTakeAllTheyCan(t *testing.T) {
	t.Parallel()
	shares := postgres.NewShares(16)
	pool, err := shares.Open(t.Context(), pgtest.EmptyURL(t))
	expect.NoError(t, err)
	defer pool.Close()
	// The second round shows that neither a broken connection nor a caller that gave up has kept its place.
	for range 2 {
		var held []*pgxpool.Conn
		for _, share := range []struct {
			work postgres.Work
			size int
		}{{postgres.Bulk, 1 + 5}, {postgres.Requests, 3}, {postgres.Background, 1}, {postgres.Nested, 1}, {postgres.Notifying, 1}, {postgres.Crediting, 2}} {
			ctx, giveUp := context.WithCancel(postgres.For(t.Context(), share.work))
			for range share.size {
				conn, err := pool.Acquire(ctx)
				expect.NoError(t, err)
				held = append(held, conn)
			}
			oneMore := make(chan error)
			go func() { oneMore <- pool.Ping(ctx) }()
			expect.Eventually(t, "one more caller waits", func() bool { return shares.Waiting()[share.work] == 1 })
			giveUp()
			if err := <-oneMore; !errors.Is(err, context.Canceled) {
				t.Errorf("%s went past its share: %v", share.work, err)
			}
		}
		expect.NoError(t, pool.Ping(t.Context())) // The job queue's.
		expect.NoError(t, held[0].Conn().Close(t.Context()))
		for _, conn := range held {
			conn.Release()
		}
	}
}
