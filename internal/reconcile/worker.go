package reconcile

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
	"tallyhook/internal/tasks"
)

const (
	// runsAtOnce is how many sources one server reconciles at a time.
	runsAtOnce = 4
	pollEvery  = time.Second
	// maxTries is how often a run is taken up before it is given up.
	maxTries = 20
)

// Run queues the scheduled runs and gives every new run its task, until ctx ends. Any number of servers may call it.
func (s *Service) Run(ctx context.Context) {
	served := map[string]time.Time{}
	for ctx.Err() == nil {
		wait.LogError(ctx, s.options.Logger, "scheduling runs", s.schedule(ctx, served))
		wait.LogError(ctx, s.options.Logger, "starting runs", s.startTasks(ctx))
		s.queued.Sleep(ctx, pollEvery)
	}
}

// startTasks starts a task for each unfinished run that has none, or whose task has ended. A server of the first
// release causes both: it starts no task for a run, and it lets people cancel a run's task like any other.
func (s *Service) startTasks(ctx context.Context) error {
	return pgx.BeginFunc(ctx, s.options.Pool, func(tx pgx.Tx) error {
		runs, err := postgres.Collect(ctx, tx, scanRun, `
			SELECT `+runColumns+` FROM runs WHERE `+unfinished+`
			AND (task_id IS NULL OR EXISTS (SELECT FROM tasks WHERE tasks.id = task_id AND tasks.finished_at IS NOT NULL))
			ORDER BY id FOR UPDATE SKIP LOCKED`)
		if err != nil {
			return err
		}
		for _, run := range runs {
			taskID, err := s.task.Start(ctx, tx, run.Actor, run.ID, run.Done, run.Total)
			if err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, `UPDATE runs SET task_id = $2 WHERE id = $1`, run.ID, taskID); err != nil {
				return err
			}
		}
		return nil
	})
}

// execute is a run's task. After a failure of our own it is called again, and goes on from the last step that was committed.
func (s *Service) execute(ctx context.Context, progress *tasks.Progress, id int64) error {
	run, err := Get(ctx, s.options.Pool, id)
	if err != nil || run.Finished() {
		return err
	}
	set, err := s.options.Sources.Current(ctx)
	if err != nil {
		return err
	}
	j := &job{Options: s.options, Run: run, progress: progress, source: set.Find(run.Source), onlySource: len(set.All()) == 1}
	switch {
	case j.source == nil:
		j.Cause = "The source was removed."
	case progress.Tries > maxTries:
		j.Cause = fmt.Sprintf("The run was interrupted %d times. The server's log has the cause.", maxTries)
	default:
		if err := j.advance(ctx); err != nil {
			return err
		}
		if err := j.reviewPayouts(ctx); err != nil {
			return err
		}
	}
	return j.finish(ctx)
}

// reviewPayouts comes before the run ends, so that whoever waits for the run sees its balances and its payouts' mismatches.
func (j *job) reviewPayouts(ctx context.Context) error {
	if j.DryRun {
		return nil
	}
	if err := j.step(ctx, func(tx pgx.Tx) error { return payouts.BringForward(ctx, tx, j.Source, j.Now()) }); err != nil {
		return err
	}
	if err := j.Bank.Review(ctx); err != nil {
		return err
	}
	return j.step(ctx, func(tx pgx.Tx) error { return j.keepPayoutMismatches(ctx, tx) })
}

// keepPayoutMismatches goes by the time of opening, since the review that runs every minute may have met the run's payouts first.
func (j *job) keepPayoutMismatches(ctx context.Context, tx pgx.Tx) error {
	opened, err := ledger.SelectMismatches(ctx, tx, `
		WHERE `+ledger.IsPayoutMismatch+` AND source = $1 AND state = 'open' AND opened_at >= $2
			AND id NOT IN (SELECT mismatch_id FROM run_findings WHERE run_id = $3 AND outcome = 'open' AND mismatch_id IS NOT NULL)
		ORDER BY id`, postgres.FreshPlan, j.Source, j.CreatedAt, j.ID)
	if err != nil {
		return err
	}
	return j.keep(ctx, tx, rules.Findings{Mismatches: opened})
}
