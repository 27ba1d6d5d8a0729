package tasks

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
)

const admin audit.Actor = "admin@example.com"

type work = func(context.Context, *Progress, string) (Result, error)

// server runs one kind of task.
type server struct {
	*Service
	kind *Kind[string]
	stop func()
	t    *testing.T
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t *testing.T, pool *pgxpool.Pool, run work) *server {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	inserter, err := river.NewClient(riverpgxv5.New(pool), &river.Config{Logger: quiet})
	check(t, err)
	s := &server{Service: New(pool, inserter, quiet), t: t}
	s.kind = Define(s.Service, "test.count", auth.Replay, run)
	config := &river.Config{
		Logger: quiet, Workers: river.NewWorkers(), Queues: map[string]river.QueueConfig{},
		FetchCooldown: 10 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond, SoftStopTimeout: 10 * time.Millisecond,
	}
	s.Register(config)
	worker, err := river.NewClient(riverpgxv5.New(pool), config)
	check(t, err)
	check(t, worker.Start(context.Background()))
	s.stop = sync.OnceFunc(func() { check(t, worker.Stop(context.Background())) })
	t.Cleanup(s.stop)
	return s
}

func (s *server) start(params string) int64 {
	s.t.Helper()
	task, err := s.kind.Start(s.t.Context(), admin, "Count "+params, 5, params)
	check(s.t, err)
	return task.ID
}

func (s *server) await(id int64, reached func(Task) bool) Task {
	s.t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(5 * time.Millisecond) {
		task, err := Get(s.t.Context(), s.pool, id)
		check(s.t, err)
		if reached(task) {
			return task
		} else if time.Now().After(deadline) {
			s.t.Fatalf("gave up waiting on %+v", task)
		}
	}
}

// abandon makes it look as if no server had tended to some tasks for an hour.
func (s *server) abandon(which string) {
	s.t.Helper()
	_, err := s.pool.Exec(s.t.Context(), `UPDATE tasks SET heartbeat_at = now() - interval '1 hour' WHERE `+which)
	check(s.t, errors.Join(err, s.sweep(s.t.Context())))
}

func (s *server) expect(query, want string) {
	s.t.Helper()
	var got string
	check(s.t, s.pool.QueryRow(s.t.Context(), `SELECT (`+query+`)::text`).Scan(&got))
	if got != want {
		s.t.Errorf("%s is %s, want %s", query, got, want)
	}
}

const written = `SELECT array_agg(number ORDER BY number) FROM written`

// counting writes the numbers 1 to 5, a transaction each. The first run to reach 3 waits for the gate.
func counting(t *testing.T) (pool *pgxpool.Pool, run work, gate chan struct{}, firstRun chan error) {
	pool, gate, firstRun = pgtest.New(t), make(chan struct{}), make(chan error, 1)
	_, err := pool.Exec(t.Context(), `CREATE TABLE written (number integer)`)
	check(t, err)
	var runs atomic.Int32
	return pool, func(ctx context.Context, progress *Progress, _ string) (Result, error) {
		first, last := runs.Add(1) == 1, int64(0)
		err := progress.Resume(&last)
		for ; err == nil && last < 5; last++ {
			if first && last == 2 {
				select {
				case <-gate:
				case <-ctx.Done():
				}
			}
			err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
				_, err := tx.Exec(ctx, `INSERT INTO written VALUES ($1)`, last+1)
				return errors.Join(err, progress.Report(ctx, tx, last+1, last+1))
			})
		}
		if first {
			firstRun <- err
		}
		return Result{Sentence: "Counted.", Link: "/numbers"}, err
	}, gate, firstRun
}

func atTheGate(task Task) bool { return task.Status == Running && task.Done == 2 }

func TestProgressResultAndADoubleClick(t *testing.T) {
	t.Parallel()
	pool, run, gate, _ := counting(t)
	s := startServer(t, pool, run)
	var clicks sync.WaitGroup
	for range 4 {
		clicks.Go(func() {
			if task, err := s.kind.Start(t.Context(), admin, "Count", 5, "x"); err != nil || task.Total != 5 {
				t.Errorf("a click gave %+v, %v", task, err)
			}
		})
	}
	clicks.Wait()
	id := s.start("x")
	s.await(id, atTheGate)
	close(gate)
	if task := s.await(id, Task.Finished); task.Status != Done || task.Done != 5 || task.Result != (Result{Sentence: "Counted.", Link: "/numbers"}) {
		t.Errorf("got %+v", task)
	}
	s.expect(written, "{1,2,3,4,5}")
	s.expect(`SELECT count(*) FROM audit_entries WHERE action = 'test.count'`, "1")
	if err := s.Cancel(t.Context(), admin, id); fault.KindOf(err) != fault.Conflict {
		t.Errorf("cancelling a finished task: %v", err)
	}

	_, err := pool.Exec(t.Context(), `UPDATE tasks SET created_at = created_at - interval '1 minute'`)
	check(t, err)
	if s.start("x") == id {
		t.Error("the same work could not be started again later")
	}
	for actor, want := range map[audit.Actor]int{"": 2, admin: 2, "support@example.com": 0} {
		if page, err := List(t.Context(), pool, actor, listing.Request{}); err != nil || len(page.Rows) != want {
			t.Errorf("%q has %d tasks: %v", actor, len(page.Rows), err)
		}
	}
}

