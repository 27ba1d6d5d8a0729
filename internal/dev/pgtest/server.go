package pgtest

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"

	"tallyhook/internal/postgres/pgbin"
)

// All of a user's test processes share one server. Go has no hook at the end of
// a test binary, and one may be killed, so a watchdog outside them stops it.
//
//go:embed watchdog.sh
var watchdog string

const lingerSeconds = 30

// tempRoot prefers memory, where each test's database is made and dropped in a fraction of the time. A container's /dev/shm
// is usually too small. TMPDIR is never used, since it may be too long for a socket, or closed to the server's user.
func tempRoot() string {
	var memory syscall.Statfs_t
	if syscall.Statfs("/dev/shm", &memory) == nil && float64(memory.Blocks)*float64(memory.Bsize) >= 4<<30 {
		return "/dev/shm"
	}
	return "/tmp"
}

const serverSettings = `
listen_addresses = ''
port = 5432
unix_socket_directories = '.'
max_connections = 500
shared_buffers = 128MB
fsync = off
full_page_writes = off
wal_level = minimal
max_wal_senders = 0
timezone = 'UTC'
`

func joinSharedServer() (url.URL, error) {
	prefix := fmt.Sprintf("tallyhook-test-%d-", os.Geteuid())
	lock, err := os.OpenFile(filepath.Join(tempRoot(), prefix+"lock"), os.O_CREATE|os.O_RDWR|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return url.URL{}, err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return url.URL{}, err
	}
	dirs, _ := filepath.Glob(filepath.Join(tempRoot(), prefix+"[0-9]*")) // Only a malformed pattern fails.
	for _, dir := range dirs {
		if register(dir) != nil {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, "accepting")); err == nil && execute(socketURL(dir), "SELECT") == nil {
			return socketURL(dir), nil
		}
	}
	dir, err := os.MkdirTemp(tempRoot(), prefix)
	if err != nil {
		return url.URL{}, err
	}
	return socketURL(dir), startServer(dir)
}

// register tells the server's watchdog that this process is using it.
func register(dir string) error {
	return os.WriteFile(filepath.Join(dir, "clients", strconv.Itoa(os.Getpid())), nil, 0o600)
}

func socketURL(dir string) url.URL {
	query := url.Values{"host": {filepath.Join(dir, "data")}, "port": {"5432"}, "sslmode": {"disable"}}
	return url.URL{Scheme: "postgres", User: url.User("postgres"), Path: "/postgres", RawQuery: query.Encode()}
}

func startServer(dir string) error {
	ctx := context.Background()
	if err := errors.Join(os.Mkdir(filepath.Join(dir, "clients"), 0o700), register(dir), startWatchdog(ctx, dir)); err != nil {
		return err
	}
	programs, err := pgbin.Ensure(ctx, "postgres", 0, slog.Default())
	if err != nil {
		return err
	}
	account, err := pgbin.ServerAccount()
	if err != nil {
		return err
	}
	if err := account.Own(dir); err != nil {
		return err
	}
	data, log := filepath.Join(dir, "data"), filepath.Join(dir, "log")
	err = run(account.Command(ctx, programs.Path("initdb"), "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"))
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(data, "postgresql.auto.conf"), []byte(serverSettings), 0o600); err != nil {
		return err
	}
	if err := run(account.Command(ctx, programs.Path("pg_ctl"), "start", "-D", data, "-l", log, "--wait")); err != nil {
		logged, _ := os.ReadFile(log) // The first error is the one to report.
		return fmt.Errorf("%w%s", err, logged)
	}
	return os.WriteFile(filepath.Join(dir, "accepting"), nil, 0o600)
}

func startWatchdog(ctx context.Context, dir string) error {
	cmd := pgbin.Account{}.Command(ctx, "/bin/sh", "-c", watchdog, "tallyhook-test-watchdog", dir, strconv.Itoa(lingerSeconds))
	if err := cmd.Start(); err != nil {
		return err
	}
	return cmd.Process.Release()
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd.Path, err, output)
	}
	return nil
}
