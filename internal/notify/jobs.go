package notify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"tallyhook/internal/postgres"
)

const (
	queueName = "notifications"
	// sweepInterval is how often retries, and the work of a dead server, are looked for.
	sweepInterval = 5 * time.Second
	// handover covers a transaction that saw the lease held, and so queued no job, but
	// commits after its release. The sweep covers any that takes longer.
	handover = 100 * time.Millisecond
)

type sendArgs struct {
	Destination string `json:"destination"`
}

func (sendArgs) Kind() string { return "notification_send" }

type sweepArgs struct{}

func (sweepArgs) Kind() string { return "notification_sweep" }

// jobOptions asks for no retries: a job holds no state, and the sweep queues another.
func jobOptions() *river.InsertOpts { return &river.InsertOpts{Queue: queueName, MaxAttempts: 1} }

// StopWhenDone waits for ctx to end, and then has the senders start no more requests.
// Those under way get the River client's SoftStopTimeout, so a restart repeats none that was quick.
func (s *Service) StopWhenDone(ctx context.Context) {
	<-ctx.Done()
	close(s.stopping)
}

// Register adds the senders to a River client's config.
func (s *Service) Register(config *river.Config) {
	river.AddWorker(config.Workers, &sendWorker{service: s})
	river.AddWorker(config.Workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[sweepArgs]) error {
		return s.sweep(postgres.For(ctx, postgres.Notifying))
	}))
	// There is room for every destination's sender, so that none waits for another.
	config.Queues[queueName] = river.QueueConfig{MaxWorkers: 2 * MaxDestinations, FetchCooldown: 20 * time.Millisecond}
	config.PeriodicJobs = append(config.PeriodicJobs, river.NewPeriodicJob(river.PeriodicInterval(sweepInterval),
		func() (river.JobArgs, *river.InsertOpts) { return sweepArgs{}, jobOptions() },
		&river.PeriodicJobOpts{RunOnStart: true}))
}

type sendWorker struct {
	river.WorkerDefaults[sendArgs]
	service *Service
}

func (*sendWorker) Timeout(*river.Job[sendArgs]) time.Duration { return 2 * maxTurn }

func (w *sendWorker) Work(ctx context.Context, job *river.Job[sendArgs]) error {
	ctx = postgres.For(ctx, postgres.Notifying)
	sender, err := w.service.takeLease(ctx, job.Args.Destination)
	if sender == nil {
		return err
	}
	err = sender.run(ctx)
	if errors.Is(err, errStopping) || ctx.Err() != nil {
		return river.JobSnooze(0) // The next server carries on.
	} else if err != nil {
		return fmt.Errorf("send to %s: %w", job.Args.Destination, err)
	}
	time.Sleep(handover)
	return w.service.sweep(ctx)
}

func (s *Service) sweep(ctx context.Context) error {
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if err := s.probe(ctx, tx); err != nil {
			return err
		}
		return s.wakeDue(ctx, tx)
	})
	if err != nil {
		return err
	}
	return s.resendToRecovered(ctx)
}

// wakeDue queues a sender for each destination that has none, and work before the next sweep.
func (s *Service) wakeDue(ctx context.Context, tx pgx.Tx) error {
	names, err := postgres.Collect(ctx, tx, pgx.RowTo[string], `
		SELECT name FROM destinations d, LATERAL (
			SELECT next_attempt_at FROM notifications WHERE destination = d.name COLLATE "C" AND next_attempt_at IS NOT NULL
			ORDER BY next_attempt_at LIMIT 1) soonest
		WHERE NOT paused AND leased_until < now() AND (removed OR next_attempt_at < now() + $1::interval)`, sweepInterval)
	if err != nil {
		return fmt.Errorf("find destinations with work: %w", err)
	}
	return s.wake(ctx, tx, names...)
}

func (s *Service) wake(ctx context.Context, tx pgx.Tx, destinations ...string) error {
	if len(destinations) == 0 {
		return nil
	}
	jobs := make([]river.InsertManyParams, len(destinations))
	for i, name := range destinations {
		jobs[i] = river.InsertManyParams{Args: sendArgs{Destination: name}, InsertOpts: jobOptions()}
	}
	if _, err := s.jobs.InsertManyTx(ctx, tx, jobs); err != nil {
		return fmt.Errorf("queue senders: %w", err)
	}
	return nil
}
