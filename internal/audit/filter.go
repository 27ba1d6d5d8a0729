package audit

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

const maxChoices = 500

// Filter picks entries. Its empty fields match everything.
type Filter struct {
	Actor, Action, Subject string
	Range                  listing.Range
}

// ReadFilter reads the actor, action, subject, from and to parameters.
func ReadFilter(params *listing.Params) Filter {
	return Filter{Actor: params.Text("actor"), Action: params.Text("action"), Subject: params.Text("subject"), Range: params.Range()}
}

func (f Filter) where() *listing.Where {
	var where listing.Where
	where.Equal("actor", f.Actor)
	where.Equal("action", f.Action)
	where.Equal("subject", f.Subject)
	where.Within("at", f.Range)
	return &where
}

// Choices are the values in the log that a Filter can ask for.
type Choices struct {
	Actors, Actions []string
}

// FilterChoices returns the actors and the actions in the log, up to 500 of each.
func FilterChoices(ctx context.Context, db postgres.Querier) (choices Choices, err error) {
	if choices.Actors, err = distinct(ctx, db, "actor"); err != nil {
		return Choices{}, err
	}
	choices.Actions, err = distinct(ctx, db, "action")
	return choices, err
}

// distinct hops along the column's index, where DISTINCT would read the whole log.
func distinct(ctx context.Context, db postgres.Querier, column string) ([]string, error) {
	return postgres.Collect(ctx, db, pgx.RowTo[string], fmt.Sprintf(`
		WITH RECURSIVE found (value) AS (
			SELECT min(%[1]s) FROM audit_entries
			UNION ALL
			SELECT (SELECT min(%[1]s) FROM audit_entries WHERE %[1]s > value) FROM found WHERE value IS NOT NULL)
		SELECT value FROM found WHERE value IS NOT NULL LIMIT %[2]d`, column, maxChoices))
}
