package reconcile

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
)

const (
	// runsAtOnce is how many sources one server reconciles at a time.
	runsAtOnce = 4
	pollEvery  = time.Second
	// lease is how long a run stays with a server that has stopped renewing it.
	lease      = 10 * time.Second
	renewEvery = time.Second
	// maxTurns is how often a run is taken up before it is given up.
	maxTurns       = 20
	releaseTimeout = 5 * time.Second
)

var errStopped = errors.New("the run was cancelled, or taken over by another server")

// Work queues scheduled runs and carries out every run, until ctx ends. Any number of servers may call it.
func (s *Service) Work(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	slots := make(chan struct{}, runsAtOnce)
	served := map[string]time.Time{}
	for ctx.Err() == nil {
		s.logError(ctx, "scheduling runs", s.schedule(ctx, served))
		taken, err := postgres.Collect(ctx, s.options.Pool, scanRun, `
			WITH free AS MATERIALIZED (
				SELECT id AS free_id FROM runs WHERE `+unfinished+` AND lease_until < now() ORDER BY id LIMIT $2 FOR UPDATE SKIP LOCKED)
			UPDATE runs SET status = 'running', turn = turn + 1, lease_until = now() + $1::interval
			FROM free WHERE id = free_id RETURNING `+runColumns, lease, runsAtOnce-len(slots))
		s.logError(ctx, "taking runs", err)
		for _, run := range taken {
			slots <- struct{}{}
			running.Go(func() {
				s.hold(ctx, run)
				<-slots
				s.queued.Send()
			})
		}
		s.queued.Sleep(ctx, pollEvery)
	}
}

// hold carries out a run while renewing its lease. After a failure of our own the
// lease runs out, and some server goes on from the last step that was committed.
func (s *Service) hold(server context.Context, run Run) {
	ctx, stop := context.WithCancel(server)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer stop()
		s.renew(ctx, run)
	})
	if err := s.carryOut(ctx, run); !errors.Is(err, errStopped) {
		s.logError(ctx, subject(run.ID)+" will be tried again", err)
	}
	stop()
	renewing.Wait()
	if server.Err() != nil {
		releasing, cancel := context.WithTimeout(context.WithoutCancel(server), releaseTimeout)
		defer cancel()
		// Failing that, the lease runs out.
		_, _ = s.options.Pool.Exec(releasing, `UPDATE runs SET lease_until = '-infinity' WHERE `+mine, run.ID, run.turn)
	}
}

// mine holds for a run, given its id and turn, as long as it is this server's to carry out.
const mine = `id = $1 AND turn = $2 AND status = 'running'`

func (s *Service) renew(ctx context.Context, run Run) {
	for wait.For(ctx, renewEvery) == nil {
		tag, err := s.options.Pool.Exec(ctx, `UPDATE runs SET lease_until = clock_timestamp() + $3::interval WHERE `+mine, run.ID, run.turn, lease)
		if err == nil && tag.RowsAffected() == 0 {
			return
		}
	}
}

func (s *Service) carryOut(ctx context.Context, run Run) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	set, err := s.options.Sources.Current(ctx)
	if err != nil {
		return err
	}
	j := &job{Options: s.options, Run: run, source: set.Find(run.Source), onlySource: len(set.All()) == 1}
	switch {
	case j.source == nil:
		j.Cause = "The source was removed."
	case run.turn > maxTurns:
		j.Cause = fmt.Sprintf("The run was interrupted %d times. The server's log has the cause.", maxTurns)
	default:
		if err := j.advance(ctx); err != nil {
			return err
		}
	}
	return j.finish(ctx)
}

func (s *Service) logError(ctx context.Context, doing string, err error) {
	if err != nil && ctx.Err() == nil {
		s.options.Logger.ErrorContext(ctx, doing, "error", err)
	}
}
