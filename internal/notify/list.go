package notify

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Filter chooses notifications. Its zero value matches all.
type Filter struct {
	Source      string        `json:"source,omitempty"`
	Destination string        `json:"destination,omitempty"`
	Type        string        `json:"type,omitempty"`
	Status      Status        `json:"status,omitempty"`
	Range       listing.Range `json:"range,omitzero"`
	// Query is a payment, order or notification id, in any letter case.
	Query string `json:"q,omitempty"`
}

// ReadFilter reads source, destination, type, status, from, to and q.
func ReadFilter(params *listing.Params) Filter {
	return Filter{
		Source: params.Text("source"), Destination: params.Text("destination"), Type: params.Text("type"),
		Status: listing.Choice(params, "status", Statuses()), Range: params.Range(), Query: params.Text("q"),
	}
}

// Values is the query that ReadFilter reads back as f.
func (f Filter) Values() url.Values {
	query := url.Values{}
	for name, text := range map[string]string{
		"source": f.Source, "destination": f.Destination, "type": f.Type, "status": string(f.Status), "q": f.Query,
	} {
		if text != "" {
			query.Set(name, text)
		}
	}
	for name, bound := range map[string]time.Time{"from": f.Range.From, "to": f.Range.To} {
		if !bound.IsZero() {
			query.Set(name, bound.UTC().Format(time.RFC3339Nano))
		}
	}
	return query
}

// groups finds each combination of status, destination, source and type with one
// index probe apiece. There are few of them, however many notifications there are.
const groups = `
	WITH RECURSIVE groups AS (
		(SELECT status, destination, source, type FROM notifications ORDER BY 1, 2, 3, 4 LIMIT 1)
		UNION ALL
		SELECT next.* FROM groups g, LATERAL (
			SELECT status, destination, source, type FROM notifications
			WHERE (status, destination, source, type) > (g.status, g.destination, g.source, g.type)
			ORDER BY 1, 2, 3, 4 LIMIT 1) next)`

// inGroup ties a query on notifications to the row g of groups.
const inGroup = `status = g.status AND destination = g.destination AND source = g.source AND type = g.type`

// groupConditions returns the conditions on the columns of groups, or "" if there are none.
func (f Filter) groupConditions(where *listing.Where) string {
	var conditions []string
	for _, pair := range [][2]string{{"status", string(f.Status)}, {"destination", f.Destination}, {"source", f.Source}, {"type", f.Type}} {
		if pair[1] != "" {
			conditions = append(conditions, "g."+pair[0]+" = "+where.Arg(pair[1]))
		}
	}
	return strings.Join(conditions, " AND ")
}

// matching returns a query for the created_at and seq of what the filter matches, and
// its arguments. tail writes the WHERE clause, with any order and limit, of each index scan.
//
// Walking every group that matches keeps any mix of rare and common values quick
// with a single index, where an index for each column would not.
func (f Filter) matching(tail func(*listing.Where) string) (string, []any) {
	var where listing.Where
	where.Within("created_at", f.Range)
	conditions := f.groupConditions(&where)
	var sql string
	switch {
	case f.Query != "":
		if conditions != "" {
			where.Add(conditions)
		}
		terms := "ANY (" + where.Arg(listing.SearchTerms(f.Query)) + ")"
		sql = `WITH found AS MATERIALIZED (
				SELECT created_at, seq, status, destination, source, type FROM notifications
				WHERE payment_term = ` + terms + ` OR order_term = ` + terms + ` OR id = ` + where.Arg(strings.ToLower(f.Query)) + `)
			SELECT created_at, seq FROM found g` + tail(&where)
	case conditions != "":
		where.Add(inGroup)
		sql = groups + ` SELECT n.* FROM groups g, LATERAL (SELECT created_at, seq FROM notifications` + tail(&where) + `) n WHERE ` + conditions
	default:
		sql = `SELECT created_at, seq FROM notifications` + tail(&where)
	}
	return sql, where.Args()
}

// List returns one page of notifications, newest first.
func List(ctx context.Context, db postgres.Querier, filter Filter, request listing.Request) (listing.Page[Notification], error) {
	matching, args := filter.matching(func(where *listing.Where) string { return where.Paged("created_at", "seq", request) })
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByName[Notification], fmt.Sprintf(`
		SELECT %s FROM notifications
		WHERE seq = ANY (ARRAY(SELECT seq FROM (%s) matching ORDER BY created_at DESC, seq DESC LIMIT %d))
		ORDER BY created_at DESC, seq DESC`, notificationColumns, matching, request.Size()+1), args...)
	return listing.NewPage(rows, request, Notification.position), err
}

// Count returns how many notifications match, but stops counting at limit.
func Count(ctx context.Context, db postgres.Querier, filter Filter, limit int64) (count int64, err error) {
	// The inner LIMIT keeps each group a scan of its own index range.
	matching, args := filter.matching(func(where *listing.Where) string {
		return fmt.Sprintf("%s ORDER BY created_at DESC, seq DESC LIMIT %d", where.SQL(), limit)
	})
	err = db.QueryRow(ctx, fmt.Sprintf(`SELECT count(*) FROM (SELECT FROM (%s) matching LIMIT %d) counted`, matching, limit), args...).Scan(&count)
	return count, err
}

// Choices are the values that the stored notifications have, in order, for a filter to offer.
type Choices struct {
	Destinations, Sources, Types []string
}

// FilterChoices reads no more than one notification of each group.
func FilterChoices(ctx context.Context, db postgres.Querier) (Choices, error) {
	return postgres.Row[Choices](ctx, db, groups+`
		SELECT array_agg(DISTINCT destination) AS destinations, array_agg(DISTINCT source) AS sources, array_agg(DISTINCT type) FILTER (WHERE type <> '') AS types
		FROM groups`, postgres.FreshPlan)
}

// MaxBacklog is where Backlogs stops counting.
const MaxBacklog = 1000

// Backlog is what has not reached a destination.
type Backlog struct {
	Pending, Failed int64
}

// Backlogs returns the backlog of each destination that has one.
func Backlogs(ctx context.Context, db postgres.Querier) (map[string]Backlog, error) {
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByName[struct {
		Destination string
		Backlog
	}], groups+`
		SELECT destination, least(count(*) FILTER (WHERE status = 'pending'), $1) AS pending, least(count(*) FILTER (WHERE status = 'failed'), $1) AS failed
		FROM groups g, LATERAL (SELECT FROM notifications WHERE `+inGroup+` ORDER BY created_at LIMIT $1) n
		WHERE status <> 'delivered' GROUP BY destination`, postgres.FreshPlan, MaxBacklog)
	backlogs := map[string]Backlog{}
	for _, row := range rows {
		backlogs[row.Destination] = row.Backlog
	}
	return backlogs, err
}
