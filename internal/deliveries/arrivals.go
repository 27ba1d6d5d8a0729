package deliveries

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/postgres"
)

// TestSender stands for the remote address of a test that was sent from the dashboard.
const TestSender = "the dashboard"

// Arrivals hold when a source's newest webhook of each sort arrived, or zero if none is on record.
type Arrivals struct {
	// Verified webhooks are either Readable or Malformed.
	Verified, Readable, Malformed, Rejected time.Time
}

// LastArrivals returns the Arrivals of each source. It leaves out tests and recovered events, which do not show that
// the provider can reach this server or signs with the right secret.
func LastArrivals(ctx context.Context, db postgres.Querier) (map[string]Arrivals, error) {
	rows, _ := db.Query(ctx, facets.With()+`
		SELECT source, decision, max(received_at) FROM (SELECT * FROM facets WHERE code <> 0 OFFSET 0) facets, LATERAL (
			SELECT received_at FROM deliveries WHERE `+facets.Same()+`
			AND NOT EXISTS (SELECT FROM delivery_requests WHERE delivery_id = deliveries.id AND remote_addr = $1 OFFSET 0)
			ORDER BY received_at DESC LIMIT 1) newest
		GROUP BY 1, 2 ORDER BY 3`, TestSender) // ForEachRow returns the query's error.
	bySource := map[string]Arrivals{}
	var source string
	var decision Decision
	var at time.Time
	_, err := pgx.ForEachRow(rows, []any{&source, &decision, &at}, func() error {
		latest := bySource[source]
		switch {
		case decision.Status() == Rejected:
			latest.Rejected = at
		case decision == Malformed:
			latest.Verified, latest.Malformed = at, at
		default:
			latest.Verified, latest.Readable = at, at
		}
		bySource[source] = latest
		return nil
	})
	return bySource, err
}
