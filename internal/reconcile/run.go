// Package reconcile holds the books against the provider's own records, from its
// API or a statement file. A run stages those records in PostgreSQL and has the
// ledger compare them in batches, so its memory does not grow with their number.
package reconcile

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Status is how far a run has come.
type Status string

// The statuses. An Incomplete run missed some of the provider's records.
const (
	Queued     Status = "queued"
	Running    Status = "running"
	Complete   Status = "complete"
	Incomplete Status = "incomplete"
	Cancelled  Status = "cancelled"
)

// Statuses lists every status.
func Statuses() []Status { return []Status{Queued, Running, Complete, Incomplete, Cancelled} }

// Method is where a run gets the provider's records.
type Method string

// The methods. ByLookup asks only for ids known here, because the provider gives no list.
const (
	ByList      Method = "list"
	ByLookup    Method = "lookup"
	ByStatement Method = "statement"
)

// Stage is the part of its work that a run is at. A run that is interrupted goes on from there.
type Stage string

// The stages, in order. An import has only the first two and the last, and from the API it repeats them for each week.
// ReadingBalance must stay last: a server of a release that does not know it takes every earlier stage for done.
const (
	Reading        Stage = "reading"
	Comparing      Stage = "comparing"
	Asking         Stage = "asking"
	CheckingOrders Stage = "checking_orders"
	Recovering     Stage = "recovering"
	ReadingBalance Stage = "reading_balance"
)

// Run is one reconciliation of one source over a window.
type Run struct {
	ID     int64
	Source string
	Method Method
	// The window holds the payments created from Since up to, not including, Until.
	Since, Until time.Time
	DryRun       bool
	// Actor is audit.System for a scheduled run.
	Actor     audit.Actor
	Scheduled bool
	// Statement is nil unless the run reads a file.
	Statement *Statement
	// StatementExpired is set once that file is no longer stored.
	StatementExpired bool
	// History marks an import. One from the API asks RequestsPerSecond, and has booked what was created before Reached.
	History           bool
	RequestsPerSecond int
	Reached           time.Time
	Status            Status
	Stage             Stage
	// Done of Total is the progress within the stage. Total is zero while it is unknown.
	Done, Total int64
	// Cause says in a sentence why the run is incomplete.
	Cause string
	Tally
	CreatedAt  time.Time
	FinishedAt *time.Time
}

// Finished reports whether the run has stopped for good.
func (r Run) Finished() bool { return r.Status != Queued && r.Status != Running }

// A run's progress is its task's. The run's own done and total are those that the first release wrote.
const runColumns = `id, source, method, since, until, dry_run, meant_by(actor, created_at) AS actor, due_at IS NOT NULL AS scheduled, statement,
	statement IS NOT NULL AND NOT EXISTS (SELECT FROM files WHERE files.id = statement->>'file_id' AND expires_at > now() OFFSET 0) AS statement_expired,
	history, requests_per_second, coalesce(reached, since) AS reached, status, stage, cause, tally, created_at, finished_at,
	coalesce((SELECT done FROM tasks WHERE tasks.id = task_id), done) AS done,
	coalesce((SELECT total FROM tasks WHERE tasks.id = task_id), total) AS total`

// unfinished is the condition of the index that allows a source one run at a time.
const unfinished = `status IN ('queued', 'running')`

func scanRun(row pgx.CollectableRow) (Run, error) {
	// Lax, because the fields of the embedded Tally are stored together as JSON.
	stored, err := pgx.RowToStructByNameLax[struct {
		Run
		Tally Tally
	}](row)
	stored.Run.Tally = stored.Tally
	return stored.Run, err
}

// Get returns one run.
func Get(ctx context.Context, db postgres.Querier, id int64) (Run, error) {
	return postgres.One(ctx, db, scanRun, fault.New(fault.NotFound, "There is no run %d.", id),
		`SELECT `+runColumns+` FROM runs WHERE id = $1`, id)
}

// Filter selects runs. Range goes by when they were started.
type Filter struct {
	Source string
	Status Status
	listing.Range
}

// ReadFilter reads a filter from a URL query.
func ReadFilter(params *listing.Params) Filter {
	return Filter{Source: params.Text("source"), Status: listing.Choice(params, "status", Statuses()), Range: params.Range()}
}

// List returns a page of runs, newest first.
func List(ctx context.Context, db postgres.Querier, filter Filter, request listing.Request) (listing.Page[Run], error) {
	var where listing.Where
	where.Equal("source", filter.Source)
	where.Equal("status", string(filter.Status))
	where.Within("created_at", filter.Range)
	query := `SELECT ` + runColumns + ` FROM runs` + where.Paged("created_at", "id", request)
	rows, err := postgres.Collect(ctx, db, scanRun, query, where.Args()...)
	return listing.NewPage(rows, request, func(r Run) listing.Cursor { return listing.Cursor{Time: r.CreatedAt, ID: r.ID} }), err
}

// Latest returns, by source, the newest run that ended Complete or Incomplete and was not a dry run.
func Latest(ctx context.Context, db postgres.Querier) (map[string]Run, error) {
	runs, err := postgres.Collect(ctx, db, scanRun, `
		SELECT newest.* FROM sources, LATERAL (
			SELECT `+runColumns+` FROM runs WHERE source = sources.name AND NOT dry_run AND status IN ('complete', 'incomplete') AND `+checksPayments+`
			ORDER BY created_at DESC, id DESC LIMIT 1) newest`)
	latest := make(map[string]Run, len(runs))
	for _, run := range runs {
		latest[run.Source] = run
	}
	return latest, err
}

// Coverage returns the parts of span that lie in the window of a complete run that
// was not a dry run: oldest first, with those that touch joined into one.
// It leaves out runs by the methods in except.
func Coverage(ctx context.Context, db postgres.Querier, source string, span listing.Range, except ...Method) ([]listing.Range, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[listing.Range], `
		SELECT lower(covered) AS "from", upper(covered) AS "to" FROM unnest((
			SELECT range_agg(`+listedWindow+` * tstzrange($2, $3)) FROM runs
			WHERE source = $1 AND status = 'complete' AND NOT dry_run AND `+checksPayments+` AND `+readEveryAccount+`
			  AND method <> ALL (coalesce($4::text[], '{}')))) covered ORDER BY 1`,
		source, postgres.Null(span.From), postgres.Null(span.To), except)
}

// KnowsSales reports whether complete runs have kept the provider's word on every sale in span. Asking by id finds no sale that is unknown here.
func KnowsSales(ctx context.Context, db postgres.Querier, source string, span listing.Range) (known bool, err error) {
	err = db.QueryRow(ctx, `
		SELECT coalesce(range_agg(`+listedWindow+`) @> tstzrange($2, $3), false) FROM runs
		WHERE source = $1 AND status = 'complete' AND NOT dry_run AND kept_sales AND `+checksPayments+` AND `+readEveryAccount+` AND method <> 'lookup'`, source, span.From, span.To).Scan(&known)
	return known, err
}
