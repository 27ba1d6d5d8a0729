package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

const maxChoices = 500

// Filter picks entries. Its empty fields match everything.
type Filter struct {
	Actor, Action, Subject string
	// User is an e-mail address, and picks what that user did and what was done to their account.
	User  string
	Range listing.Range
}

// ReadFilter reads the user, actor, action, subject, from and to parameters.
func ReadFilter(params *listing.Params) Filter {
	return Filter{
		User: params.Text("user"), Actor: params.Text("actor"), Action: params.Text("action"), Subject: params.Text("subject"), Range: params.Range(),
	}
}

// spellings are the ways in which the log may hold an e-mail address that was typed or pasted.
// Addresses are stored in lower case, so an index finds them whatever case was typed.
func spellings(email string) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(listing.Readings(email), listing.Readings(strings.ToLower(email))...))))
}

// userSubjects are the subjects of what was done to a user's account.
func userSubjects(email string) (subjects []string) {
	for _, spelling := range spellings(strings.TrimPrefix(email, "user ")) {
		subjects = append(subjects, "user "+spelling)
	}
	return subjects
}

func (f Filter) where(ctx context.Context, db postgres.Querier, request listing.Request) (*listing.Where, error) {
	var where listing.Where
	isPerson := strings.Contains(f.Actor, "@") && !strings.HasPrefix(f.Actor, "token:")
	if isPerson {
		where.Add("actor = ANY (?)", spellings(f.Actor))
	} else if err := Match(ctx, db, &where, "actor", "at", f.Actor); err != nil {
		return nil, err
	}
	where.Equal("action", f.Action)
	if strings.Contains(f.Subject, "@") && !strings.HasPrefix(f.Subject, "token ") {
		where.Add("subject = ANY (?)", append(userSubjects(f.Subject), f.Subject))
	} else if err := Match(ctx, db, &where, "subject", "at", f.Subject); err != nil {
		return nil, err
	}
	where.Within("at", f.Range)
	switch {
	case f.User != "":
		narrow(&where, request, spellings(f.User), userSubjects(f.User))
	case isPerson:
		narrow(&where, request, spellings(f.Actor), nil)
	}
	return &where, nil
}

// narrow replaces where's conditions with the ids of a page of their entries for each of the actors and subjects. Asked for
// all of those at once, the planner reads the whole log in order of time, since no other index gives that order.
// With = ANY, the column is no constant to the planner, so only its own index can give the order that is asked for here.
func narrow(where *listing.Where, request listing.Request, actors, subjects []string) {
	where.After("at", "id", request.After)
	conditions := where.Take()
	pages := func(column string, values []string) string {
		return fmt.Sprintf(`
			SELECT id FROM unnest(%[2]s::text[]) wanted, LATERAL (
				SELECT id FROM (SELECT * FROM audit_entries WHERE %[1]s = ANY (ARRAY[wanted])) audit_entries %[3]s
				ORDER BY %[1]s DESC, at DESC, id DESC LIMIT %[4]d) hit`, column, where.Arg(values), conditions, request.Size()+1)
	}
	where.Add("id = ANY (ARRAY(" + pages("actor", actors) + " UNION ALL " + pages("subject", subjects) + "))")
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
	reused, err := postgres.Collect(ctx, db, pgx.RowTo[string], `SELECT meant FROM reused_token_names WHERE recorded = ANY ($1)`, choices.Actors)
	if err != nil {
		return Choices{}, err
	}
	choices.Actors = slices.Compact(slices.Sorted(slices.Values(append(choices.Actors, reused...))))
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
