package chaos

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/postgres/pgbin"
)

// clusterSettings are those of docs/standby.md, with less WAL kept, and a standby that reconnects sooner.
const clusterSettings = `
listen_addresses = ''
max_connections = 200
shared_buffers = 256MB
max_wal_size = 512MB
autovacuum_naptime = 15s
timezone = 'UTC'
log_min_error_statement = panic
log_checkpoints = off

synchronous_standby_names = 'tallyhook_standby'
synchronous_commit = on
wal_keep_size = 128MB
wal_retrieve_retry_interval = 200ms
`

const databaseUser = "tallyhook"

// member is one of the two PostgreSQL servers. Its port only names its socket.
type member struct {
	port int
	disk *disk
}

func (m *member) dataDir() string { return filepath.Join(m.disk.dir, "data") }

// cluster is a primary and its synchronous standby, which change places at each failover.
// It is operated as docs/standby.md describes.
type cluster struct {
	programs  pgbin.Installation
	account   pgbin.Account
	socketDir string
	log       *os.File
	// members never changes, and is the order of the hosts in every URL.
	members []*member

	// The mutex is held by the fault that has PostgreSQL, and guards the rest.
	sync.Mutex
	primary, standby *member
	failovers        int
}

// start creates and starts both members in a folder. Call stop even if it fails.
func (c *cluster) start(ctx context.Context, dir string, diskMB int) (err error) {
	if c.programs, err = pgbin.Find(ctx, "pg_basebackup", 0); err != nil {
		return err
	}
	if c.account, err = pgbin.ServerAccount(); err != nil {
		return err
	}
	if c.log, err = os.OpenFile(filepath.Join(dir, "postgresql.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600); err != nil {
		return err
	}
	c.socketDir = filepath.Join(dir, "sockets")
	if err := errors.Join(os.Chmod(dir, 0o711), os.Mkdir(c.socketDir, 0o700), c.account.Own(c.socketDir)); err != nil {
		return err
	}
	for port := 1; port <= 2; port++ {
		d, err := newDisk(ctx, filepath.Join(dir, fmt.Sprint("postgresql-", port)), diskMB)
		if err != nil {
			return err
		}
		c.members = append(c.members, &member{port, d})
		if err := c.account.Own(d.dir); err != nil {
			return err
		}
	}
	c.primary, c.standby = c.members[0], c.members[1]
	if err := c.run(ctx, "initdb", "-D", c.primary.dataDir(), "-U", databaseUser, "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"); err != nil {
		return err
	}
	settings := clusterSettings + fmt.Sprintf("unix_socket_directories = '%s'\n", c.socketDir)
	if err := os.WriteFile(filepath.Join(c.primary.dataDir(), "postgresql.conf"), []byte(settings), 0o600); err != nil {
		return err
	}
	if err := c.resume(ctx, c.primary); err != nil {
		return err
	}
	return c.rebuildStandby(ctx)
}

// stop ends both members and gives up their disks. With keep, their files stay in the trial's folder.
func (c *cluster) stop(keep bool) (err error) {
	ctx := context.Background()
	for _, m := range c.members {
		if c.isRunning(ctx, m) {
			err = errors.Join(err, c.kill(ctx, m))
		}
		err = errors.Join(err, m.disk.release(ctx, keep))
	}
	if c.log != nil {
		err = errors.Join(err, c.log.Close())
	}
	return err
}

// url reaches whichever member is the primary, and passes through no proxy.
func (c *cluster) url() string {
	return fmt.Sprintf("postgres://%s@/postgres?host=%s,%[2]s&port=%d,%d&target_session_attrs=primary",
		databaseUser, c.socketDir, c.members[0].port, c.members[1].port)
}

func (c *cluster) sockets() (paths []string) {
	for _, m := range c.members {
		paths = append(paths, filepath.Join(c.socketDir, fmt.Sprint(".s.PGSQL.", m.port)))
	}
	return paths
}

func (c *cluster) address(m *member) string {
	return fmt.Sprintf("host='%s' port=%d user=%s dbname=postgres", c.socketDir, m.port, databaseUser)
}

func (c *cluster) run(ctx context.Context, program string, args ...string) error {
	command := c.account.Command(ctx, c.programs.Path(program), args...)
	command.Stdout, command.Stderr = c.log, c.log
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s %s: %w (--keep keeps postgresql.log)", program, strings.Join(args, " "), err)
	}
	return nil
}

