package audit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Entry is a recorded Action.
type Entry struct {
	ID                      int64
	At                      time.Time
	Actor                   Actor
	Action, Subject, Reason string
	// Before and After are JSON, or empty.
	Before, After string
}

const selectEntries = `
	SELECT id, at, meant_by(actor, at) AS actor, action, CASE WHEN action LIKE 'token.%' THEN meant_by(subject, at) ELSE subject END AS subject,
		reason, coalesce(before::text, '') AS before, coalesce(after::text, '') AS after
	FROM audit_entries`

// List returns a page of entries, newest first.
func List(ctx context.Context, db postgres.Querier, filter Filter, request listing.Request) (listing.Page[Entry], error) {
	where, err := filter.where(ctx, db, request)
	if err != nil {
		return listing.Page[Entry]{}, err
	}
	query := selectEntries + where.Paged("at", "id", request)
	entries, err := postgres.Collect(ctx, db, pgx.RowToStructByName[Entry], query, where.Args()...)
	if err != nil {
		return listing.Page[Entry]{}, fmt.Errorf("list audit entries: %w", err)
	}
	return listing.NewPage(entries, request, func(entry Entry) listing.Cursor { return listing.Cursor{Time: entry.At, ID: entry.ID} }), nil
}

// Get returns one entry.
func Get(ctx context.Context, db postgres.Querier, id int64) (Entry, error) {
	return postgres.One(ctx, db, pgx.RowToStructByName[Entry], fault.New(fault.NotFound, "There is no audit entry %d.", id),
		selectEntries+` WHERE id = $1`, id)
}

// Change is one field of an entry's before and after, as text. A side that lacks the field is empty.
type Change struct {
	// Field is a path such as "price.amount".
	Field         string
	Before, After string
}

// Changes sets the fields of Before and After side by side, by name, including those that stayed the same.
func (e Entry) Changes() []Change {
	before, after := map[string]string{}, map[string]string{}
	flatten(before, "", json.RawMessage(e.Before))
	flatten(after, "", json.RawMessage(e.After))
	fields := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(fields)
	var changes []Change
	for _, field := range slices.Compact(fields) {
		changes = append(changes, Change{Field: field, Before: before[field], After: after[field]})
	}
	return changes
}

// flatten leaves numbers and lists as they were written, so that no digit is lost.
func flatten(into map[string]string, path string, value json.RawMessage) {
	var object map[string]json.RawMessage
	if len(value) == 0 || json.Unmarshal(value, &object) == nil {
		for name, member := range object {
			if path != "" {
				name = path + "." + name
			}
			flatten(into, name, member)
		}
		return
	}
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	into[cmp.Or(path, "value")] = text
}
