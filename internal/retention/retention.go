// Package retention deletes old bodies and deliveries. It never touches event keys, payments, credits or audit entries.
package retention

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"

	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
)

const (
	queueName = "retention"
	every     = time.Hour
	batchSize = 1000
	// turnLimit ends a purge before the next is due, which carries on.
	turnLimit = 50 * time.Minute
)

// Service purges on a schedule.
type Service struct {
	// BodyDays and DeliveryDays are how long each is kept; zero is for ever.
	BodyDays, DeliveryDays int

	Pool     *pgxpool.Pool
	Notify   *notify.Service
	Accounts *auth.Accounts
	Now      func() time.Time
	Logger   *slog.Logger
}

// Purged is how much a purge deleted.
type Purged struct {
	Deliveries, Bodies, NotificationBodies int64
}

// Purge deletes what is past its period, expired sign-ins and invitations, and old counts of refused requests.
func (s *Service) Purge(ctx context.Context) (purged Purged, err error) {
	// A forwarded copy must not outlive the delivery that it came from.
	copyDays := s.BodyDays
	if copyDays == 0 || s.DeliveryDays != 0 && s.DeliveryDays < copyDays {
		copyDays = s.DeliveryDays
	}
	err = errors.Join(
		s.Accounts.Sweep(ctx),
		deliveries.ForgetRefused(ctx, s.Pool, s.Now()),
		s.drain(ctx, "deliveries", s.DeliveryDays, &purged.Deliveries, func(ctx context.Context, before time.Time, limit int) (int64, error) {
			return deliveries.Purge(ctx, s.Pool, before, limit)
		}),
		s.drain(ctx, "bodies", s.BodyDays, &purged.Bodies, func(ctx context.Context, before time.Time, limit int) (int64, error) {
			return deliveries.PurgeBodies(ctx, s.Pool, before, limit)
		}),
		s.drain(ctx, "notification bodies", copyDays, &purged.NotificationBodies, s.Notify.PurgeBodies),
	)
	return purged, err
}

// drain rests after each batch for as long as the batch took, which leaves the database to webhooks half the time.
func (s *Service) drain(ctx context.Context, what string, days int, total *int64, batch func(context.Context, time.Time, int) (int64, error)) error {
	if days == 0 {
		return nil
	}
	before := s.Now().Add(-time.Duration(days) * 24 * time.Hour)
	for {
		started := time.Now()
		count, err := batch(ctx, before, batchSize)
		if err != nil {
			return fmt.Errorf("purge %s: %w", what, err)
		}
		if *total += count; count < batchSize {
			return nil
		}
		if err := wait.For(ctx, time.Since(started)); err != nil {
			return err
		}
	}
}

type purgeArgs struct{}

func (purgeArgs) Kind() string { return "retention_purge" }

// Register schedules the purge in a River client's config. Only the leader queues it, and never beside an unfinished one.
func (s *Service) Register(config *river.Config) {
	options := &river.InsertOpts{Queue: queueName, MaxAttempts: 1, UniqueOpts: river.UniqueOpts{ByState: []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled,
	}}}
	river.AddWorker(config.Workers, &purgeWorker{service: s})
	config.Queues[queueName] = river.QueueConfig{MaxWorkers: 1, FetchPollInterval: 10 * time.Second}
	config.PeriodicJobs = append(config.PeriodicJobs, river.NewPeriodicJob(river.PeriodicInterval(every),
		func() (river.JobArgs, *river.InsertOpts) { return purgeArgs{}, options }, &river.PeriodicJobOpts{RunOnStart: true}))
}

type purgeWorker struct {
	river.WorkerDefaults[purgeArgs]
	service *Service
}

func (*purgeWorker) Timeout(*river.Job[purgeArgs]) time.Duration { return turnLimit }

func (w *purgeWorker) Work(ctx context.Context, _ *river.Job[purgeArgs]) error {
	purged, err := w.service.Purge(postgres.For(ctx, postgres.Background))
	if purged != (Purged{}) {
		w.service.Logger.InfoContext(ctx, "retention purged",
			"deliveries", purged.Deliveries, "bodies", purged.Bodies, "notification_bodies", purged.NotificationBodies)
	}
	wait.LogError(ctx, w.service.Logger, "retention", err)
	return nil // The next purge is the retry.
}
