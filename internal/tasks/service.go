package tasks

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

const (
	// workersPerKind is how many tasks of one kind a server runs at once.
	workersPerKind = 2
	// doubleClick is how long a task stands in for an identical one even after it is done.
	doubleClick = 2 * time.Second
)

// definition is how the tasks of one kind are run.
type definition struct {
	workers int
	// permission is what a task's actor must keep for it to go on. An internal kind has none.
	permission auth.Permission
	run        func(ctx context.Context, progress *Progress, encodedParams []byte) (Result, error)
}

// Service starts, runs and cancels tasks.
type Service struct {
	pool   *pgxpool.Pool
	jobs   *river.Client[pgx.Tx]
	logger *slog.Logger
	kinds  map[string]definition
}

// New returns a Service with no kinds. Add them with Define.
func New(pool *pgxpool.Pool, jobs *river.Client[pgx.Tx], logger *slog.Logger) *Service {
	return &Service{
		pool: pool, jobs: jobs, logger: logger,
		kinds: map[string]definition{},
	}
}

// Register adds the workers to a River client's config. Call it after every Define.
// Each kind has its own queue, so that none can starve another.
func (s *Service) Register(config *river.Config) {
	river.AddWorker(config.Workers, &runWorker{service: s})
	river.AddWorker(config.Workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[sweepArgs]) error {
		return s.sweep(ctx)
	}))
	for kind, defined := range s.kinds {
		config.Queues[queueOf(kind)] = river.QueueConfig{MaxWorkers: defined.workers}
	}
	config.Queues[sweepQueue] = river.QueueConfig{MaxWorkers: 1}
	config.PeriodicJobs = append(config.PeriodicJobs, river.NewPeriodicJob(river.PeriodicInterval(sweepInterval),
		func() (river.JobArgs, *river.InsertOpts) {
			return sweepArgs{}, &river.InsertOpts{Queue: sweepQueue, MaxAttempts: 1}
		}, &river.PeriodicJobOpts{RunOnStart: true}))
}

func queueOf(kind string) string { return "task_" + strings.ReplaceAll(kind, ".", "_") }

// Kind starts the tasks of one kind, whose parameters are a P.
type Kind[P any] struct {
	service *Service
	name    string
}

// Define adds a kind. Its name, such as "notification.resend_all", is also the
// action in the audit log. A task fails once its actor has lost permission.
//
// run may be called again after a crash, so it must resume from its cursor or be
// safe to repeat. A fault fails the task with that message; other errors are retried.
func Define[P any](s *Service, name string, permission auth.Permission, run func(ctx context.Context, progress *Progress, params P) (Result, error)) *Kind[P] {
	s.kinds[name] = definition{workers: workersPerKind, permission: permission, run: decodingParams(run)}
	return &Kind[P]{service: s, name: name}
}

func decodingParams[P any](run func(context.Context, *Progress, P) (Result, error)) func(context.Context, *Progress, []byte) (Result, error) {
	return func(ctx context.Context, progress *Progress, encoded []byte) (Result, error) {
		var params P
		if err := json.Unmarshal(encoded, &params); err != nil {
			return Result{}, fmt.Errorf("decode the parameters: %w", err)
		}
		return run(ctx, progress, params)
	}
}

// Start queues a task over total rows (zero if unknown) and audits it with its
// parameters, which must hold no secret. If the actor has an identical task that
// is unfinished or was started in the last two seconds, Start returns that one.
func (k *Kind[P]) Start(ctx context.Context, actor audit.Actor, title string, total int64, params P) (Task, error) {
	return k.start(ctx, actor, title, Confirmation[P]{Params: params, Total: total}, nil)
}

// start calls created, if there is one, in the transaction that adds the task.
func (k *Kind[P]) start(ctx context.Context, actor audit.Actor, title string, work Confirmation[P], created func(pgx.Tx, Task) error) (Task, error) {
	encoded, err := json.Marshal(work.Params)
	if err != nil {
		return Task{}, fmt.Errorf("encode the parameters of %s: %w", k.name, err)
	}
	fingerprint := sha256.Sum256(fmt.Appendf(nil, "%q %q %s%s", k.name, actor, encoded, work.ID))
	var task Task
	err = pgx.BeginFunc(ctx, k.service.pool, func(tx pgx.Tx) error {
		started, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[Task], `
			INSERT INTO tasks (kind, title, actor, params, fingerprint, total, confirmation_id)
			SELECT $1, $2, $3, $4, $5, $6, nullif($8, '') WHERE NOT EXISTS (
				SELECT FROM tasks
				WHERE actor = $3 AND created_at > now() - $7::interval AND fingerprint = $5 AND status = 'done')
			ON CONFLICT DO NOTHING RETURNING `+taskColumns,
			k.name, postgres.Storable(title), actor, encoded, fingerprint[:], work.Total, doubleClick, work.ID)
		if err != nil {
			return err
		}
		if len(started) == 0 {
			task, err = postgres.Row[Task](ctx, tx, `
				SELECT `+taskColumns+` FROM tasks WHERE actor = $1 AND (fingerprint = $2 OR confirmation_id = $3)
				ORDER BY created_at DESC LIMIT 1`, actor, fingerprint[:], work.ID)
			if err == nil && work.ID != "" {
				return &UsedError{task}
			}
			return err
		}
		task = started[0]
		if created != nil {
			if err := created(tx, task); err != nil {
				return err
			}
		}
		if err := k.service.queue(ctx, tx, task); err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{
			Actor: actor, Name: k.name, Subject: subject(task.ID), Reason: task.Title, After: json.RawMessage(encoded),
		})
	})
	return task, err
}

func (s *Service) queue(ctx context.Context, tx pgx.Tx, task Task) error {
	// The sweep retries tasks, so River need not.
	_, err := s.jobs.InsertTx(ctx, tx, runArgs{TaskID: task.ID}, &river.InsertOpts{Queue: queueOf(task.Kind), MaxAttempts: 1})
	return err
}

// Cancel stops a task; what it has committed so far stays. Cancelling twice is harmless.
func (s *Service) Cancel(ctx context.Context, actor audit.Actor, id int64) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		stopped, err := Stop(ctx, tx, id)
		if err != nil {
			return err
		}
		if stopped {
			return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "task.cancel", Subject: subject(id)})
		}
		task, err := Get(ctx, tx, id)
		if err != nil || task.Status == Cancelled {
			return err
		}
		return fault.New(fault.Conflict, "Task %d had already finished, so there was nothing to cancel.", id)
	})
}

// Stop marks a task as cancelled in tx, and reports whether it was still unfinished.
func Stop(ctx context.Context, tx pgx.Tx, id int64) (bool, error) {
	tag, err := tx.Exec(ctx, `UPDATE tasks SET status = 'cancelled', finished_at = now() WHERE id = $1 AND `+unfinished, id)
	return tag.RowsAffected() == 1, err
}

func subject(id int64) string { return fmt.Sprintf("task %d", id) }
