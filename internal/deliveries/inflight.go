package deliveries

import (
	"context"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/listing"
	"tallyhook/internal/postgres"
)

// InFlight returns those of a source's payments that have an event waiting for its first try at processing.
func InFlight(ctx context.Context, db postgres.Querier, source string, paymentIDs []string) (map[string]bool, error) {
	terms := make([]int64, len(paymentIDs))
	for i, id := range paymentIDs {
		terms[i] = listing.Term(id)
	}
	found, err := postgres.Collect(ctx, db, pgx.RowTo[string], `
		SELECT payment_id FROM unnest($2::bigint[]) wanted (term),
		     LATERAL (SELECT delivery_id AS id FROM delivery_terms WHERE term = wanted.term OFFSET 0) named,
		     LATERAL (SELECT delivery_id FROM event_queue WHERE delivery_id = named.id AND attempts = 0 AND due_at < 'infinity' OFFSET 0) queued,
		     LATERAL (SELECT source, payment_id FROM deliveries WHERE id = queued.delivery_id OFFSET 0) delivery
		WHERE source = $1`, source, terms)
	inFlight := make(map[string]bool, len(found))
	for _, id := range found {
		inFlight[id] = true
	}
	return inFlight, err
}
