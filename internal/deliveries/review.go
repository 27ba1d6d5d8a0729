package deliveries

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sources"
)

// review gives a stored delivery the verdict that it has under its source's present settings, for a replay or a re-check.
type review struct {
	Delivery
	tx      pgx.Tx
	set     *sources.Set
	source  *sources.Source
	request Request
	// first is the delivery that holds the key which this one has had until now, or 0.
	first int64
	// unforwarded is set while the delivery is queued and has yet to go to the destinations.
	unforwarded bool
}

// startReview locks a delivery against other reviews, erasure and processing, and reads it again.
func startReview(ctx context.Context, tx pgx.Tx, set *sources.Set, d Delivery) (r *review, err error) {
	r = &review{tx: tx, set: set}
	if r.source, err = set.Get(d.Source); err != nil {
		return nil, err
	}
	if r.request, err = getOwnRequest(ctx, tx, d.ID, "FOR UPDATE"); err != nil {
		return nil, err
	}
	// The queue's row is locked before the delivery's, as processing does.
	err = tx.QueryRow(ctx, `SELECT forward FROM event_queue WHERE delivery_id = $1 FOR UPDATE`, d.ID).Scan(&r.unforwarded)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, err
	}
	if r.Delivery, err = Get(ctx, tx, d.ID); err != nil {
		return nil, err
	}
	r.first, err = FirstOfEvent(ctx, tx, r.Delivery)
	return r, err
}

// conclude stores the verdict, and returns the delivery that is processed for it.
func (r *review) conclude(ctx context.Context, v Verdict) (id int64, err error) {
	if v.Batch != nil {
		if v, err = r.split(ctx, v); err != nil {
			return 0, err
		}
	}
	if err := r.relabel(ctx, v); err != nil {
		return 0, err
	}
	if v.Decision == Malformed {
		if _, err := r.tx.Exec(ctx, `DELETE FROM event_queue WHERE delivery_id = $1`, r.ID); err != nil {
			return 0, err
		}
		return r.ID, r.overturn(ctx, v)
	}
	claimed, err := r.claim(ctx, v.EventID)
	switch {
	case err != nil:
		return 0, err
	case r.first == r.ID:
		return r.ID, r.enqueue(ctx, v, false)
	case claimed:
		return r.ID, r.admit(ctx, v)
	case r.first == 0:
		v.Decision, v.Reason = Repeat, RepeatReason
		return r.ID, r.overturn(ctx, v)
	}
	// One key is one event, and its first delivery speaks for it while that can be read.
	r.EventID = v.EventID
	id, err = replayFirst(ctx, r.tx, r.set, r.Delivery, nil)
	if id == 0 && (err == nil || fault.KindOf(err) != fault.Internal) {
		return r.ID, r.enqueue(ctx, v, false)
	}
	return id, err
}

// claim reports whether the key is this delivery's, now or already. It takes the key over from a delivery that had
// it only under earlier settings. No key is ever given up, since entries cite them.
func (r *review) claim(ctx context.Context, key string) (bool, error) {
	holder := r.first
	if key != r.EventID || holder == 0 {
		var batch pgx.Batch
		r.queueClaim(&batch, key)
		batch.Queue(`SELECT delivery_id FROM events WHERE key = $1 AND source = $2`, key, r.Source).QueryRow(func(row pgx.Row) error { return row.Scan(&holder) })
		if err := r.tx.SendBatch(ctx, &batch).Close(); err != nil {
			return false, err
		}
	}
	if holder == r.ID {
		return true, nil
	}
	if held, err := r.presentKey(ctx, holder); err != nil || held == "" || held == key {
		return false, err
	}
	taken, err := r.tx.Exec(ctx, `UPDATE events SET delivery_id = $1 WHERE key = $2 AND source = $3 AND delivery_id = $4`, r.ID, key, r.Source, holder)
	return taken.RowsAffected() == 1, err
}

