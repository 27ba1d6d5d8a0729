//go:build external

package postgres_test

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/postgres"
	"tallyhook/internal/postgres/pgbin"
)

// startPgBouncer returns the URL of a database for each mode. They all lead to the same one.
func startPgBouncer(t *testing.T, target *pgx.ConnConfig) (urlOf func(mode string) string) {
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // Only root has that folder on its PATH.
	}
	// The test's own folder may be too long for a socket, or closed to the account.
	dir, err := os.MkdirTemp("/tmp", "tallyhook-pgbouncer-")
	expect.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	settings := "[databases]\n"
	for _, mode := range []string{"session", "transaction", "statement"} {
		settings += fmt.Sprintf("%s = host=%s port=%d dbname=%s user=%s pool_mode=%[1]s", mode, target.Host, target.Port, target.Database, target.User)
		if target.Password != "" {
			settings += " password=" + target.Password
		}
		settings += "\n"
	}
	path := filepath.Join(dir, "pgbouncer.ini")
	expect.NoError(t, os.WriteFile(path, []byte(settings+"[pgbouncer]\nauth_type = any\nunix_socket_dir = "+dir+"\n"), 0o600))
	account, err := pgbin.ServerAccount()
	expect.NoError(t, err)
	expect.NoError(t, account.Own(dir))
	expect.NoError(t, account.Own(path))
	bouncer := account.Command(t.Context(), program, path)
	expect.NoError(t, bouncer.Start())
	t.Cleanup(func() { _ = bouncer.Wait() })
	expect.Eventually(t, "PgBouncer listens", func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "unix", filepath.Join(dir, ".s.PGSQL.6432"))
		return err == nil && conn.Close() == nil
	})
	return func(mode string) string { return fmt.Sprintf("postgres://anyone@/%s?host=%s&port=6432", mode, dir) }
}

func TestPgBouncerIsRefusedUnlessItKeepsSessions(t *testing.T) {
	t.Parallel()
	direct := pgtest.New(t)
	urlOf := startPgBouncer(t, direct.Config().ConnConfig)
	expectRefusals := func() {
		t.Helper()
		for _, mode := range []string{"transaction", "statement"} {
			_, err := postgres.Open(t.Context(), urlOf(mode), 1)
			expect.Error(t, err, "pool_mode to session")
		}
	}
	expectRefusals()
	expect.Error(t, postgres.Backup(t.Context(), urlOf("transaction"), filepath.Join(t.TempDir(), "backup")), "pool_mode to session")

	busy, stop := context.WithCancel(t.Context())
	var others sync.WaitGroup
	defer others.Wait()
	defer stop()
	for range 4 {
		other, err := pgx.Connect(busy, urlOf("transaction"))
		expect.NoError(t, err)
		others.Go(func() {
			for busy.Err() == nil {
				_, _ = other.Exec(t.Context(), `SELECT pg_sleep(0.002)`)
			}
			_ = other.Close(t.Context())
		})
	}
	expectRefusals()
	pgtest.Expect(t, direct, `SELECT count(*)::text FROM pg_locks JOIN pg_database ON oid = database WHERE locktype = 'advisory' AND datname = current_database()`, "0")

	pool, err := postgres.Open(t.Context(), urlOf("session"), 2)
	expect.NoError(t, err)
	defer pool.Close()
	for range 2 {
		expect.NoError(t, postgres.Migrate(t.Context(), pool, slog.New(slog.DiscardHandler)))
	}
}
