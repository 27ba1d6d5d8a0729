// Package alerts watches for trouble that a 200 or silence would hide, and tells people once.
package alerts

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Kind is the condition that an alert reports.
type Kind string

// The kinds.
const (
	Rejected           Kind = "rejected"
	UnknownSource      Kind = "unknown_source"
	Malformed          Kind = "malformed"
	Failed             Kind = "failed"
	Unprocessed        Kind = "unprocessed"
	Silent             Kind = "silent"
	DestinationFailing Kind = "destination_failing"
	DestinationGone    Kind = "destination_gone"
	Undelivered        Kind = "undelivered"
	RunIncomplete      Kind = "run_incomplete"
	RunOverdue         Kind = "run_overdue"
	Mismatches         Kind = "mismatches"
	Repaired           Kind = "repaired"
	Disputes           Kind = "disputes"
	Database           Kind = "database"
	DiskLow            Kind = "disk_low"
	TokensExpiring     Kind = "tokens_expiring"
)

// Kinds lists every kind.
func Kinds() []Kind {
	return []Kind{
		Rejected, UnknownSource, Malformed, Failed, Unprocessed, Silent,
		DestinationFailing, DestinationGone, Undelivered, RunIncomplete, RunOverdue, Mismatches, Repaired, Disputes,
		Database, DiskLow, TokensExpiring,
	}
}

// Urgent reports whether payments may be going uncredited, or untold, right now.
func (k Kind) Urgent() bool {
	return slices.Contains([]Kind{Rejected, Malformed, Failed, Unprocessed, DestinationFailing, DestinationGone, Undelivered, Database}, k)
}

// State says whether an alert has ended. Its Outcome says how.
type State string

// The states.
const (
	Open     State = "open"
	Resolved State = "resolved"
)

// Subject is what an alert is about. A subject has at most one open alert.
type Subject struct {
	Kind                Kind
	Source, Destination string
}

// Description is what an alert says. It follows the facts while the alert is open.
type Description struct {
	Title, Detail string
	// Cause quotes another system, such as a provider's error. It may be empty.
	Cause string
	// Link is the path of the rows in the dashboard.
	Link string
}

// Alert is one spell of a condition.
type Alert struct {
	ID int64
	Subject
	Description
	OpenedAt   time.Time
	ResolvedAt *time.Time
	Ending
	// ToldAt is when the channels last heard of it.
	ToldAt time.Time
}

// State is Open until the alert ends.
func (a Alert) State() State {
	if a.ResolvedAt == nil {
		return Open
	}
	return Resolved
}

const columns = `id, kind, source, destination, title, detail, cause, link, opened_at, resolved_at, outcome, outcome_detail, told_at`

// ListOpen returns every open alert, newest first.
func ListOpen(ctx context.Context, db postgres.Querier) ([]Alert, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[Alert], `SELECT `+columns+` FROM alerts WHERE resolved_at IS NULL ORDER BY opened_at DESC, id DESC`)
}

// Filter selects alerts. Range goes by when they were opened.
type Filter struct {
	State  State
	Kind   Kind
	Source string
	listing.Range
}

// ReadFilter reads a filter from a URL query.
func ReadFilter(params *listing.Params) Filter {
	return Filter{
		State: listing.Choice(params, "state", []State{Open, Resolved}), Kind: listing.Choice(params, "kind", Kinds()),
		Source: params.Text("source"), Range: params.Range(),
	}
}

// List returns a page of alerts, newest first.
func List(ctx context.Context, db postgres.Querier, filter Filter, request listing.Request) (listing.Page[Alert], error) {
	var where listing.Where
	if filter.State != "" {
		where.Add("(resolved_at IS NULL) = ?", filter.State == Open)
	}
	where.Equal("kind", string(filter.Kind))
	where.Equal("source", filter.Source)
	where.Within("opened_at", filter.Range)
	query := `SELECT ` + columns + ` FROM alerts` + where.Paged("opened_at", "id", request)
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByName[Alert], query, where.Args()...)
	return listing.NewPage(rows, request, func(a Alert) listing.Cursor { return listing.Cursor{Time: a.OpenedAt, ID: a.ID} }), err
}
