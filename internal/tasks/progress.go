package tasks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/postgres"
)

// ErrStopped means that the task was cancelled, or taken over by another server.
var ErrStopped = errors.New("the task was stopped")

// Progress is a running task's view of itself.
type Progress struct {
	ID    int64
	Actor audit.Actor
	// CreatedAt is when the task was asked for, by the database's clock.
	CreatedAt time.Time
	// Done and Total are as last reported, also by a server that has since died.
	// A task that learns its total sets Total before it calls Report.
	Done, Total int64
	// Tries counts the starts, this one included, since the task last moved its cursor.
	Tries int

	// fencingToken rises each time a server takes the task, which shuts out the one before. Its column is "turn".
	fencingToken int
	cursor       []byte
}

// Resume decodes the cursor last reported into the value that cursor points to.
// If there is none, it leaves the value alone.
func (p *Progress) Resume(cursor any) error {
	if p.cursor == nil {
		return nil
	}
	return json.Unmarshal(p.cursor, cursor)
}

// Report saves how many rows are done in all, and a cursor (nil for none) to resume
// from. It returns ErrStopped if the task must stop. Pass the transaction that did
// the work, and the work is neither repeated after a crash nor committed after a cancel.
func (p *Progress) Report(ctx context.Context, db postgres.Querier, done int64, cursor any) error {
	encoded, err := json.Marshal(cursor)
	if err != nil {
		return fmt.Errorf("encode the cursor: %w", err)
	}
	// An import or an export reports through the pool from inside its transaction.
	tag, err := db.Exec(postgres.For(ctx, postgres.Nested), `
		UPDATE tasks SET done = $3, total = $4, cursor = $5, heartbeat_at = clock_timestamp(),
			tries = CASE WHEN $6 AND $3 > done THEN 1 ELSE tries END
		WHERE id = $1 AND turn = $2 AND status = 'running'`, p.ID, p.fencingToken, done, p.Total, encoded, cursor != nil)
	if err != nil {
		return fmt.Errorf("save progress: %w", err)
	}
	if tag.RowsAffected() == 0 {
		return ErrStopped
	}
	p.Done, p.cursor = done, encoded
	return nil
}
