package tasks

import (
	"context"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/postgres"
)

// unfinished is the condition on a task that has not ended.
const unfinished = `status IN ('queued', 'running')`

// Started is a task's id and parameters.
type Started[P any] struct {
	ID     int64
	Params P
}

// UnderWay returns the queued and running tasks of kinds whose parameters are a P, oldest first.
func UnderWay[P any](ctx context.Context, db postgres.Querier, kinds ...string) ([]Started[P], error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[Started[P]],
		`SELECT id, params FROM tasks WHERE `+unfinished+` AND kind = ANY ($1) ORDER BY id`, kinds)
}
