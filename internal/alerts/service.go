package alerts

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"

	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// EvaluateEvery is how often each server looks at the conditions.
const EvaluateEvery = 30 * time.Second

const (
	evaluateTimeout = 2 * time.Minute
	// newsEvery is the least time between two messages about one open alert.
	newsEvery = 15 * time.Minute
)

// Options are the Service's settings. Logger, Now, Zone, RunLength, Patience and Health are required.
type Options struct {
	Logger *slog.Logger
	Now    func() time.Time
	// Zone is the zone of the times in messages.
	Zone *time.Location
	// PublicURL starts the links in messages.
	PublicURL string
	Channels  []Channel
	// RunLength is how many rejected or malformed deliveries make a run.
	RunLength int64
	// Patience is how long an event may be pending, or a destination failing, before anyone is told.
	Patience time.Duration
	Health   *postgres.Health
	// Server names this copy in the alert about the database.
	Server string
	// DatabaseDir is the private database's folder, if there is one.
	DatabaseDir string
	// LeastFree is the free space, in bytes, below which that folder's disk raises an alert. Zero chooses it from the disk's size.
	LeastFree uint64
}

// Service opens and ends alerts, and tells the channels.
type Service struct {
	pool    *pgxpool.Pool
	sources *sources.Store
	jobs    *river.Client[pgx.Tx]
	options Options

	evaluatedAt atomic.Pointer[time.Time]
	// outage is the open alert about the database, which cannot be stored.
	outage atomic.Pointer[Alert]
}

// New returns a Service. It evaluates while Run runs, and sends once a River client that it was registered with has started.
func New(pool *pgxpool.Pool, store *sources.Store, jobs *river.Client[pgx.Tx], options Options) *Service {
	s := &Service{pool: pool, sources: store, jobs: jobs, options: options}
	s.evaluatedAt.Store(&time.Time{})
	return s
}

// Run evaluates until ctx ends. It is not a job, so that it still notices when jobs have stopped.
func (s *Service) Run(ctx context.Context) {
	for wait.For(ctx, EvaluateEvery) == nil {
		wait.LogError(ctx, s.options.Logger, "evaluating alerts", s.Evaluate(ctx))
	}
}

// EvaluatedAt is when this server last evaluated with success; zero before the first time.
func (s *Service) EvaluatedAt() time.Time { return *s.evaluatedAt.Load() }

// Evaluate opens an alert for each condition that has begun and ends those whose condition no longer holds.
// Servers take turns, and a change commits together with its messages, so each is queued once.
func (s *Service) Evaluate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, evaluateTimeout)
	defer cancel()
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('alerts'), 0)`); err != nil {
			return err
		}
		survey, err := s.survey(ctx, tx)
		if err != nil {
			return err
		}
		return s.record(ctx, tx, survey)
	})
	if err != nil {
		return fmt.Errorf("evaluate alerts: %w", err)
	}
	s.evaluatedAt.Store(new(time.Now()))
	return nil
}

func (s *Service) record(ctx context.Context, tx pgx.Tx, survey *survey) error {
	var batch pgx.Batch
	var messages []river.InsertManyParams
	tell := func(change change) func(pgx.Row) error {
		return func(row pgx.Row) error {
			var id int64
			err := row.Scan(&id)
			messages = append(messages, s.messages(id, change)...)
			return err
		}
	}
	for _, found := range survey.findings {
		open, isOpen := survey.open[found.Subject]
		delete(survey.open, found.Subject)
		if !isOpen {
			batch.Queue(`
				INSERT INTO alerts (kind, source, destination, title, detail, cause, link, opened_at, told_at)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $8) RETURNING id`,
				found.Kind, found.Source, found.Destination, found.Title, found.Detail, found.Cause, found.Link, survey.now).QueryRow(tell(opened))
			continue
		}
		if found.Description != open.Description {
			batch.Queue(`UPDATE alerts SET (title, detail, cause, link) = ($2, $3, $4, $5) WHERE id = $1`,
				open.ID, found.Title, found.Detail, found.Cause, found.Link)
		}
		if found.newest.After(open.ToldAt) && survey.now.Sub(open.ToldAt) >= newsEvery {
			batch.Queue(`UPDATE alerts SET told_at = $2 WHERE id = $1 RETURNING id`, open.ID, survey.now).QueryRow(tell(grown))
		}
	}
	for _, ended := range survey.open {
		ending, err := survey.ending(ctx, ended)
		if err != nil {
			return err
		}
		batch.Queue(`UPDATE alerts SET resolved_at = $2, outcome = $3, outcome_detail = $4 WHERE id = $1 RETURNING id`,
			ended.ID, survey.now, ending.Outcome, ending.OutcomeDetail).QueryRow(tell(resolved))
	}
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil || len(messages) == 0 {
		return err
	}
	_, err := s.jobs.InsertManyTx(ctx, tx, messages)
	return err
}
