package postgres_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/postgres"
)

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	source, target := pgtest.URL(t), pgtest.EmptyURL(t)
	pgtest.Exec(t, pgtest.Open(t, source), `INSERT INTO audit_entries (actor, action, subject, reason) VALUES ('admin@example.com', 'a', 's', 'Zoë')`)
	file := filepath.Join(t.TempDir(), "tallyhook.dump")
	separator := "?"
	if strings.Contains(source, separator) {
		separator = "&"
	}
	expect.NoError(t, postgres.Backup(t.Context(), source+separator+"pool_max_conns=4&statement_timeout=60000", file))

	whole, err := os.ReadFile(file)
	expect.NoError(t, err)
	expect.NoError(t, os.WriteFile(file+".cut", whole[:len(whole)-40], 0o600))
	expect.Error(t, postgres.Restore(t.Context(), target, file+".cut"), "nothing was restored")

	expect.NoError(t, postgres.Restore(t.Context(), target, file))
	restored := pgtest.Open(t, target)
	expect.NoError(t, postgres.Migrate(t.Context(), restored, slog.New(slog.DiscardHandler)))
	pgtest.Expect(t, restored, `SELECT reason FROM audit_entries`, "Zoë")
	_, err = restored.Exec(t.Context(), `DELETE FROM audit_entries`)
	expect.Error(t, err, "append-only")
	expect.Error(t, postgres.Restore(t.Context(), target, file), "not empty")
}

func TestAFailedBackupKeepsTheEarlierFile(t *testing.T) {
	t.Parallel()
	url := pgtest.EmptyURL(t)
	pool := pgtest.Open(t, url)
	pgtest.Exec(t, pool, `CREATE TABLE locked ()`)
	tx, err := pool.Begin(t.Context())
	expect.NoError(t, err)
	defer tx.Rollback(t.Context())
	pgtest.Exec(t, tx, `LOCK TABLE locked`)

	dir := t.TempDir()
	file := filepath.Join(dir, "tallyhook.dump")
	expect.NoError(t, os.WriteFile(file, []byte("earlier"), 0o600))
	failed := make(chan error, 1)
	go func() { failed <- postgres.Backup(t.Context(), url, file) }()
	expect.Eventually(t, "the backup is cut off", func() bool {
		tag, err := pool.Exec(t.Context(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock'`)
		return err == nil && tag.RowsAffected() > 0
	})
	expect.Error(t, <-failed, "write the backup")
	content, _ := os.ReadFile(file)
	if entries, _ := os.ReadDir(dir); string(content) != "earlier" || len(entries) != 1 {
		t.Fatalf("left %q in %v", content, entries)
	}
}
