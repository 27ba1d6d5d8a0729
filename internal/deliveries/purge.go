package deliveries

import (
	"context"
	"time"

	"tallyhook/internal/listing"
	"tallyhook/internal/postgres"
)

// Purge deletes up to limit deliveries received before a time, and returns how
// many. Event keys stay, and so does every delivery that still has no decision.
func Purge(ctx context.Context, db postgres.Querier, before time.Time, limit int) (int64, error) {
	var where listing.Where
	page := decidedBefore(&where, before, limit)
	return deleteDeliveries(ctx, db, `WHERE id = ANY (ARRAY(SELECT id FROM deliveries`+page+` LIMIT `+where.Arg(limit)+`))`, where.Args()...)
}

// PurgeBodies deletes the headers and bodies of up to limit deliveries received
// before a time, and returns how many. Those still to be processed keep theirs.
func PurgeBodies(ctx context.Context, db postgres.Querier, before time.Time, limit int) (int64, error) {
	// Ids follow time closely, so the newest old delivery bounds the scan.
	var where listing.Where
	newest := `SELECT max(id) FROM (SELECT id FROM deliveries` + decidedBefore(&where, before, listing.DefaultLimit) + `) old`
	query := `
		DELETE FROM delivery_requests WHERE delivery_id = ANY (ARRAY(
			SELECT delivery_id FROM delivery_requests request
			WHERE delivery_id <= (` + newest + `)
			AND (SELECT received_at FROM deliveries WHERE id = request.delivery_id) < ` + where.Arg(before) + `
			AND NOT EXISTS (SELECT FROM event_queue WHERE delivery_id = request.delivery_id)
			ORDER BY delivery_id LIMIT ` + where.Arg(limit) + `))`
	deleted, err := db.Exec(ctx, query, where.Args()...)
	return deleted.RowsAffected(), err
}

func decidedBefore(where *listing.Where, before time.Time, limit int) string {
	where.Add("decision <> ''")
	return facets.Page(where, false, listing.Range{To: before}, listing.Request{Limit: limit})
}

func deleteDeliveries(ctx context.Context, db postgres.Querier, where string, args ...any) (count int64, err error) {
	err = db.QueryRow(ctx, `
		WITH gone AS (DELETE FROM deliveries `+where+` RETURNING id, terms),
		requests AS (DELETE FROM delivery_requests WHERE delivery_id = ANY (ARRAY(SELECT id FROM gone))),
		replays AS (DELETE FROM event_queue WHERE delivery_id = ANY (ARRAY(SELECT id FROM gone))),
		terms AS (DELETE FROM delivery_terms WHERE (term, delivery_id) IN (SELECT unnest(terms), id FROM gone))
		SELECT count(*) FROM gone`, args...).Scan(&count)
	return count, err
}
