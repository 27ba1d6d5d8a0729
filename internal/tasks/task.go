// Package tasks runs long work in the background, with progress and cancel, and
// stores the files that such work reads and writes. Any copy of the server may
// run a task or serve its file.
package tasks

import (
	"context"
	"fmt"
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
	// ExpiresAt is set while the result's file is stored.
	ExpiresAt *time.Time
}

// Result is what a finished task reports.
type Result struct {
	Sentence string `db:"result"`
	// Link is the path of a page or a download, if there is one.
	Link string
	// FileID is the stored file that Link leads to, if any. The result expires with it.
	FileID string
}

// Expired reports whether the task's result was a file that is no longer stored.
func (t Task) Expired() bool { return t.FileID != "" && t.ExpiresAt == nil }

// Finished reports whether the task has stopped for good.
func (t Task) Finished() bool { return t.Status != Queued && t.Status != Running }

// Percent is how much of the task is done, or 0 while that is unknown.
func (t Task) Percent() int64 { return 100 * t.Done / max(t.Total, t.Done, 1) }

const taskColumns = `id, kind, title, meant_by(actor, created_at) AS actor, status, done, total, result, link, error, created_at, finished_at,
	file_id, (SELECT expires_at FROM files WHERE files.id = file_id AND expires_at > now()) AS expires_at`

// scanTask replaces an expired result, so that no page or reply offers what is gone.
func scanTask(row pgx.CollectableRow) (Task, error) {
	task, err := pgx.RowToStructByName[Task](row)
	if task.Expired() {
		task.Sentence, task.Link = fmt.Sprintf("The result has expired: files are kept for at most %.0f hours.", FileLifetime.Hours()), ""
	}
	return task, err
}

// Get returns one task.
func Get(ctx context.Context, db postgres.Querier, id int64) (Task, error) {
	return postgres.One(ctx, db, scanTask, fault.New(fault.NotFound, "There is no task %d.", id),
		`SELECT `+taskColumns+` FROM tasks WHERE id = $1 AND NOT internal`, id)
}

// List returns the tasks that actor started, or everyone's when actor is empty.
func List(ctx context.Context, db postgres.Querier, actor audit.Actor, request listing.Request) (listing.Page[Task], error) {
	var where listing.Where
	where.Add("NOT internal")
	if err := audit.Match(ctx, db, &where, "actor", "created_at", string(actor)); err != nil {
		return listing.Page[Task]{}, err
	}
	sql := `SELECT ` + taskColumns + ` FROM tasks` + where.Paged("created_at", "id", request)
	rows, err := postgres.Collect(ctx, db, scanTask, sql, where.Args()...)
	return listing.NewPage(rows, request, func(t Task) listing.Cursor {
		return listing.Cursor{Time: t.CreatedAt, ID: t.ID}
	}), err
}
