package pgtest

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/postgres/private"
)

// OwnServerURL returns the address of an empty database on a server that no other test uses. It takes about a second.
func OwnServerURL(t testing.TB) string {
	t.Helper()
	server, err := private.Start(t.Context(), t.TempDir(), slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := server.Stop(); err != nil {
			t.Error(err)
		}
	})
	return server.URL()
}

// LoseStandby makes every commit on a server of the test's own wait for a synchronous standby, until regain is called.
func LoseStandby(t testing.TB, pool *pgxpool.Pool) (regain func()) {
	t.Helper()
	require := func(names string) {
		for _, statement := range []string{"ALTER SYSTEM SET synchronous_standby_names = '" + names + "'", "SELECT pg_reload_conf()"} {
			if _, err := pool.Exec(context.Background(), statement); err != nil {
				t.Fatal(err)
			}
		}
		for inForce := false; !inForce; time.Sleep(5 * time.Millisecond) {
			if err := pool.QueryRow(context.Background(), `SELECT current_setting('synchronous_standby_names') = $1`, names).Scan(&inForce); err != nil {
				t.Fatal(err)
			}
		}
		// The checkpointer is the process that acts on the setting, and reads it before it does this.
		if _, err := pool.Exec(context.Background(), "CHECKPOINT"); err != nil {
			t.Fatal(err)
		}
	}
	require("absent")
	return func() { require("") }
}
