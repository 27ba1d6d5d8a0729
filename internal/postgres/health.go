package postgres

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/platform/wait"
)

const (
	probeTimeout = 2 * time.Second
	probeEvery   = 2 * time.Second
	// probeGap bounds the writes that a flood of readiness checks can cause.
	probeGap = 100 * time.Millisecond
	// probeSessionAge ends a session before its temporary table, which autovacuum cannot reach, holds back freezing.
	probeSessionAge = time.Hour
	// fullDiskMemory is how long a webhook that found the disk full outweighs a probe that did not.
	fullDiskMemory = 5 * time.Second
)

// Problem is why a webhook could not be stored. It is empty when one could.
type Problem string

// The problems.
const (
	Unreachable Problem = "unreachable"
	ReadOnly    Problem = "read_only"
	DiskFull    Problem = "disk_full"
	// Stalled is a write that does not finish in time, as when a synchronous standby is gone.
	Stalled Problem = "stalled"
	// Refused is any other error.
	Refused Problem = "refused"
)

// Problems lists every problem.
func Problems() []Problem { return []Problem{Unreachable, ReadOnly, DiskFull, Stalled, Refused} }

// Sentence says what the problem is, without anything that a stranger should not see.
func (p Problem) Sentence() string {
	return map[Problem]string{
		Unreachable: "The database cannot be reached.",
		ReadOnly:    "The database is read-only.",
		DiskFull:    "The database's disk is full.",
		Stalled:     "Writes to the database do not finish within 2 seconds.",
		Refused:     "The database refuses writes.",
	}[p]
}

// Status is the outcome of one probe. Err is nil unless there is a Problem.
type Status struct {
	Problem Problem
	Err     error
}

// Health finds out whether the database takes writes, by writing to it on a connection of its own.
// After a failover that connection is also the one that finds the new primary.
type Health struct {
	config *pgxpool.Config
	asked  wait.Signal
	next   atomic.Pointer[probeResult]
	latest atomic.Pointer[Status]
	// fullDisk is the latest time that a watched pool found the disk full.
	fullDisk atomic.Pointer[failedWrite]

	// Only Run uses these.
	conn        *pgx.Conn
	connectedAt time.Time
	statements  string
}

// probeResult has its status once done is closed.
type probeResult struct {
	status Status
	done   chan struct{}
}

type failedWrite struct {
	at  time.Time
	err error
}

// NewHealth returns a Health for the pool's database. It answers only while Run is running.
func NewHealth(pool *pgxpool.Pool) *Health {
	h := &Health{config: pool.Config(), asked: wait.NewSignal()}
	h.config.ConnConfig.Tracer = nil
	h.next.Store(&probeResult{done: make(chan struct{})})
	h.latest.Store(&Status{})
	h.fullDisk.Store(&failedWrite{})
	return h
}

// WatchedPool returns another pool on the database. When one of its writes finds the disk full, so does Health.
func (h *Health) WatchedPool(ctx context.Context, size int32) (*pgxpool.Pool, error) {
	config := h.config.Copy()
	config.MaxConns, config.MinConns, config.MinIdleConns = size, min(config.MinConns, size), min(config.MinIdleConns, size)
	config.ConnConfig.OnPgError = func(conn *pgconn.PgConn, refusal *pgconn.PgError) bool {
		if refusal.Code == diskFull {
			h.fullDisk.Store(&failedWrite{time.Now(), refusal})
		}
		return h.config.ConnConfig.OnPgError(conn, refusal)
	}
	return pgxpool.NewWithConfig(ctx, config)
}

// Latest is the outcome of the latest probe.
func (h *Health) Latest() Status { return *h.latest.Load() }

// Check waits up to two seconds for a probe that starts after the call. Callers at the same time share one.
func (h *Health) Check(ctx context.Context) Problem {
	result := h.next.Load()
	h.asked.Send()
	select {
	case <-result.done:
		return result.status.Problem
	case <-ctx.Done():
	case <-time.After(probeTimeout):
	}
	if known := h.Latest().Problem; known != "" {
		return known
	}
	return Stalled
}

// Run probes every two seconds, and whenever Check asks, until ctx ends.
func (h *Health) Run(ctx context.Context) {
	defer h.disconnect()
	for ctx.Err() == nil {
		result := h.next.Swap(&probeResult{done: make(chan struct{})})
		if result.status = h.probe(ctx); ctx.Err() != nil {
			return
		}
		h.latest.Store(&result.status)
		close(result.done)
		_ = wait.For(ctx, probeGap)
		h.asked.Sleep(ctx, probeEvery-probeGap)
	}
}

