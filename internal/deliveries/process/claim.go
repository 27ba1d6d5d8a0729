package process

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/postgres"
)

// dueIn selects up to $2 due events of lane $1, fewer when their bodies are large, that nobody else has taken.
var dueIn = fmt.Sprintf(`
	ctid = ANY (ARRAY(
		SELECT place FROM (
			SELECT place, sum(size) OVER (ROWS UNBOUNDED PRECEDING) - size AS bytes_before
			FROM (
				SELECT ctid AS place, coalesce(size, (SELECT size FROM deliveries WHERE id = delivery_id), 0) AS size FROM event_queue
				WHERE lane = $1 AND due_at <= now() ORDER BY due_at, delivery_id LIMIT $2 FOR UPDATE SKIP LOCKED) due) sized
		WHERE bytes_before < %d))`, maxBatchBytes)

// among selects those of the events $1 that nobody else has taken.
const among = `ctid = ANY (ARRAY(SELECT ctid FROM event_queue WHERE delivery_id = ANY ($1) FOR UPDATE SKIP LOCKED))`

// claimJobs returns the queue rows that a statement changes, with their deliveries, in order of arrival.
// It reads from the database only the deliveries that inMemory does not have.
func claimJobs(ctx context.Context, tx pgx.Tx, inMemory func(id int64) *deliveries.Parsed, statement string, args ...any) ([]*job, error) {
	jobs, err := postgres.Collect(ctx, tx, func(row pgx.CollectableRow) (*job, error) {
		j := new(job)
		return j, row.Scan(&j.id, &j.attempts, &j.forward, &j.replay, &j.lane)
	}, `WITH claimed AS (`+statement+` RETURNING delivery_id, attempts, forward, replay, lane) SELECT * FROM claimed ORDER BY delivery_id`, args...)
	if err != nil {
		return nil, err
	}
	unread := map[int64]*job{}
	for _, j := range jobs {
		// An attempt or a replay may have changed the delivery.
		if parsed := inMemory(j.id); parsed != nil && j.attempts == 0 && !j.replay {
			j.parsed, j.source, j.eventID, j.receivedAt, j.stored = parsed, parsed.Source, parsed.EventID, parsed.ReceivedAt, parsed.Request
			j.status = deliveries.Pending
		} else {
			unread[j.id] = j
		}
	}
	if len(unread) == 0 {
		return jobs, nil
	}
	if err := readDeliveries(ctx, tx, unread); err != nil {
		return nil, err
	}
	// Retention can delete a delivery just as it is replayed.
	return slices.DeleteFunc(jobs, func(j *job) bool { return j.status == "" }), nil
}

func readDeliveries(ctx context.Context, tx pgx.Tx, jobs map[int64]*job) error {
	rows, _ := tx.Query(ctx, `
		SELECT wanted.id, delivery.*, `+deliveries.RequestColumns+` FROM unnest($1::bigint[]) wanted (id)
		CROSS JOIN LATERAL (SELECT source, event_id, status, decision, reason, received_at FROM deliveries WHERE id = wanted.id OFFSET 0) delivery
		LEFT JOIN LATERAL (SELECT * FROM delivery_requests WHERE delivery_id = wanted.id OFFSET 0) request ON true`,
		slices.Sorted(maps.Keys(jobs))) // ForEachRow returns the query's error.
	var row job
	stored := &row.stored
	_, err := pgx.ForEachRow(rows, []any{
		&row.id, &row.source, &row.eventID, &row.status, &row.decision, &row.reason, &row.receivedAt,
		&stored.Headers, &stored.Body, &stored.Packed, &stored.InBatch,
	}, func() error {
		j := jobs[row.id]
		j.source, j.eventID, j.status, j.decision, j.reason, j.receivedAt = row.source, row.eventID, row.status, row.decision, row.reason, row.receivedAt
		j.stored = row.stored
		return nil
	})
	return err
}
