package private

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"tallyhook/internal/platform/disk"
	"tallyhook/internal/platform/fsync"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres/pgbin"
)

const (
	clusterFolder = "postgres"
	privateUser   = "tallyhook"
	pidFile       = "postmaster.pid"
	pollInterval  = 20 * time.Millisecond
)

// cluster is PostgreSQL's own folder, with the programs and the account that open it.
type cluster struct {
	dir      string
	programs pgbin.Installation
	account  pgbin.Account
}

// openCluster creates the cluster if there is none.
func openCluster(ctx context.Context, dir string, logger *slog.Logger) (cluster, error) {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		if err := createCluster(ctx, dir, logger); err != nil {
			return cluster{}, err
		}
	}
	version, err := os.ReadFile(filepath.Join(dir, "PG_VERSION"))
	if err != nil {
		return cluster{}, fmt.Errorf("%s is not a PostgreSQL folder that this user can open: %w", dir, err)
	}
	major, err := strconv.Atoi(strings.TrimSpace(string(version)))
	if err != nil {
		return cluster{}, fmt.Errorf("%s has a PG_VERSION that names no supported version: %w", dir, err)
	}
	c := cluster{dir: dir}
	if c.programs, err = pgbin.Ensure(ctx, "postgres", major, logger); err != nil {
		return c, fmt.Errorf("%s was made by PostgreSQL %d: %w", dir, major, err)
	}
	if c.account, err = pgbin.Adopt(dir); err != nil {
		return c, err
	}
	// A copied folder may have come out open to others.
	return c, os.Chmod(dir, 0o700)
}

// createCluster works in a draft folder and renames it last, so that a first
// start that is killed leaves nothing that looks like a database.
func createCluster(ctx context.Context, dir string, logger *slog.Logger) (err error) {
	draft := cluster{dir: dir + ".new"}
	if draft.programs, err = pgbin.Ensure(ctx, "postgres", 0, logger); err != nil {
		return err
	}
	logger.Info("creating the private database", "dir", dir, "postgresql", draft.programs.Major)
	if abandoned, err := draft.claim(ctx, func() {}); err == nil {
		_ = abandoned.Close() // Claimed only to wait for the initdb of a killed start.
	}
	if err := errors.Join(os.RemoveAll(draft.dir), os.Mkdir(draft.dir, 0o700)); err != nil {
		return err
	}
	if draft.account, err = pgbin.Adopt(draft.dir); err != nil {
		return err
	}
	if err := draft.initialize(ctx); err != nil {
		return err
	}
	if err := os.Rename(draft.dir, dir); err != nil {
		return err
	}
	return fsync.Dir(filepath.Dir(dir))
}

// initialize chooses the C locale because an upgrade of the C library can
// reorder any other, which corrupts indexes.
func (c cluster) initialize(ctx context.Context) error {
	folder, err := c.claim(ctx, func() {})
	if err != nil {
		return err
	}
	defer folder.Close()
	cmd, err := c.command(ctx, folder, "initdb",
		"--username", privateUser, "--auth-local=trust", "--auth-host=reject", "--encoding=UTF8", "--locale=C", "--data-checksums")
	if err != nil {
		return err
	}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, output)
	}
	file, err := os.OpenFile(filepath.Join(c.dir, "postgresql.conf"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "include '%s'\n", settingsFile)
	return errors.Join(err, file.Sync(), file.Close())
}

func (c cluster) writeSettings() error {
	memory, err := memoryBytes()
	if err != nil {
		return fmt.Errorf("read the size of memory: %w", err)
	}
	space, err := disk.Measure(c.dir)
	if err != nil {
		return err
	}
	// The folder belongs to a lesser account, whose links root must not follow.
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.WriteFile(settingsFile, []byte(settings(memory, space.Size)), 0o600); err != nil {
		return err
	}
	return c.account.Own(filepath.Join(c.dir, settingsFile))
}

// command prepares a program to work on the cluster. The program and its
// children inherit the claimed folder, and so hold its lock until the last ends.
func (c cluster) command(ctx context.Context, folder *os.File, program string, args ...string) (*exec.Cmd, error) {
	dir := c.dir
	if !c.account.CanEnter(ctx, dir) {
		if inheritedDir == "" {
			return nil, fmt.Errorf("PostgreSQL refuses to run as root, and no other user can reach %s: "+
				"choose another --data-dir, or start Tallyhook as another user", dir)
		}
		dir = inheritedDir
	}
	cmd := c.account.Command(ctx, c.programs.Path(program), append([]string{"-D", dir}, args...)...)
	cmd.ExtraFiles = []*os.File{folder}
	return cmd, nil
}

// claim locks the cluster's folder once every earlier process on it has ended,
// calling evict while it waits.
func (c cluster) claim(ctx context.Context, evict func()) (*os.File, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*shutdownTimeout)
	defer cancel()
	for {
		folder, err := lockDir(c.dir)
		if !errors.Is(err, syscall.EWOULDBLOCK) {
			return folder, err
		}
		evict()
		if err := wait.For(ctx, 5*pollInterval); err != nil {
			return nil, fmt.Errorf("wait for an earlier PostgreSQL on %s to stop: %w", c.dir, err)
		}
	}
}

// postmasterFile is what a server says of itself in postmaster.pid.
type postmasterFile struct {
	pid   int
	ready bool
	// ours means that it listens where Tallyhook's settings say.
	ours bool
}

func (c cluster) readPostmasterFile() postmasterFile {
	text, _ := os.ReadFile(filepath.Join(c.dir, pidFile)) // A missing file says as little as a half-written one.
	lines := strings.Split(string(text), "\n")
	pid, err := strconv.Atoi(lines[0])
	if err != nil || len(lines) < 8 {
		return postmasterFile{}
	}
	return postmasterFile{pid: pid, ready: strings.TrimSpace(lines[7]) == "ready", ours: lines[3] == privatePort && lines[4] == "."}
}

// takeOver claims the folder from whatever a crash left in it.
func (c cluster) takeOver(ctx context.Context, socketDir string) (*os.File, error) {
	folder, err := c.claim(ctx, func() {
		// Only a server that answers proves that the pid is not another program's by now.
		if orphan := c.readPostmasterFile(); orphan.pid > 1 && listening(ctx, socketDir) {
			_ = syscall.Kill(orphan.pid, fastShutdown) // It may have just ended.
		}
	})
	if err != nil {
		return nil, err
	}
	if listening(ctx, socketDir) {
		return nil, errors.Join(fmt.Errorf("a PostgreSQL that Tallyhook did not start is running on %s: stop it first", c.dir), folder.Close())
	}
	// PostgreSQL would take a reused pid for a live server, and refuses the
	// empty files that a power cut leaves. If these stay, it says so itself.
	if info, err := os.Stat(filepath.Join(c.dir, pidFile)); err == nil && (info.Size() == 0 || c.readPostmasterFile().ours) && ctx.Err() == nil {
		_ = os.Remove(filepath.Join(c.dir, socketFile+".lock"))
		_ = os.Remove(filepath.Join(c.dir, pidFile))
	}
	return folder, nil
}

func listening(ctx context.Context, socketDir string) bool {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", filepath.Join(socketDir, socketFile))
	return err == nil && conn.Close() == nil
}

// lockDir fails with EWOULDBLOCK when the folder is locked already. The kernel
// drops the lock with its last holder, so it is never stale.
func lockDir(dir string) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("lock %s: %w", dir, err), folder.Close())
	}
	return folder, nil
}
