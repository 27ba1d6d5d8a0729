package deliveries

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/admission"
	"tallyhook/internal/postgres"
)

// The reasons, beside those of package admission, for which a request to a webhook URL does not become a delivery.
const (
	WrongMethod admission.Reason = "wrong_method"
	// WrongAddress is the dashboard's address, when webhooks have one of their own.
	WrongAddress admission.Reason = "wrong_address"
	// NotConfirmed is a request whose commit failed or took too long. If the commit went through after all, it is a delivery too.
	NotConfirmed admission.Reason = "not_confirmed"
)

// RefusalsKeptDays is how long the counts of refused requests are kept.
const RefusalsKeptDays = 30

// Refused is how many requests to one source's webhook URL were refused for one reason.
// Nothing else is kept of them, since nothing about them could be verified.
type Refused struct {
	Source string
	Reason admission.Reason
	// LastDay is the part of Requests that came in the last 24 hours, to a CountBucket.
	Requests, LastDay int64
	LastAt            time.Time
}

var refusedSet = postgres.Set[Refused]{
	postgres.Col("source", "text", func(r Refused) string { return r.Source }),
	postgres.Col("reason", "text", func(r Refused) string { return string(r.Reason) }),
	postgres.Col("requests", "bigint", func(r Refused) int64 { return r.Requests }),
	postgres.Col("last_at", "timestamptz", func(r Refused) time.Time { return r.LastAt }),
}

// CountRefused adds to the stored counts. Each source and reason may come once.
func CountRefused(ctx context.Context, db postgres.Querier, counts []Refused) error {
	_, err := db.Exec(ctx, `
		INSERT INTO refused_requests AS stored (bucket, source, reason, requests, last_at)
		SELECT date_bin('15 minutes', last_at, 'epoch'), source, reason, requests, last_at FROM `+refusedSet.From()+` ORDER BY 1, 2, 3
		ON CONFLICT (bucket, source, reason)
		DO UPDATE SET requests = stored.requests + excluded.requests, last_at = greatest(stored.last_at, excluded.last_at)`, refusedSet.Args(counts)...)
	return err
}

// ForgetRefused deletes the counts that are older than RefusalsKeptDays.
func ForgetRefused(ctx context.Context, db postgres.Querier, now time.Time) error {
	_, err := db.Exec(ctx, `DELETE FROM refused_requests WHERE bucket < $1`, now.AddDate(0, 0, -RefusalsKeptDays))
	return err
}

// ListRefused returns the counts that are kept, the latest first.
func ListRefused(ctx context.Context, db postgres.Querier, now time.Time) ([]Refused, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[Refused], `
		SELECT source, reason, sum(requests)::bigint AS requests, max(last_at) AS last_at,
		       coalesce(sum(requests) FILTER (WHERE bucket >= $1), 0)::bigint AS last_day
		FROM refused_requests GROUP BY 1, 2 ORDER BY max(last_at) DESC, 1, 2`, lastDayOfCounts(now))
}

// RefusedLastDay is the sum of ListRefused's LastDay.
func RefusedLastDay(ctx context.Context, db postgres.Querier, now time.Time) (requests int64, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(sum(requests), 0) FROM refused_requests WHERE bucket >= $1`, lastDayOfCounts(now)).Scan(&requests)
	return requests, err
}

func lastDayOfCounts(now time.Time) time.Time { return now.Add(-24 * time.Hour).Truncate(CountBucket) }
