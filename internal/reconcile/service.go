package reconcile

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/audit"
	"tallyhook/internal/bank"
	"tallyhook/internal/deliveries/intake"
	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
	"tallyhook/internal/tasks"
)

const day = 24 * time.Hour

// Options are what a Service works with.
type Options struct {
	Pool    *pgxpool.Pool
	Sources *sources.Store
	Ledger  *ledger.Service
	// Intake stores the events that a run recovers.
	Intake *intake.Service
	// Bank matches the payouts that a run has read.
	Bank *bank.Service
	// Tasks carries out runs and stores statements.
	Tasks  *tasks.Service
	Logger *slog.Logger
	Now    func() time.Time
	// Grace is how long a run waits for a payment's webhook that is being processed.
	Grace time.Duration
}

// Service starts, schedules and carries out runs.
type Service struct {
	options Options
	task    *tasks.InternalKind
	// queued wakes Run.
	queued wait.Signal
}

// NewService returns a Service. Runs are carried out while both its Run and the task workers are going.
func NewService(options Options) *Service {
	s := &Service{options: options, queued: wait.NewSignal()}
	s.task = tasks.DefineInternal(options.Tasks, "run", runsAtOnce, s.execute)
	return s
}

// Request asks for a run. Until is now unless it is earlier; Since defaults to the source's lookback before Until.
type Request struct {
	Source       string
	Since, Until time.Time
	DryRun       bool
	// History asks for an import, whose Until defaults to the source's live_from.
	History bool
	// RequestsPerSecond paces an import from the API. Zero means DefaultRequestsPerSecond.
	RequestsPerSecond int
	// AcceptUnmatched runs a statement although hardly any of its payments is known here.
	AcceptUnmatched bool
}

// CanRun reports whether a source can be reconciled without a statement file.
func CanRun(source *sources.Source) bool {
	return source.Fetcher() != nil || source.Definition.KeyedByOrder
}

// Start queues a run against the provider's API. If the source has one under way,
// Start returns that run with a Conflict fault.
func (s *Service) Start(ctx context.Context, actor audit.Actor, request Request) (Run, error) {
	source, err := s.source(ctx, request.Source)
	if err != nil {
		return Run{}, err
	}
	if request.History {
		err = checkListImport(source, &request)
	} else if !CanRun(source) {
		err = errNoAPI(source)
	}
	if err != nil {
		return Run{}, err
	}
	run, err := s.plan(source, actor, request)
	if err != nil {
		return Run{}, err
	}
	return s.queue(ctx, run)
}

func (s *Service) source(ctx context.Context, name string) (*sources.Source, error) {
	if name == "" {
		return nil, fault.New(fault.Invalid, "source is missing: name the source to reconcile.")
	}
	return s.options.Sources.Get(ctx, name)
}

func errNoAPI(source *sources.Source) error {
	return fault.New(fault.Invalid, "Source %q has no API key for %s. Add one if the provider has an API, or upload a statement file.",
		source.Name, source.Definition.Title)
}

func (s *Service) plan(source *sources.Source, actor audit.Actor, request Request) (Run, error) {
	now := s.options.Now().Truncate(time.Microsecond)
	run := Run{
		Source: source.Name, Method: ByList, Until: request.Until, DryRun: request.DryRun,
		History: request.History, RequestsPerSecond: request.RequestsPerSecond, Actor: actor, CreatedAt: now,
	}
	if source.Lister() == nil {
		run.Method = ByLookup
	}
	if run.Until.IsZero() || run.Until.After(now) {
		run.Until = now
	}
	run.Since = cmp.Or(request.Since, run.Until.Add(-time.Duration(source.LookbackDays)*day))
	switch {
	case !run.Since.Before(now):
		return Run{}, fault.At("since", fault.New(fault.Invalid, "The window starts in the future. Give an earlier start (since)."))
	case run.Until.Sub(run.Since) < time.Microsecond:
		return Run{}, fault.At("until", fault.New(fault.Invalid, "The window's end (until) must be later than its start."))
	}
	return run, nil
}

