package postgres_test

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/postgres"
)

func TestACommitThatTheStandbyLacksIsNoSuccess(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), pgtest.Open(t, pgtest.OwnServerURL(t))
	exec := func(statement string) error {
		_, err := pool.Exec(ctx, statement)
		return err
	}
	if err := exec(`CREATE TABLE kept (n integer PRIMARY KEY)`); err != nil {
		t.Fatal(err)
	}
	inTransaction := func(work func(pgx.Tx) error) func() error {
		return func() error { return pgx.BeginFunc(ctx, pool, work) }
	}
	read := inTransaction(func(tx pgx.Tx) error { return postgres.AwaitStandby(ctx, tx) })
	regain := pgtest.LoseStandby(t, pool)
	for _, test := range []struct {
		name   string
		commit func() error
	}{
		{"a statement", func() error { return exec(`INSERT INTO kept VALUES (1)`) }},
		{"a query", func() error { return pool.QueryRow(ctx, `INSERT INTO kept VALUES ($1) RETURNING n`, 2).Scan(new(int)) }},
		{"a transaction", inTransaction(func(tx pgx.Tx) error {
			return tx.QueryRow(ctx, `INSERT INTO kept VALUES (3) RETURNING n`).Scan(new(int))
		})},
		// Registering an order again relies on this.
		{"an upsert that changes nothing", func() error {
			return exec(`INSERT INTO kept VALUES (1) ON CONFLICT (n) DO UPDATE SET n = 1 WHERE false`)
		}},
		{"a read that awaits the standby", read},
	} {
		outcome := make(chan error, 1)
		go func() { outcome <- test.commit() }()
		for len(outcome) == 0 {
			if err := exec(`SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`); err != nil {
				t.Fatal(err)
			}
			time.Sleep(5 * time.Millisecond)
		}
		if <-outcome == nil {
			t.Errorf("%s succeeded without the standby", test.name)
		}
	}
	var visible int
	if err := pool.QueryRow(ctx, `SELECT count(*) FROM kept`).Scan(&visible); err != nil || visible != 3 {
		t.Errorf("%d of 3 commits are on the primary: %v", visible, err)
	}
	regain()
	if err := read(); err != nil {
		t.Errorf("with no standby required: %v", err)
	}
}
