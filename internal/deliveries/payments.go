package deliveries

import (
	"context"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// InFlight returns those of a source's payments that have an event waiting for its first try at processing.
func InFlight(ctx context.Context, db postgres.Querier, source string, paymentIDs []string) (map[string]bool, error) {
	found, err := postgres.Collect(ctx, db, pgx.RowTo[string], `
		SELECT payment_id FROM unnest($2::bigint[]) wanted (term),
		     LATERAL (`+withPaymentTerm("wanted.term", "(SELECT min(delivery_id) FROM event_queue)")+`) named (id),
		     LATERAL (SELECT delivery_id FROM event_queue WHERE delivery_id = named.id AND attempts = 0 AND due_at < 'infinity' OFFSET 0) queued,
		     LATERAL (SELECT source, payment_id FROM deliveries WHERE id = queued.delivery_id OFFSET 0) delivery
		WHERE source = $1`, source, termsOf(paymentIDs))
	inFlight := make(map[string]bool, len(found))
	for _, id := range found {
		inFlight[id] = true
	}
	return inFlight, err
}

// Causes says, for each of a source's payments, why no webhook brought it up to date.
func Causes(ctx context.Context, db postgres.Querier, source string, paymentIDs []string) (map[string]rules.Cause, error) {
	causes := make(map[string]rules.Cause, len(paymentIDs))
	for _, id := range paymentIDs {
		causes[id] = rules.NeverArrived
	}
	rows, _ := db.Query(ctx, `
		SELECT wanted.id, bool_and(status = 'rejected')
		FROM unnest($2::bigint[], $3::text[]) wanted (term, id),
		     LATERAL (`+withPaymentTerm("wanted.term", "0")+`) named,
		     LATERAL (SELECT source, payment_id, event_id, status FROM deliveries WHERE id = delivery_id OFFSET 0) delivery
		WHERE source = $1 AND status <> 'processed'
		AND (payment_id = wanted.id OR status = 'rejected' AND event_id = '' AND payment_id = '') -- A rejected batch has only search keys.
		GROUP BY wanted.id`, source, termsOf(paymentIDs), paymentIDs) // ForEachRow returns the query's error.
	var id string
	var onlyRejected bool
	_, err := pgx.ForEachRow(rows, []any{&id, &onlyRejected}, func() error {
		if causes[id] = rules.FailedHere; onlyRejected {
			causes[id] = rules.WasRejected
		}
		return nil
	})
	return causes, err
}

func termsOf(paymentIDs []string) []int64 {
	terms := make([]int64, len(paymentIDs))
	for i, id := range paymentIDs {
		terms[i] = listing.Term(id)
	}
	return terms
}
