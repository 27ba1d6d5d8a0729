package private_test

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

	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/postgres"
	"tallyhook/internal/postgres/private"
)

const holdVariable = "TALLYHOOK_TEST_HOLD_DATA_DIR"

var quiet = slog.New(slog.DiscardHandler)

// TestMain lets a test run this binary as a copy of Tallyhook that it can kill.
func TestMain(m *testing.M) {
	dir := os.Getenv(holdVariable)
	if dir == "" {
		os.Exit(m.Run())
	}
	database, err := private.Start(context.Background(), dir, quiet)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("started")
	_, _ = io.Copy(io.Discard, os.Stdin)
	fmt.Println(database.Stop())
}

func start(t *testing.T, dir string) *private.Server {
	t.Helper()
	database, err := private.Start(t.Context(), dir, quiet)
	expect.NoError(t, err)
	t.Cleanup(func() { expect.NoError(t, database.Stop()) })
	return database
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
	expect.NoError(t, os.Chmod(closed, 0o700))
	dir := filepath.Join(closed, "Zoë's data, 100% $HOME", strings.Repeat("long", 40))
	database := start(t, dir)
	pool := pgtest.Open(t, database.URL())
	expect.NoError(t, postgres.Migrate(t.Context(), pool, slog.New(slog.DiscardHandler)))
	pgtest.Exec(t, pool, `CREATE TABLE kept AS SELECT 'committed' AS word`)
	recovered := func() bool { return pool.Ping(t.Context()) == nil }

	t.Run("is durable and closed to others", func(t *testing.T) {
		pgtest.Expect(t, pool, `SHOW fsync`, "on")
		pgtest.Expect(t, pool, `SHOW listen_addresses`, "")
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
		if _, err := private.Start(t.Context(), dir, quiet); !errors.Is(err, private.ErrInUse) {
			t.Fatal(err)
		}
	})
	t.Run("can be backed up while it runs", func(t *testing.T) {
		attached, err := private.Attach(t.Context(), dir, quiet)
		expect.NoError(t, err)
		expect.NoError(t, postgres.Backup(t.Context(), attached.URL(), filepath.Join(t.TempDir(), "backup")))
		expect.NoError(t, attached.Stop())
		pgtest.Expect(t, pool, `TABLE kept`, "committed")
	})
	t.Run("restarts after it is killed", func(t *testing.T) {
		killed := postmasterPID(dir)
		if killed == 0 {
			t.Fatal("no server is running")
		}
		expect.NoError(t, syscall.Kill(killed, syscall.SIGKILL))
		expect.Eventually(t, "a new server answers", func() bool { return postmasterPID(dir) != killed && recovered() })
		pgtest.Expect(t, pool, `TABLE kept`, "committed")
	})
	t.Run("stays down between Crash and Resume", func(t *testing.T) {
		expect.NoError(t, database.Crash())
		if recovered() {
			t.Fatal("the server answered after Crash")
		}
		expect.NoError(t, database.Resume(t.Context()))
		expect.Eventually(t, "the pool reconnects", recovered)
		pgtest.Expect(t, pool, `TABLE kept`, "committed")
	})
	t.Run("ignores a stale pid file that names a live process", func(t *testing.T) {
		file := filepath.Join(dir, "postgres", "postmaster.pid")
		text, err := os.ReadFile(file)
		expect.NoError(t, err)
		expect.NoError(t, database.Stop())
		bystander := exec.CommandContext(t.Context(), "sleep", "300")
		expect.NoError(t, bystander.Start())
		_, rest, _ := strings.Cut(string(text), "\n")
		expect.NoError(t, os.WriteFile(file, fmt.Appendf(nil, "%d\n%s", bystander.Process.Pid, rest), 0o600))

		attached, err := private.Attach(t.Context(), dir, quiet)
		expect.NoError(t, err)
		pgtest.Expect(t, pgtest.Open(t, attached.URL()), `TABLE kept`, "committed")
		expect.NoError(t, attached.Stop())
		if postmasterPID(dir) != 0 {
			t.Error("Stop left the server that Attach started")
		}
		expect.NoError(t, bystander.Process.Kill())
		expect.Error(t, bystander.Wait(), "killed")
	})
}

func TestStoppingDuringARestartIsNoError(t *testing.T) {
	t.Parallel()
	log, output, err := os.Pipe()
	expect.NoError(t, err)
	defer log.Close()
	defer output.Close()
	dir := t.TempDir()
	database, err := private.Start(t.Context(), dir, slog.New(slog.NewTextHandler(output, nil)))
	expect.NoError(t, err)
	defer func() { expect.NoError(t, database.Stop()) }()
	killed := postmasterPID(dir)
	if killed == 0 {
		t.Fatal("no server is running")
	}
	expect.NoError(t, syscall.Kill(killed, syscall.SIGKILL))
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if strings.Contains(lines.Text(), "starting it again") {
			break
		}
	}
	expect.NoError(t, database.Crash())
	expect.NoError(t, database.Resume(t.Context()))
	pgtest.Expect(t, pgtest.Open(t, database.URL()), `SELECT 'up'`, "up")
}

func TestPrivateServerStartsAgainAfterItsOwnerIsKilled(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	expect.NoError(t, err)
	owner := exec.Command(self)
	owner.Dir = t.TempDir()
	owner.Env = append(os.Environ(), holdVariable+"=relative")
	_, err = owner.StdinPipe()
	expect.NoError(t, err)
	output, err := owner.StdoutPipe()
	expect.NoError(t, err)
	expect.NoError(t, owner.Start())
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "started\n" {
		t.Fatal(line)
	}
	dir := filepath.Join(owner.Dir, "relative")
	attached, err := private.Attach(t.Context(), dir, quiet)
	expect.NoError(t, err)
	pgtest.Exec(t, pgtest.Open(t, attached.URL()), `CREATE TABLE kept AS SELECT 'committed' AS word`)
	expect.NoError(t, attached.Stop())
	expect.NoError(t, owner.Process.Kill())
	expect.Error(t, owner.Wait(), "killed")

	pgtest.Expect(t, pgtest.Open(t, start(t, dir).URL()), `TABLE kept`, "committed")
}

func TestFoldersThatHoldNoDatabaseAreRefused(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	_, err := private.Attach(t.Context(), dir, quiet)
	expect.Error(t, err, "found no database")

	expect.NoError(t, os.Mkdir(filepath.Join(dir, "postgres"), 0o700))
	_, err = private.Start(t.Context(), dir, quiet)
	expect.Error(t, err, "is not a PostgreSQL folder")

	expect.NoError(t, os.WriteFile(filepath.Join(dir, "postgres", "PG_VERSION"), []byte("99\n"), 0o600))
	_, err = private.Start(t.Context(), dir, quiet)
	expect.Error(t, err, "was made by PostgreSQL 99")
}