func (s *Service) queue(ctx context.Context, planned Run) (run Run, err error) {
	defer s.queued.Send()
	err = pgx.BeginFunc(ctx, s.options.Pool, func(tx pgx.Tx) error {
		// The run in the way may end between the two statements.
		for {
			queued, err := insertRun(ctx, tx, planned, nil)
			if err != nil {
				return err
			}
			if len(queued) == 1 {
				run = queued[0]
				if err := rememberFormat(ctx, tx, run); err != nil {
					return err
				}
				return recordStart(ctx, tx, run)
			}
			busy, err := postgres.Collect(ctx, tx, scanRun, `SELECT `+runColumns+` FROM runs WHERE source = $1 AND `+unfinished, planned.Source)
			if err != nil {
				return err
			}
			if len(busy) == 1 {
				run = busy[0]
				return fault.New(fault.Conflict, "Run %d of source %q is still under way. Wait for it to end, or cancel it.", run.ID, run.Source)
			}
		}
	})
	return run, err
}

// insertRun returns no run if the source has one under way, or has had one for dueAt.
func insertRun(ctx context.Context, db postgres.Querier, run Run, dueAt *time.Time) ([]Run, error) {
	var statement []byte
	if run.Statement != nil {
		var err error
		if statement, err = json.Marshal(run.Statement); err != nil {
			return nil, err
		}
	}
	return postgres.Collect(ctx, db, scanRun, `
		INSERT INTO runs (source, method, since, until, dry_run, actor, created_at, statement, due_at, history, requests_per_second)
		SELECT $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11
		WHERE NOT EXISTS (SELECT FROM runs WHERE source = $1 AND (due_at = $9 OR `+unfinished+`))
		ON CONFLICT DO NOTHING RETURNING `+runColumns,
		run.Source, run.Method, run.Since, run.Until, run.DryRun, run.Actor, run.CreatedAt, statement, dueAt, run.History, run.RequestsPerSecond)
}

func recordStart(ctx context.Context, tx pgx.Tx, run Run) error {
	return audit.Record(ctx, tx, audit.Action{Actor: run.Actor, Name: "run.start", Subject: subject(run.ID), After: struct {
		Source    string     `json:"source"`
		Since     time.Time  `json:"since"`
		Until     time.Time  `json:"until"`
		DryRun    bool       `json:"dry_run"`
		History   bool       `json:"history,omitempty"`
		Statement *Statement `json:"statement,omitempty"`
	}{run.Source, run.Since.UTC(), run.Until.UTC(), run.DryRun, run.History, run.Statement}})
}

// Cancel stops a run; what it has repaired stays repaired. Cancelling twice is harmless.
func (s *Service) Cancel(ctx context.Context, actor audit.Actor, id int64) (run Run, err error) {
	err = pgx.BeginFunc(ctx, s.options.Pool, func(tx pgx.Tx) error {
		// The run is locked before its task, as in each of its steps.
		taskIDs, err := postgres.Collect(ctx, tx, pgx.RowTo[int64], `
			UPDATE runs SET status = 'cancelled', finished_at = $2 WHERE id = $1 AND `+unfinished+` RETURNING coalesce(task_id, 0)`, id, s.options.Now())
		if err != nil {
			return err
		}
		if run, err = Get(ctx, tx, id); err != nil {
			return err
		}
		if run.Status != Cancelled {
			return fault.New(fault.Conflict, "Run %d had already ended, so there was nothing to cancel.", id)
		}
		if len(taskIDs) == 0 {
			return nil
		}
		if _, err := tasks.Stop(ctx, tx, taskIDs[0]); err != nil {
			return err
		}
		if err := dropAllStaged(ctx, tx, id); err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "run.cancel", Subject: subject(id)})
	})
	return run, err
}

func subject(id int64) string { return fmt.Sprintf("run %d", id) }
