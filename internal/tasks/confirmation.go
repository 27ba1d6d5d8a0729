package tasks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// ConfirmationLifetime is how long a count can be confirmed.
const ConfirmationLifetime = time.Hour

// Confirmation is a task that a page has described, and that waits for a yes. It holds the ids
// of the rows that the page counted, since a filter matches other rows as they change state.
type Confirmation[P any] struct {
	ID     string
	Params P
	Total  int64
}

// UsedError says that a confirmation has already started a task.
type UsedError struct{ Task Task }

func (e *UsedError) Error() string {
	return fmt.Sprintf("This was already confirmed, and started task %d. Nothing was done a second time.", e.Task.ID)
}

// Unwrap makes the error a fault.
func (e *UsedError) Unwrap() error { return fault.New(fault.Conflict, "%s", e.Error()) }

// Prepare stores the rows that actor is about to be asked about, in the order of work.
// Without rows it stores nothing, and the Confirmation has no ID.
func (k *Kind[P]) Prepare(ctx context.Context, actor audit.Actor, params P, rowIDs []int64) (Confirmation[P], error) {
	confirmation := Confirmation[P]{Params: params, Total: int64(len(rowIDs))}
	if len(rowIDs) == 0 {
		return confirmation, nil
	}
	confirmation.ID = rand.Text()
	return confirmation, pgx.BeginFunc(ctx, k.service.pool, func(tx pgx.Tx) error {
		return k.storeRows(ctx, tx, confirmation.ID, actor, params, rowIDs)
	})
}

// Confirmation returns what actor prepared. It fails with a UsedError if that has been confirmed already.
func (k *Kind[P]) Confirmation(ctx context.Context, actor audit.Actor, id string) (Confirmation[P], error) {
	if err := k.CheckUnused(ctx, actor, id); err != nil {
		return Confirmation[P]{}, err
	}
	expired := fault.New(fault.Stale, "This confirmation has expired, so nothing was done. Confirmations last an hour. Check the details, and confirm again.")
	return postgres.One(ctx, k.service.pool, pgx.RowToStructByName[Confirmation[P]], expired, `
		SELECT id, params, total FROM confirmations WHERE id = $1 AND kind = $2 AND actor = $3 AND created_at > now() - $4::interval`,
		id, k.name, actor, ConfirmationLifetime)
}

// CheckUnused returns a UsedError if actor has started a task with this confirmation.
func (k *Kind[P]) CheckUnused(ctx context.Context, actor audit.Actor, id string) error {
	task, err := postgres.Row[Task](ctx, k.service.pool, `SELECT `+taskColumns+` FROM tasks WHERE confirmation_id = $1 AND actor = $2`, id, actor)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return nil
	case err != nil:
		return err
	}
	return &UsedError{task}
}

// StartConfirmed is Start, but only once for each ID: after that it fails with a UsedError.
// A task that needs no rows may bring an ID of its own, such as that of a stored preview.
func (k *Kind[P]) StartConfirmed(ctx context.Context, actor audit.Actor, title string, confirmation Confirmation[P]) (Task, error) {
	return k.start(ctx, actor, title, confirmation, nil)
}

// StartOn is Start for a caller who sees no count first, such as the API. The task works on rowIDs, in that order.
func (k *Kind[P]) StartOn(ctx context.Context, actor audit.Actor, title string, params P, rowIDs []int64) (Task, error) {
	return k.start(ctx, actor, title, Confirmation[P]{Params: params, Total: int64(len(rowIDs))}, func(tx pgx.Tx, task Task) error {
		return k.attachRows(ctx, tx, task.ID, actor, params, rowIDs)
	})
}

// deleteOldConfirmations waits past expiry, so that one that is being confirmed in its last moment keeps its rows.
func (s *Service) deleteOldConfirmations(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		DELETE FROM confirmations WHERE id IN (
			SELECT id FROM confirmations WHERE created_at < now() - $1::interval - interval '10 minutes'
				AND NOT EXISTS (SELECT FROM tasks WHERE confirmation_id = confirmations.id AND `+unfinished+`)
			LIMIT 100)`, ConfirmationLifetime)
	return err
}
