package postgres_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/postgres"
	"tallyhook/internal/postgres/pgtest"
)

const holdVariable = "TALLYHOOK_TEST_HOLD_DATA_DIR"

var quiet = slog.New(slog.DiscardHandler)

// TestMain lets a test run this binary as a copy of Tallyhook that it can kill.
func TestMain(m *testing.M) {
	dir := os.Getenv(holdVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	private, err := postgres.StartPrivate(context.Background(), dir, quiet)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("started")
	_, _ = io.Copy(io.Discard, os.Stdin)
	fmt.Println(private.Stop())
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one saying %q", err, part)
	}
}

func want(t *testing.T, db postgres.Querier, sql, expected string) {
	t.Helper()
	got, err := postgres.One(t.Context(), db, pgx.RowTo[string], pgx.ErrNoRows, sql)
	if err != nil || got != expected {
		t.Fatalf("%s gave %q, %v; want %q", sql, got, err, expected)
	}
}

func run(t *testing.T, db postgres.Querier, sql string) {
	t.Helper()
	_, err := db.Exec(t.Context(), sql)
	check(t, err)
}

func eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func start(t *testing.T, dir string) *postgres.Private {
	t.Helper()
	private, err := postgres.StartPrivate(t.Context(), dir, quiet)
	check(t, err)
	t.Cleanup(func() { check(t, private.Stop()) })
	return private
}

func postmasterPID(dir string) int {
	text, _ := os.ReadFile(filepath.Join(dir, "postgres", "postmaster.pid"))
	first, _, _ := strings.Cut(string(text), "\n")
	pid, _ := strconv.Atoi(first)
	return pid
}

func TestPrivateServerInAClosedFolderWithAnAwkwardPath(t *testing.T) {
	t.Parallel()
	closed := t.TempDir()
	check(t, os.Chmod(closed, 0o700))
	dir := filepath.Join(closed, "Zoë's data, 100% $HOME", strings.Repeat("long", 40))
	private := start(t, dir)
	pool := pgtest.Open(t, private.URL())
	check(t, postgres.Migrate(t.Context(), pool))
	run(t, pool, `CREATE TABLE kept AS SELECT 'committed' AS word`)
	recovered := func() bool { return pool.Ping(t.Context()) == nil }

	t.Run("is durable and closed to others", func(t *testing.T) {
		want(t, pool, `SHOW fsync`, "on")
		want(t, pool, `SHOW listen_addresses`, "")
		for _, folder := range []string{closed, dir, filepath.Join(dir, "postgres")} {
			if info, err := os.Stat(folder); err != nil || info.Mode().Perm() != 0o700 {
				t.Errorf("%s: %v, %v", folder, info, err)
			}
		}
		if group, err := syscall.Getpgid(postmasterPID(dir)); err != nil || group == syscall.Getpgrp() {
			t.Errorf("Ctrl-C would reach PostgreSQL: group %d, %v", group, err)
		}
	})
	t.Run("refuses a second copy", func(t *testing.T) {
		if _, err := postgres.StartPrivate(t.Context(), dir, quiet); !errors.Is(err, postgres.ErrInUse) {
			t.Fatal(err)
		}
	})
	t.Run("can be backed up while it runs", func(t *testing.T) {
		attached, err := postgres.Attach(t.Context(), dir, quiet)
		check(t, err)
		check(t, postgres.Backup(t.Context(), attached.URL(), filepath.Join(t.TempDir(), "backup")))
		check(t, attached.Stop())
		want(t, pool, `TABLE kept`, "committed")
	})
	t.Run("restarts after it is killed", func(t *testing.T) {
		killed := postmasterPID(dir)
		if killed == 0 {
			t.Fatal("no server is running")
		}
		check(t, syscall.Kill(killed, syscall.SIGKILL))
		eventually(t, "a new server answers", func() bool { return postmasterPID(dir) != killed && recovered() })
		want(t, pool, `TABLE kept`, "committed")
	})
	t.Run("stays down between Crash and Resume", func(t *testing.T) {
		check(t, private.Crash())
		if recovered() {
			t.Fatal("the server answered after Crash")
		}
		check(t, private.Resume(t.Context()))
		eventually(t, "the pool reconnects", recovered)
		want(t, pool, `TABLE kept`, "committed")
	})
	t.Run("ignores a stale pid file that names a live process", func(t *testing.T) {
		file := filepath.Join(dir, "postgres", "postmaster.pid")
		text, err := os.ReadFile(file)
		check(t, err)
		check(t, private.Stop())
		bystander := exec.CommandContext(t.Context(), "sleep", "300")
		check(t, bystander.Start())
		_, rest, _ := strings.Cut(string(text), "\n")
		check(t, os.WriteFile(file, fmt.Appendf(nil, "%d\n%s", bystander.Process.Pid, rest), 0o600))

		attached, err := postgres.Attach(t.Context(), dir, quiet)
		check(t, err)
		want(t, pgtest.Open(t, attached.URL()), `TABLE kept`, "committed")
		check(t, attached.Stop())
		if postmasterPID(dir) != 0 {
			t.Error("Stop left the server that Attach started")
		}
		check(t, bystander.Process.Kill())
		wantError(t, bystander.Wait(), "killed")
	})
}

func TestPrivateServerStartsAgainAfterItsOwnerIsKilled(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	check(t, err)
	owner := exec.Command(self)
	owner.Dir = t.TempDir()
	owner.Env = append(os.Environ(), holdVariable+"=relative")
	_, err = owner.StdinPipe()
	check(t, err)
	output, err := owner.StdoutPipe()
	check(t, err)
	check(t, owner.Start())
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "started\n" {
		t.Fatal(line)
	}
	dir := filepath.Join(owner.Dir, "relative")
	attached, err := postgres.Attach(t.Context(), dir, quiet)
	check(t, err)
	run(t, pgtest.Open(t, attached.URL()), `CREATE TABLE kept AS SELECT 'committed' AS word`)
	check(t, attached.Stop())
	check(t, owner.Process.Kill())
	wantError(t, owner.Wait(), "killed")

	want(t, pgtest.Open(t, start(t, dir).URL()), `TABLE kept`, "committed")
}

func TestFoldersThatHoldNoDatabaseAreRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := postgres.Attach(t.Context(), dir, quiet)
	wantError(t, err, "found no database")

	check(t, os.Mkdir(filepath.Join(dir, "postgres"), 0o700))
	_, err = postgres.StartPrivate(t.Context(), dir, quiet)
	wantError(t, err, "is not a PostgreSQL folder")

	check(t, os.WriteFile(filepath.Join(dir, "postgres", "PG_VERSION"), []byte("99\n"), 0o600))
	_, err = postgres.StartPrivate(t.Context(), dir, quiet)
	wantError(t, err, "was made by PostgreSQL 99")
}
