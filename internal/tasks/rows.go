package tasks

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/postgres"
)

// idsPerRow is the number of ids in every row of confirmation_rows but a confirmation's last.
const idsPerRow = 1000

func (k *Kind[P]) storeRows(ctx context.Context, tx pgx.Tx, id string, actor audit.Actor, params P, rowIDs []int64) error {
	encoded, err := json.Marshal(params)
	if err != nil {
		return fmt.Errorf("encode the parameters of %s: %w", k.name, err)
	}
	_, err = tx.Exec(ctx, `INSERT INTO confirmations (id, kind, actor, params, total) VALUES ($1, $2, $3, $4, $5)`, id, k.name, actor, encoded, len(rowIDs))
	if err != nil {
		return fmt.Errorf("store a confirmation: %w", err)
	}
	chunks := slices.Collect(slices.Chunk(rowIDs, idsPerRow))
	_, err = tx.CopyFrom(ctx, pgx.Identifier{"confirmation_rows"}, []string{"confirmation_id", "number", "row_ids"},
		pgx.CopyFromSlice(len(chunks), func(number int) ([]any, error) { return []any{id, number, chunks[number]}, nil }))
	return err
}

func (k *Kind[P]) attachRows(ctx context.Context, tx pgx.Tx, taskID int64, actor audit.Actor, params P, rowIDs []int64) error {
	id := rand.Text()
	if err := k.storeRows(ctx, tx, id, actor, params, rowIDs); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `UPDATE tasks SET confirmation_id = $2 WHERE id = $1 AND confirmation_id IS NULL`, taskID, id)
	return err
}

// EnsureRows gives its rows to a task that an earlier release started with only a filter. remaining finds those that it has yet to do.
func (k *Kind[P]) EnsureRows(ctx context.Context, progress *Progress, params P, remaining func() ([]int64, error)) error {
	var hasRows bool
	err := k.service.pool.QueryRow(ctx, `SELECT confirmation_id IS NOT NULL FROM tasks WHERE id = $1`, progress.ID).Scan(&hasRows)
	if err != nil || hasRows {
		return err
	}
	rowIDs, err := remaining()
	if err != nil {
		return err
	}
	return pgx.BeginFunc(ctx, k.service.pool, func(tx pgx.Tx) error {
		return k.attachRows(ctx, tx, progress.ID, progress.Actor, params, rowIDs)
	})
}

// Rows returns up to limit of the ids that the task was started on, leaving out the first skip of them.
// It returns none only at the end. The task still checks that each row qualifies when its turn comes.
func (p *Progress) Rows(ctx context.Context, db postgres.Querier, skip int64, limit int) ([]int64, error) {
	return postgres.Collect(ctx, db, pgx.RowTo[int64], `
		SELECT unnest(row_ids[$3::int + 1 : $3::int + $4::int]) FROM confirmation_rows
		WHERE confirmation_id = (SELECT confirmation_id FROM tasks WHERE id = $1) AND number = $2`, p.ID, skip/idsPerRow, skip%idsPerRow, limit)
}
