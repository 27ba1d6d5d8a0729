package deliveries

import (
	"context"
	"time"

	"tallyhook/internal/postgres"
)

// finishedFacets are those that retention may touch. A pending or failed delivery may be all that is known of a payment.
const finishedFacets = `(SELECT * FROM facets WHERE status IN ('processed', 'rejected') OFFSET 0) facets`

// Purge deletes up to limit deliveries received before a time, and returns how many.
// Event keys stay, and so does every delivery that is pending, failed or queued for a replay.
func Purge(ctx context.Context, db postgres.Querier, before time.Time, limit int) (int64, error) {
	// The status is checked again on the row itself, in case a re-check has just overturned a rejection.
	return deleteDeliveries(ctx, db, `
		WHERE status NOT IN ('pending', 'failed') AND id = ANY (ARRAY(`+facets.With()+`
			SELECT id FROM `+finishedFacets+`, LATERAL (
				SELECT id FROM deliveries WHERE `+facets.Same()+` AND received_at < $1
				AND NOT EXISTS (SELECT FROM event_queue WHERE delivery_id = deliveries.id OFFSET 0)
				ORDER BY received_at LIMIT $2) old
			LIMIT $2))`, postgres.FreshPlan, before, limit)
}

// PurgeBodies deletes the headers and bodies of up to limit deliveries received
// before a time, and returns how many. It spares what Purge spares.
func PurgeBodies(ctx context.Context, db postgres.Querier, before time.Time, limit int) (int64, error) {
	// Ids follow time closely, so the newest old delivery bounds the scan. One that it misses goes with a later purge.
	deleted, err := db.Exec(ctx, `
		DELETE FROM delivery_requests WHERE delivery_id = ANY (ARRAY(
			SELECT delivery_id FROM delivery_requests request
			WHERE delivery_id <= (`+facets.With()+`
				SELECT max(id) FROM `+finishedFacets+`, LATERAL (
					SELECT id FROM deliveries WHERE `+facets.Same()+` AND received_at < $1 ORDER BY received_at DESC, id DESC LIMIT 50) old)
			AND (SELECT received_at < $1 AND status IN ('processed', 'rejected') FROM deliveries WHERE id = request.delivery_id)
			AND NOT EXISTS (SELECT FROM event_queue WHERE delivery_id = request.delivery_id OFFSET 0)
			ORDER BY delivery_id LIMIT $2))`, postgres.FreshPlan, before, limit)
	return deleted.RowsAffected(), err
}

// deleteDeliveries goes on counting what it deletes, as unstored.
func deleteDeliveries(ctx context.Context, db postgres.Querier, where string, args ...any) (count int64, err error) {
	err = db.QueryRow(ctx, `
		WITH gone AS (DELETE FROM deliveries `+where+` RETURNING id, terms, received_at, source, decision),
		counts AS (
			INSERT INTO delivery_count_changes (bucket, source, decision, stored, unstored)
			SELECT date_bin('15 minutes', received_at, 'epoch'), source, decision, -count(*), count(*) FROM gone GROUP BY 1, 2, 3),
		requests AS (DELETE FROM delivery_requests WHERE delivery_id = ANY (ARRAY(SELECT id FROM gone))),
		replays AS (DELETE FROM event_queue WHERE delivery_id = ANY (ARRAY(SELECT id FROM gone))),
		keys AS (`+deleteKeys("gone")+`),
		terms AS (DELETE FROM delivery_terms WHERE (term, delivery_id) IN (SELECT unnest(terms), id FROM gone))
		SELECT count(*) FROM gone`, args...).Scan(&count)
	return count, err
}

// EvictRejected deletes those of the oldest limit rejected deliveries that were received before a time.
func EvictRejected(ctx context.Context, db postgres.Querier, before time.Time, limit int) error {
	_, err := deleteDeliveries(ctx, db, `
		WHERE id = ANY (ARRAY(SELECT id FROM deliveries WHERE status = 'rejected' ORDER BY id LIMIT $1))
		AND status = 'rejected' AND received_at < $2`, limit, before)
	return err
}
