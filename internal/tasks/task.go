// Package tasks runs long work in the background, with progress and cancel, and
// stores the files that such work reads and writes. Any copy of the server may
// run a task or serve its file.
package tasks

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Status is how far a task has come.
type Status string

// The statuses of a task.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Done      Status = "done"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Task is one piece of background work that someone started.
type Task struct {
	ID     int64
	Kind   string
	Title  string
	Actor  audit.Actor
	Status Status
	// Done of Total rows are finished. Total is zero while it is unknown.
	Done, Total int64
	Result
	Error      string
	CreatedAt  time.Time
	FinishedAt *time.Time
}

// Result is what a finished task reports.
type Result struct {
	Sentence string `db:"result"`
	// Link is the path of a page or a download, if there is one.
	Link string
}

// Finished reports whether the task has stopped for good.
func (t Task) Finished() bool { return t.Status != Queued && t.Status != Running }

// Percent is how much of the task is done, or 0 while that is unknown.
func (t Task) Percent() int64 { return 100 * t.Done / max(t.Total, t.Done, 1) }

const taskColumns = `id, kind, title, actor, status, done, total, result, link, error, created_at, finished_at`

// Get returns one task.
func Get(ctx context.Context, db postgres.Querier, id int64) (Task, error) {
	return postgres.One(ctx, db, pgx.RowToStructByName[Task], fault.New(fault.NotFound, "There is no task %d.", id),
		`SELECT `+taskColumns+` FROM tasks WHERE id = $1 AND NOT internal`, id)
}

// List returns the tasks that actor started, or everyone's when actor is empty.
func List(ctx context.Context, db postgres.Querier, actor audit.Actor, request listing.Request) (listing.Page[Task], error) {
	var where listing.Where
	where.Add("NOT internal")
	where.Equal("actor", string(actor))
	sql := `SELECT ` + taskColumns + ` FROM tasks` + where.Paged("created_at", "id", request)
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByName[Task], sql, where.Args()...)
	return listing.NewPage(rows, request, func(t Task) listing.Cursor {
		return listing.Cursor{Time: t.CreatedAt, ID: t.ID}
	}), err
}
