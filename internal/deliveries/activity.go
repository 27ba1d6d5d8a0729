package deliveries

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// CountBucket is the span of time by which deliveries are counted. Every time zone's days start on one.
const CountBucket = 15 * time.Minute

// Tally is how many deliveries got one decision in one CountBucket.
type Tally struct {
	Start    time.Time
	Decision Decision
	Stored   int64
	// Unstored are only counted: they were rejected past the limits, or have been deleted since.
	Unstored int64
}

// Tallies returns the counts of one source, or of all if it is empty, oldest first. They outlive retention.
func Tallies(ctx context.Context, db postgres.Querier, source string, span listing.Range) ([]Tally, error) {
	var where listing.Where
	where.Equal("source", source)
	where.Within("bucket", span)
	return postgres.Collect(ctx, db, pgx.RowToStructByName[Tally], `
		SELECT bucket AS start, decision, sum(stored)::bigint AS stored, sum(unstored)::bigint AS unstored FROM delivery_counts`+where.SQL()+`
		GROUP BY 1, 2 HAVING sum(stored + unstored) > 0 ORDER BY 1, 2`, where.Args()...)
}

// latencySample is how many of the newest deliveries the percentiles cover.
const latencySample = 2000

// Latency holds percentiles over the newest Sample deliveries.
type Latency struct {
	Sample   int
	P50, P99 time.Duration
}

// RecentLatency measures the newest deliveries.
func RecentLatency(ctx context.Context, db postgres.Querier) (Latency, error) {
	return postgres.Row[Latency](ctx, db, `
		SELECT count(*) AS sample,
		       coalesce(percentile_disc(0.5) WITHIN GROUP (ORDER BY took), '0') AS p50,
		       coalesce(percentile_disc(0.99) WITHIN GROUP (ORDER BY took), '0') AS p99
		FROM (SELECT latency_us * interval '1 microsecond' AS took FROM deliveries ORDER BY id DESC LIMIT $1) newest`, latencySample)
}

// MaxCountedBacklog bounds the counts in a Backlog.
const MaxCountedBacklog = 10_000

// Backlog is the events that have no decision yet.
type Backlog struct {
	Pending, Failed int64
	// Oldest is when the oldest of them arrived; nil if there are none.
	Oldest *time.Time
}

// FindBacklog counts up to MaxCountedBacklog in each facet.
func FindBacklog(ctx context.Context, db postgres.Querier) (Backlog, error) {
	return postgres.Row[Backlog](ctx, db, facets.With()+`
		SELECT least(count(*) FILTER (WHERE status = 'pending'), $1) AS pending,
		       least(count(*) FILTER (WHERE status = 'failed'), $1) AS failed, min(received_at) AS oldest
		FROM (SELECT * FROM facets WHERE decision = '' OFFSET 0) facets,
		     LATERAL (SELECT received_at FROM deliveries WHERE `+facets.Same()+` ORDER BY received_at LIMIT $1) waiting`, MaxCountedBacklog)
}

// LastFailed returns when the newest event that is failing arrived; zero if none is.
func LastFailed(ctx context.Context, db postgres.Querier) (time.Time, error) {
	var at pgtype.Timestamptz
	err := db.QueryRow(ctx, facets.With()+`
		SELECT max(received_at) FROM (SELECT * FROM facets WHERE status = 'failed' AND decision = '' OFFSET 0) facets,
		     LATERAL (SELECT received_at FROM deliveries WHERE `+facets.Same()+` ORDER BY received_at DESC LIMIT 1) newest`).Scan(&at)
	return at.Time, err
}

// LastVerified returns when each source's newest verified webhook arrived. A recovered event, whose code is 0, shows only that none did.
func LastVerified(ctx context.Context, db postgres.Querier) (map[string]time.Time, error) {
	rows, _ := db.Query(ctx, facets.With()+`
		SELECT source, max(received_at) FROM (SELECT * FROM facets WHERE status <> 'rejected' AND code <> 0 OFFSET 0) facets,
		     LATERAL (SELECT received_at FROM deliveries WHERE `+facets.Same()+` ORDER BY received_at DESC LIMIT 1) newest
		GROUP BY source`) // ForEachRow returns the query's error.
	last := map[string]time.Time{}
	var source string
	var at time.Time
	_, err := pgx.ForEachRow(rows, []any{&source, &at}, func() error {
		last[source] = at
		return nil
	})
	return last, err
}

// RejectedLabel is a source and type that rejected deliveries claim.
type RejectedLabel struct {
	Source, Type string
}

// RejectedLabels returns the labels in use.
func RejectedLabels(ctx context.Context, db postgres.Querier) ([]RejectedLabel, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[RejectedLabel],
		facets.With()+`SELECT DISTINCT source, type FROM facets WHERE status = 'rejected'`)
}
