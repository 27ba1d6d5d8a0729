package tasks

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/panics"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
)

const (
	heartbeatInterval = 2 * time.Second
	// abandonedAfter is how long a task may go without a heartbeat before it is queued again.
	abandonedAfter = 20 * time.Second
	sweepInterval  = 5 * time.Second
	sweepQueue     = "tasks"
	// maxTries is how often a task is started without getting further, before it fails.
	maxTries = 5
	// maxRunTime stops a task that hangs.
	maxRunTime = 12 * time.Hour
	// finishTimeout bounds the write of an outcome, which must outlive a shutdown.
	finishTimeout = 5 * time.Second
)

type runArgs struct {
	TaskID int64 `json:"task_id"`
}

func (runArgs) Kind() string { return "task" }

type sweepArgs struct{}

func (sweepArgs) Kind() string { return "task_sweep" }

type runWorker struct {
	river.WorkerDefaults[runArgs]
	service *Service
}

func (*runWorker) Timeout(*river.Job[runArgs]) time.Duration { return maxRunTime }

// takenTask is the row of a task that this server has just taken.
type takenTask struct {
	Progress
	Kind           string
	Internal       bool
	FencingToken   int
	Params, Cursor []byte
}

func (w *runWorker) Work(ctx context.Context, job *river.Job[runArgs]) error {
	s := w.service
	task, err := postgres.Row[takenTask](ctx, s.pool, `
		UPDATE tasks SET status = 'running', turn = turn + 1, tries = tries + 1, heartbeat_at = now()
		WHERE id = $1 AND status = 'queued'
		RETURNING id, kind, internal, params, tries, meant_by(actor, created_at) AS actor, created_at, done, total, turn AS fencing_token, cursor`, job.Args.TaskID)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	} else if err != nil {
		return fmt.Errorf("take task %d: %w", job.Args.TaskID, err)
	}
	task.fencingToken, task.cursor = task.FencingToken, task.Cursor
	if task.Tries > maxTries && !task.Internal {
		return s.finish(ctx, &task, Result{}, fault.New(fault.Unavailable,
			"The task was tried %d times without making progress. The server's log has the cause.", maxTries))
	}
	result, err := s.run(ctx, &task.Progress, task.Kind, task.Params)
	return s.finish(ctx, &task, result, err)
}

// run calls the kind's function while a heartbeat shows that this server is alive.
func (s *Service) run(ctx context.Context, progress *Progress, kind string, params []byte) (result Result, err error) {
	if err := s.checkRights(ctx, progress, kind); err != nil {
		return Result{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var beating sync.WaitGroup
	beating.Go(func() {
		stop(panics.Catch(ctx, s.logger, "renewing a task's heartbeat", func() error { return s.heartbeat(ctx, progress, kind) }))
	})
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		stop(nil)
		beating.Wait()
	}()
	defer panics.Recover(ctx, s.logger, "running a task", &err)
	return s.kinds[kind].run(postgres.For(ctx, postgres.Background), progress, params)
}

// heartbeat returns when ctx ends, the task is no longer this server's to run, or its actor may no longer run it.
func (s *Service) heartbeat(ctx context.Context, progress *Progress, kind string) error {
	for {
		if err := wait.For(ctx, heartbeatInterval); err != nil {
			return err
		}
		tag, err := s.pool.Exec(ctx, `
			UPDATE tasks SET heartbeat_at = clock_timestamp() WHERE id = $1 AND turn = $2 AND status = 'running'`, progress.ID, progress.fencingToken)
		if err == nil && tag.RowsAffected() == 0 {
			return ErrStopped
		}
		if err := s.checkRights(ctx, progress, kind); fault.KindOf(err) == fault.Forbidden {
			return err
		}
	}
}

func (s *Service) finish(jobCtx context.Context, task *takenTask, result Result, cause error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(jobCtx), finishTimeout)
	defer cancel()
	update := func(sql string, args ...any) error {
		_, err := s.pool.Exec(ctx, sql, append([]any{task.ID, task.fencingToken}, args...)...)
		return err
	}
	const held = ` WHERE id = $1 AND turn = $2 AND status = 'running'`
	switch {
	case cause == nil:
		// A cancel that came too late to stop the work must not hide its result.
		return update(`UPDATE tasks SET status = 'done', result = $3, link = $4, file_id = $5, finished_at = now() WHERE id = $1 AND turn = $2`,
			postgres.Storable(result.Sentence), result.Link, result.FileID)
	case errors.Is(cause, ErrStopped):
		return nil
	case errors.Is(jobCtx.Err(), context.Canceled):
		// The server is shutting down: the next one carries on.
		if err := update(`UPDATE tasks SET status = 'queued', tries = tries - 1` + held); err != nil {
			return err
		}
		return river.JobSnooze(0)
	case fault.KindOf(cause) != fault.Internal && !task.Internal:
		return update(`UPDATE tasks SET status = 'failed', error = $3, finished_at = now()`+held, postgres.Storable(fault.Message(cause)))
	default:
		s.logger.ErrorContext(ctx, "task will be tried again", "task", task.ID, "kind", task.Kind, "error", cause)
		return update(`UPDATE tasks SET status = 'queued', heartbeat_at = now()` + held)
	}
}

// sweep queues again the tasks that nobody is running, and deletes expired files and confirmations.
// A task that was only waiting gets a spare job, which finds nothing to take.
func (s *Service) sweep(ctx context.Context) error {
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		abandoned, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[Task], `
			UPDATE tasks SET status = 'queued', heartbeat_at = now() WHERE id IN (
				SELECT id FROM tasks WHERE `+unfinished+` AND heartbeat_at < now() - $1::interval
				FOR UPDATE SKIP LOCKED)
			RETURNING `+taskColumns, abandonedAfter)
		if err != nil {
			return err
		}
		for _, task := range abandoned {
			if err := s.queue(ctx, tx, task); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("queue abandoned tasks: %w", err)
	}
	return errors.Join(s.deleteExpiredFiles(ctx), s.deleteOldConfirmations(ctx))
}
