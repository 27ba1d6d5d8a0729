package postgres_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tallyhook/internal/postgres"
	"tallyhook/internal/postgres/pgtest"
)

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	source, target := pgtest.URL(t), pgtest.EmptyURL(t)
	run(t, pgtest.Open(t, source), `INSERT INTO audit_entries (actor, action, subject, reason) VALUES ('admin@example.com', 'a', 's', 'Zoë')`)
	file := filepath.Join(t.TempDir(), "tallyhook.dump")
	separator := "?"
	if strings.Contains(source, separator) {
		separator = "&"
	}
	check(t, postgres.Backup(t.Context(), source+separator+"pool_max_conns=4&statement_timeout=60000", file))

	whole, err := os.ReadFile(file)
	check(t, err)
	check(t, os.WriteFile(file+".cut", whole[:len(whole)-40], 0o600))
	wantError(t, postgres.Restore(t.Context(), target, file+".cut"), "nothing was restored")

	check(t, postgres.Restore(t.Context(), target, file))
	restored := pgtest.Open(t, target)
	check(t, postgres.Migrate(t.Context(), restored))
	want(t, restored, `SELECT reason FROM audit_entries`, "Zoë")
	_, err = restored.Exec(t.Context(), `DELETE FROM audit_entries`)
	wantError(t, err, "append-only")
	wantError(t, postgres.Restore(t.Context(), target, file), "not empty")
}

func TestAFailedBackupKeepsTheEarlierFile(t *testing.T) {
	t.Parallel()
	url := pgtest.EmptyURL(t)
	pool := pgtest.Open(t, url)
	run(t, pool, `CREATE TABLE locked ()`)
	tx, err := pool.Begin(t.Context())
	check(t, err)
	defer tx.Rollback(t.Context())
	run(t, tx, `LOCK TABLE locked`)

	dir := t.TempDir()
	file := filepath.Join(dir, "tallyhook.dump")
	check(t, os.WriteFile(file, []byte("earlier"), 0o600))
	failed := make(chan error, 1)
	go func() { failed <- postgres.Backup(t.Context(), url, file) }()
	eventually(t, "the backup is cut off", func() bool {
		tag, err := pool.Exec(t.Context(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event_type = 'Lock'`)
		return err == nil && tag.RowsAffected() > 0
	})
	wantError(t, <-failed, "write the backup")
	content, _ := os.ReadFile(file)
	if entries, _ := os.ReadDir(dir); string(content) != "earlier" || len(entries) != 1 {
		t.Fatalf("left %q in %v", content, entries)
	}
}