func (r *review) queueClaim(batch *pgx.Batch, key string) {
	batch.Queue(`INSERT INTO events (delivery_id, key, source) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, r.ID, key, r.Source)
}

// presentKey is the key that another delivery has under the present settings. It is empty if that cannot be read.
func (r *review) presentKey(ctx context.Context, id int64) (string, error) {
	request, err := getOwnRequest(ctx, r.tx, id, "")
	if fault.KindOf(err) == fault.NotFound {
		return "", nil
	}
	v := read(r.source, request.stored.Unzipped(), 1)
	if v.Batch != nil {
		v = v.Batch.Events[0].Verdict
	}
	return v.EventID, err
}

// admit queues a delivery that has claimed a key for the first time.
func (r *review) admit(ctx context.Context, v Verdict) error {
	// A true repeat, which only comes to the new key before its first delivery does, has been forwarded.
	firstKey, err := r.presentKey(ctx, r.first)
	if err != nil {
		return err
	}
	if err := r.enqueue(ctx, v, firstKey != v.EventID); err != nil {
		return err
	}
	return r.overturn(ctx, v)
}

// enqueue queues the event. That of a delivery which was rejected until now is processed for the first time, so it is no replay.
func (r *review) enqueue(ctx context.Context, v Verdict, forward bool) error {
	_, err := r.tx.Exec(ctx, `
		INSERT INTO event_queue (delivery_id, due_at, forward, replay, lane) VALUES ($1, now(), $2, $4, $3)
		ON CONFLICT (delivery_id) DO UPDATE SET due_at = now(), attempts = 0, replay = $4, lane = $3`, r.ID, forward, v.Lane, r.Status != Rejected)
	return err
}

// overturn replaces the delivery's verdict, and keeps the original for its page.
func (r *review) overturn(ctx context.Context, v Verdict) error {
	_, err := r.tx.Exec(ctx, `
		UPDATE deliveries SET status = $2, decision = $3, reason = $4, secret = $5, size = greatest(size, $6),
			original_decision = coalesce(original_decision, decision), original_reason = coalesce(original_reason, reason)
		WHERE id = $1`, r.ID, v.Decision.Status(), v.Decision, v.Reason, v.Secret, v.ExtraBytes)
	return err
}

// relabel stores what the body says now, if that is news. It may turn out to be about an erased customer's payment.
func (r *review) relabel(ctx context.Context, v Verdict) error {
	_, err := r.tx.Exec(ctx, `
		WITH relabelled AS (
			UPDATE deliveries SET (type, event_id, payment_id, order_id, reported_state) = ($2, $3, $4, $5, $6),
				terms = ARRAY(SELECT DISTINCT unnest(terms || $7::bigint[]))
			WHERE id = $1 AND ((type, event_id, payment_id, order_id, reported_state) <> ($2, $3, $4, $5, $6) OR NOT terms @> $7)
			RETURNING id, terms, source, payment_id
		), keys AS (
			`+deleteKeys("relabelled")+`
		), erased AS (
			INSERT INTO deliveries_to_erase (delivery_id) SELECT id FROM relabelled JOIN erased_payments USING (payment_id, source) ON CONFLICT DO NOTHING)
		INSERT INTO delivery_terms SELECT unnest(terms), id FROM relabelled ON CONFLICT DO NOTHING`,
		r.ID, v.Type, v.EventID, v.PaymentID, v.OrderID, v.ReportedState, v.Terms)
	return err
}

// split leaves a delivery that holds a whole batch with its first event, whose verdict it returns, and stores the others as new deliveries.
func (r *review) split(ctx context.Context, v Verdict) (Verdict, error) {
	events, stored := v.Batch.Events, r.request.stored
	request := BatchRequest{
		Source: r.Source, RemoteAddr: r.request.RemoteAddr, ReceivedAt: r.ReceivedAt, Latency: r.Latency,
		Code: r.Code, Secret: v.Secret, Headers: stored.Headers, Body: stored.Body,
	}
	// If the batch was once taken for one event, the destinations have had all of it.
	place := batchPlace{id: r.ID, size: v.Batch.Size, forward: r.first != r.ID || r.unforwarded, replay: r.Status != Rejected}
	if r.IsRestOfBatch() {
		place.id, place.size, request.Body = r.BatchID, r.BatchSize, nil
		for i := range events {
			if events[i].Position != 0 {
				events[i].Position += r.BatchSize - v.Batch.Size
			}
		}
	} else if r.first == 0 {
		place.overturned = Verdict{Decision: r.Decision, Reason: r.Reason}
	}
	var batch pgx.Batch
	batch.Queue(`UPDATE delivery_requests SET headers = $4, body = $2, packed = NULL, batch_id = $3 WHERE delivery_id = $1`, r.ID, events[0].Body, place.id, stored.Headers)
	batch.Queue(deleteKeys("deliveries WHERE id = $1"), r.ID)
	batch.Queue(`DELETE FROM delivery_terms WHERE delivery_id = $1 AND term = ANY (ARRAY(SELECT unnest(terms) FROM deliveries WHERE id = $1))`, r.ID)
	batch.Queue(`UPDATE deliveries SET terms = '{}', size = $2, batch_id = $3, batch_position = $4, batch_size = $5 WHERE id = $1`,
		r.ID, len(stored.Headers)+len(events[0].Body), place.id, events[0].Position, place.size)
	// The first event claims its key before a copy of it further on can.
	if events[0].Decision == "" {
		r.queueClaim(&batch, events[0].EventID)
	}
	if err := r.tx.SendBatch(ctx, &batch).Close(); err != nil {
		return v, err
	}
	_, err := insertBatch(ctx, r.tx, events[1:], request, place)
	first := events[0].Verdict
	first.Secret = v.Secret
	return first, err
}
