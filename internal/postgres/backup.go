package postgres

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"tallyhook/internal/platform/fsync"
	"tallyhook/internal/postgres/pgbin"
)

// Backup writes one consistent snapshot of the database, which may be in use,
// to a file that only its owner can read. The file appears whole or not at all.
func Backup(ctx context.Context, databaseURL, path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a file: name the file to write the backup to", path)
	}
	pool, err := Open(ctx, databaseURL, 1)
	if err != nil {
		return err
	}
	defer pool.Close()
	cmd, err := clientCommand(ctx, pool, databaseURL, "pg_dump", "--format=custom")
	if err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".tallyhook-*.partial")
	if err != nil {
		return fmt.Errorf("write the backup: %w", err)
	}
	defer os.Remove(draft.Name())
	cmd.Stdout = draft
	if err := errors.Join(runClient(cmd), draft.Sync(), draft.Close()); err != nil {
		return fmt.Errorf("write the backup: %w", err)
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return fmt.Errorf("write the backup: %w", err)
	}
	return fsync.Dir(filepath.Dir(path))
}

// Restore loads a backup into an empty database, so call it before Migrate.
// It loads everything or nothing.
func Restore(ctx context.Context, databaseURL, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read the backup: %w", err)
	}
	defer file.Close()
	pool, err := Open(ctx, databaseURL, 1)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := errors.Join(checkServer(ctx, pool), refuseTables(ctx, pool)); err != nil {
		return err
	}
	cmd, err := clientCommand(ctx, pool, databaseURL, "pg_restore", "--single-transaction", "--no-owner", "--no-privileges", "--no-comments")
	if err != nil {
		return err
	}
	cmd.Stdin = file
	if err := runClient(cmd); err != nil {
		return fmt.Errorf("nothing was restored from %s: %w", path, err)
	}
	// A backup has no statistics, and without them the first queries scan whole tables.
	if _, err := pool.Exec(ctx, `ANALYZE`); err != nil {
		return fmt.Errorf("the backup was restored, but analyzing it failed: %w", err)
	}
	return nil
}

func refuseTables(ctx context.Context, db Querier) error {
	var tables int
	if err := db.QueryRow(ctx, `SELECT count(*) FROM pg_tables WHERE schemaname = ANY (current_schemas(false))`).Scan(&tables); err != nil {
		return err
	}
	if tables > 0 {
		return errors.New("the database is not empty: restore into a new data folder or a new database")
	}
	return nil
}

// clientCommand prefers the program of the server's own version. A later one
// also works, and an earlier one does not.
func clientCommand(ctx context.Context, db Querier, databaseURL, program string, args ...string) (*exec.Cmd, error) {
	var major int
	if err := db.QueryRow(ctx, `SELECT current_setting('server_version_num')::int / 10000`).Scan(&major); err != nil {
		return nil, err
	}
	programs, err := pgbin.Find(ctx, program, major)
	if err != nil {
		programs, err = pgbin.Find(ctx, program, 0)
	}
	if err != nil || programs.Major < major {
		if programs, err = pgbin.Ensure(ctx, program, major, slog.New(slog.DiscardHandler)); err != nil {
			return nil, err
		}
	}
	address, password, err := clientAddress(databaseURL)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, programs.Path(program), append(args, "--no-password", "--dbname", address)...)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+password)
	return cmd, nil
}

// clientAddress takes out the password, since any user can read a command line,
// and the options that only our driver knows.
func clientAddress(databaseURL string) (address, password string, err error) {
	config, err := parseURL(databaseURL)
	if err != nil {
		return "", "", err
	}
	parsed, err := url.Parse(databaseURL)
	if err != nil || !strings.HasPrefix(parsed.Scheme, "postgres") {
		return "", "", errors.New("backup and restore need the database's address as a postgres:// URL")
	}
	if parsed.User != nil {
		parsed.User = url.User(parsed.User.Username())
	}
	var kept []string
	for option := range strings.SplitSeq(parsed.RawQuery, "&") {
		name, _, _ := strings.Cut(option, "=")
		_, setting := config.ConnConfig.RuntimeParams[name]
		driverOnly := strings.HasPrefix(name, "pool_") || strings.HasSuffix(name, "_cache_capacity") || name == "default_query_exec_mode"
		if name == "options" || (name != "password" && !setting && !driverOnly) {
			kept = append(kept, option)
		}
	}
	parsed.RawQuery = strings.Join(kept, "&")
	return parsed.String(), config.ConnConfig.Password, nil
}

func runClient(cmd *exec.Cmd) error {
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s (%w)", bytes.TrimSpace(complaint.Bytes()), err)
	}
	return nil
}