// execute runs statements on a new connection, since any older one may date from before a crash.
func (c *cluster) execute(ctx context.Context, m *member, statements ...string) error {
	conn, err := pgx.Connect(ctx, c.address(m))
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// alter changes a member's settings, with a clause of ALTER SYSTEM.
func (c *cluster) alter(ctx context.Context, m *member, clause string) error {
	return c.execute(ctx, m, "ALTER SYSTEM "+clause, "SELECT pg_reload_conf()")
}

// await asks a member until a condition holds.
func (c *cluster) await(ctx context.Context, m *member, condition string) error {
	return persist(ctx, "wait for PostgreSQL", func() error {
		return c.execute(ctx, m, `DO $$ BEGIN ASSERT `+condition+`; END $$`)
	})
}

func (c *cluster) isRunning(ctx context.Context, m *member) bool {
	return c.run(ctx, "pg_ctl", "status", "--silent", "-D", m.dataDir()) == nil
}

// kill stops a member at once, with no checkpoint, and sends the standby nothing more.
func (c *cluster) kill(ctx context.Context, m *member) error {
	return c.run(ctx, "pg_ctl", "stop", "--silent", "--mode=immediate", "-D", m.dataDir())
}

// resume returns once a member accepts connections, and starts it if it is not running.
func (c *cluster) resume(ctx context.Context, m *member) error {
	return persist(ctx, "start PostgreSQL", func() error {
		if !c.isRunning(ctx, m) {
			// An interrupted pg_ctl would leave behind a server that stop cannot see yet.
			if err := c.run(context.WithoutCancel(ctx), "pg_ctl", "start", "--silent", "-D", m.dataDir(), "-o", "-p "+strconv.Itoa(m.port)); err != nil {
				return err
			}
		}
		return c.execute(ctx, m)
	})
}

// cutOffStandby leaves the standby running, and has it receive nothing more.
func (c *cluster) cutOffStandby(ctx context.Context) error {
	if err := c.alter(ctx, c.standby, "SET primary_conninfo = ''"); err != nil {
		return err
	}
	return c.await(ctx, c.standby, "NOT EXISTS (SELECT FROM pg_stat_wal_receiver)")
}

// promote makes the standby the primary. Unless it is to go on alone, its commits wait for rebuildStandby.
func (c *cluster) promote(ctx context.Context, alone bool) error {
	c.primary, c.standby = c.standby, c.primary
	if alone {
		if err := c.alter(ctx, c.primary, "SET synchronous_standby_names = ''"); err != nil {
			return err
		}
	}
	return c.run(ctx, "pg_ctl", "promote", "--silent", "-D", c.primary.dataDir())
}

// rebuildStandby replaces the standby, which must be stopped, with a copy of the primary. It returns once that may be promoted.
func (c *cluster) rebuildStandby(ctx context.Context) error {
	if err := os.RemoveAll(c.standby.dataDir()); err != nil {
		return err
	}
	err := c.run(ctx, "pg_basebackup", "-d", c.address(c.primary)+" application_name=tallyhook_standby", "-D", c.standby.dataDir(),
		"--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest")
	if err != nil {
		return err
	}
	if err := c.resume(ctx, c.standby); err != nil {
		return err
	}
	for _, m := range c.members {
		if err := c.alter(ctx, m, "RESET synchronous_standby_names"); err != nil {
			return err
		}
	}
	if err := c.awaitStandby(ctx); err != nil {
		return err
	}
	// The checkpointer puts that setting into force. The message is a commit, which returns once the standby has every earlier one.
	return c.execute(ctx, c.primary, "CHECKPOINT", "SELECT pg_logical_emit_message(true, 'tallyhook', '')")
}

func (c *cluster) awaitStandby(ctx context.Context) error {
	return c.await(ctx, c.primary, "EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming')")
}

// timesOutOfSpace counts the log's complaints, which show that a full disk was really met.
func (c *cluster) timesOutOfSpace() (int, error) {
	log, err := os.ReadFile(c.log.Name())
	return bytes.Count(log, []byte("No space left on device")), err
}
