package tasks

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/postgres"
)

// InternalKind starts tasks that carry out work with a record of its own, such as a reconciliation run.
// They share the lease, fencing token and progress of every task, but are neither listed nor audited.
type InternalKind struct {
	service *Service
	name    string
}

// internalParams name the record that an internal task works on.
type internalParams struct {
	RecordID int64 `json:"record_id"`
}

// DefineInternal adds a kind of which a server runs up to workers at once. An internal task never fails,
// since that would leave its record unfinished: run is called again until it returns nil.
// To give up, it looks at Progress.Tries and finishes the record itself.
func DefineInternal(s *Service, name string, workers int, run func(ctx context.Context, progress *Progress, recordID int64) error) *InternalKind {
	s.kinds[name] = definition{workers: workers, run: decodingParams(func(ctx context.Context, progress *Progress, params internalParams) (Result, error) {
		return Result{}, run(ctx, progress, params.RecordID)
	})}
	return &InternalKind{service: s, name: name}
}

// Unfinished returns a task of a kind that is queued or running, or nil.
func Unfinished(ctx context.Context, db postgres.Querier, kind string) (*Task, error) {
	return postgres.One(ctx, db, pgx.RowToAddrOfStructByName[Task], nil,
		`SELECT `+taskColumns+` FROM tasks WHERE kind = $1 AND `+unfinished+` LIMIT 1`, kind)
}

// Start queues a task in tx for a record that has come as far as done of total, and returns the task's id.
func (k *InternalKind) Start(ctx context.Context, tx pgx.Tx, actor audit.Actor, recordID, done, total int64) (int64, error) {
	title := fmt.Sprint(k.name, " ", recordID)
	task := Task{Kind: k.name}
	err := tx.QueryRow(ctx, `
		INSERT INTO tasks (internal, kind, title, actor, params, fingerprint, done, total) VALUES (true, $1, $2, $3, $4, $5, $6, $7) RETURNING id`,
		k.name, title, actor, internalParams{RecordID: recordID}, []byte(title), done, total).Scan(&task.ID)
	if err != nil {
		return 0, err
	}
	return task.ID, k.service.queue(ctx, tx, task)
}