func TestNothingIsCommittedAfterACancel(t *testing.T) {
	t.Parallel()
	pool, run, gate, firstRun := counting(t)
	s := startServer(t, pool, run)
	id := s.start("x")
	s.await(id, atTheGate)
	check(t, errors.Join(s.Cancel(t.Context(), admin, id), s.Cancel(t.Context(), admin, id)))
	close(gate)
	if err := <-firstRun; err == nil {
		t.Error("the task ran to its end")
	}
	s.stop()
	s.expect(written, "{1,2}")
	s.expect(`SELECT status FROM tasks`, "cancelled")
	s.expect(`SELECT count(*) FROM audit_entries WHERE action = 'task.cancel'`, "1")
}

func TestACancelInterruptsATaskThatIsWaiting(t *testing.T) {
	t.Parallel()
	pool, run, _, firstRun := counting(t)
	s := startServer(t, pool, run)
	id := s.start("x")
	s.await(id, atTheGate)
	check(t, s.Cancel(t.Context(), admin, id))
	if err := <-firstRun; !errors.Is(err, context.Canceled) {
		t.Errorf("the task ended with %v", err)
	}
}

func TestATaskResumesAfterARestart(t *testing.T) {
	t.Parallel()
	pool, run, _, _ := counting(t)
	first := startServer(t, pool, run)
	id := first.start("x")
	first.await(id, atTheGate)
	first.stop()
	first.expect(`SELECT status FROM tasks`, "queued")
	if task := startServer(t, pool, run).await(id, Task.Finished); task.Status != Done {
		t.Errorf("got %+v", task)
	}
	first.expect(written, "{1,2,3,4,5}")
}

func TestAServerTakenForDeadIsShutOut(t *testing.T) {
	t.Parallel()
	pool, run, gate, firstRun := counting(t)
	s := startServer(t, pool, run)
	id := s.start("x")
	s.await(id, atTheGate)
	s.await(id, func(task Task) bool {
		s.abandon(`turn = 1`)
		return task.Finished()
	})
	close(gate)
	if err := <-firstRun; err == nil {
		t.Error("the first run went on")
	}
	s.expect(written, "{1,2,3,4,5}")
	s.expect(`SELECT status FROM tasks`, "done")
}

func TestAFaultFailsAtOnceAndOtherErrorsAreRetried(t *testing.T) {
	t.Parallel()
	var flaky atomic.Bool
	s := startServer(t, pgtest.New(t), func(_ context.Context, _ *Progress, how string) (Result, error) {
		switch {
		case how == "panic":
			panic("a password in a log line")
		case how == "once" && flaky.CompareAndSwap(false, true):
			return Result{}, errors.New("the connection dropped")
		case how == "once":
			return Result{}, nil
		}
		return Result{}, fault.New(fault.Invalid, "Row 3 holds %s.", how)
	})
	for how, want := range map[string]string{"a\x00b": "failed Row 3 holds a\uFFFDb.", "panic": "failed The task was tried 5 times", "once": "done"} {
		task := s.await(s.start(how), func(task Task) bool {
			s.abandon(`status = 'queued' AND turn > 0`)
			return task.Finished()
		})
		if got := string(task.Status) + " " + task.Error; !strings.HasPrefix(got, want) {
			t.Errorf("%q ended as %q", how, got)
		}
	}
}

func TestATaskStopsWithItsActorsRights(t *testing.T) {
	t.Parallel()
	pool, ctx := pgtest.New(t), t.Context()
	accounts := authtest.New(t, pool, auth.Config{})
	user := audit.Actor(authtest.QuickUser(t, pool, accounts, auth.RoleSupport))
	running := make(chan struct{})
	s := startServer(t, pool, func(ctx context.Context, _ *Progress, _ string) (Result, error) {
		close(running) // Only one task may get this far.
		<-ctx.Done()
		return Result{}, ctx.Err()
	})
	for _, name := range []string{"revoked", "expired"} {
		_, err := accounts.CreateExpiringToken(ctx, audit.System, name, auth.RoleSupport, 1)
		check(t, err)
	}
	_, err := pool.Exec(ctx, `UPDATE api_tokens SET expires_at = now() WHERE name = 'expired'`)
	check(t, err)
	check(t, accounts.SetRole(ctx, audit.System, 1, auth.RoleFinance))

	causes := map[audit.Actor]string{"token:revoked": "has been revoked", "token:expired": "has expired", user: "may no longer replay"}
	started := map[audit.Actor]Task{}
	for actor := range causes {
		started[actor], err = s.kind.Start(ctx, actor, "Count", 0, "")
		check(t, err)
	}
	<-running
	_, err = accounts.RevokeToken(ctx, audit.System, 1)
	check(t, err)
	for actor, cause := range causes {
		expect.Eventually(t, string(actor)+" "+cause, func() bool {
			task, err := Get(ctx, pool, started[actor].ID)
			return err == nil && task.Status == Failed && strings.Contains(task.Error, cause)
		})
	}
}