func (h *Health) probe(ctx context.Context) Status {
	if time.Since(h.connectedAt) > probeSessionAge {
		h.disconnect()
	}
	reused := h.conn != nil
	err := h.write(ctx)
	if reused && isOutage(err) {
		// That was the old connection's news. A new one may reach a server that is back, or the new primary.
		err = h.write(ctx)
	}
	if full := h.fullDisk.Load(); err == nil && time.Since(full.at) < fullDiskMemory {
		err = full.err
	}
	return Status{problemOf(err), err}
}

func problemOf(err error) Problem {
	switch code := codeOf(err); {
	case err == nil:
		return ""
	case isDiskFull(err):
		return DiskFull
	case code == readOnlyTransaction || errors.Is(err, pgconn.ErrReadOnlyConnection):
		return ReadOnly
	case errors.Is(err, errStalled):
		return Stalled
	case isDisconnection(err) || code == "":
		return Unreachable
	}
	return Refused
}

// isDiskFull also knows a new session that cannot write its catalog cache, which PostgreSQL reports with no code or reason.
func isDiskFull(err error) bool {
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (refusal.Code == diskFull || refusal.Routine == "write_item" || refusal.Routine == "write_relcache_init_file")
}

var errStalled = errors.New("a write did not finish")

// These statements are each sent at once, as one transaction, so a server that freezes holds no lock.
const (
	// commitProbe needs what a webhook needs: its table, a writable server, the log, and any synchronous standby.
	commitProbe = `
		SET LOCAL synchronous_commit TO DEFAULT;
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
		LOCK deliveries IN ROW EXCLUSIVE MODE NOWAIT;
		INSERT INTO write_probe (written_at) VALUES (now()) ON CONFLICT (only_row) DO UPDATE SET written_at = excluded.written_at;`
	// On a full disk a row can still be rewritten in its page, so spaceProbe makes a file grow by 256 KB. The commit gives them back.
	spaceProbe = `INSERT INTO pg_temp.space_probe SELECT repeat(' ', 8000) FROM generate_series(1, 32);`
	// An ending session drops this table. If that waited for a standby that is gone, each probe would leave a server process behind.
	createSpaceProbe = `
		SET synchronous_commit = local; SET temp_tablespaces = '';
		CREATE TEMPORARY TABLE space_probe (filler text) ON COMMIT DELETE ROWS;
		ALTER TABLE pg_temp.space_probe ALTER filler SET STORAGE PLAIN`
)

func (h *Health) write(ctx context.Context) (err error) {
	if h.conn == nil {
		config := h.config.ConnConfig.Copy()
		if err := h.config.BeforeConnect(ctx, config); err != nil {
			return err
		}
		if h.conn, err = pgx.ConnectConfig(ctx, config); err != nil {
			return err
		}
		h.connectedAt, h.statements = time.Now(), ""
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err = h.commit(ctx)
	// The probe tries again for a locked table instead of waiting in its queue, where it would hold up others.
	for codeOf(err) == lockNotAvailable && wait.For(ctx, probeGap) == nil {
		err = h.commit(ctx)
	}
	// On a full disk the session is kept, since PostgreSQL may be unable to start another.
	if err == nil || isDiskFull(err) && !h.conn.IsClosed() && h.statements != "" {
		return err
	}
	h.disconnect()
	if ctx.Err() != nil {
		return fmt.Errorf("%w: %s", errStalled, err.Error())
	}
	return err
}

func (h *Health) commit(ctx context.Context) (err error) {
	if h.statements == "" {
		if h.statements, err = h.prepareSession(ctx); err != nil {
			return err
		}
	}
	_, err = h.conn.Exec(ctx, h.statements)
	return err
}

// prepareSession returns the statements of a probe. A role that may not make temporary tables goes without the test of space.
func (h *Health) prepareSession(ctx context.Context) (statements string, err error) {
	if err := h.config.AfterConnect(ctx, h.conn); err != nil {
		return "", err
	}
	var allowed bool
	if err := h.conn.QueryRow(ctx, `SELECT has_database_privilege(current_database(), 'TEMPORARY')`).Scan(&allowed); err != nil {
		return "", err
	}
	if !allowed {
		return commitProbe, nil
	}
	if _, err := h.conn.Exec(ctx, createSpaceProbe); err != nil {
		return "", err
	}
	return spaceProbe + commitProbe, nil
}

func (h *Health) disconnect() {
	if h.conn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), probeGap)
		defer cancel()
		_ = h.conn.Close(ctx) // The socket is closed whatever happens.
		h.conn = nil
	}
}
