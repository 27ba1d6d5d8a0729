package deliveries

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/plural"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

const (
	// MaxBatchEvents is how many events of one request are read at once. The rest are stored together, and wait for a replay.
	MaxBatchEvents = 10_000
	// maxBatchHeaderBytes lowers that number when the headers, which are stored with each event, are huge.
	maxBatchHeaderBytes = 32 << 20
	// maxClaimedEvents is how many events of a rejected batch search can find.
	maxClaimedEvents = 250
	// termBytes is roughly what one search key takes on disk.
	termBytes = 100
)

// Batch is the verdict on a verified request that holds several events.
type Batch struct {
	Events []BatchEvent
	// Size counts the events, also those past the limit.
	Size      int
	formerKey string
}

// BatchEvent is one delivery of a Batch.
type BatchEvent struct {
	Verdict
	// Body is the batch with only this event in it.
	Body []byte
	// Position is 0 for the last delivery of a batch that is past the limit, which holds the rest.
	Position int
}

func splitBatch(source *sources.Source, request provider.Request, limit int) *provider.Batch {
	batcher, can := source.Adapter.(provider.Batcher)
	if !can {
		return nil
	}
	split := batcher.Split(request, limit)
	if split == nil {
		return nil
	}
	if affordable := maxBatchHeaderBytes / (1 + len(EncodeHeaders(request.Header, source.Adapter.SignatureHeaders()))); affordable < len(split.Events) {
		return batcher.Split(request, affordable)
	}
	return split
}

func readBatch(source *sources.Source, header http.Header, split *provider.Batch) *Batch {
	batch, events := &Batch{Size: split.Size, formerKey: split.FormerKey}, split.Events
	if split.Size == len(events)+1 {
		events = append(events, split.Rest) // One event left over takes one delivery either way.
	}
	for i, event := range events {
		one := split.RequestOf(event, header)
		v := readOne(source, one)
		v.Event = nil // Thousands of them would take more memory than parsing them again saves.
		batch.Events = append(batch.Events, BatchEvent{Verdict: v, Body: one.Body, Position: i + 1})
	}
	if left := split.Size - len(events); left > 0 {
		reason := fmt.Sprintf("Only %s of one request are read at once. This delivery holds the other %s, still unprocessed.",
			plural.Grouped(int64(len(events)), "event", "events"), plural.Grouped(int64(left), "event", "events"))
		batch.Events = append(batch.Events, BatchEvent{Verdict: Verdict{Decision: Malformed, Reason: reason}, Body: split.RequestOf(split.Rest, header).Body})
	}
	return batch
}

// eachEvent yields a request once for each event that search finds it by.
func eachEvent(source *sources.Source, request provider.Request) iter.Seq[provider.Request] {
	return func(yield func(provider.Request) bool) {
		split := splitBatch(source, request, maxClaimedEvents)
		if split == nil {
			yield(request)
			return
		}
		for _, event := range split.Events {
			if !yield(split.RequestOf(event, request.Header)) {
				return
			}
		}
	}
}

// claimsOf is the verdict on a batch that is about to be rejected: one delivery, which search finds by the ids of its events.
func claimsOf(batch *Batch) (v Verdict) {
	for _, event := range batch.Events {
		v.Terms = append(v.Terms, event.Terms...)
	}
	slices.Sort(v.Terms)
	v.Terms = slices.Compact(v.Terms)
	v.ExtraBytes = termBytes * len(v.Terms)
	return v
}

// BatchRequest is what the deliveries of one batch share.
type BatchRequest struct {
	Source, RemoteAddr string
	ReceivedAt         time.Time
	Latency            time.Duration
	Code, Secret       int
	Headers            []byte
	// Body is exact.
	Body []byte
	// SourcesVersion is that of the sources by which a batch was judged as it arrived.
	SourcesVersion int64
}

// Store commits all of a batch in one statement, and returns its first delivery's id. That is 0, and
// nothing is stored, if the sources have changed.
func (b *Batch) Store(ctx context.Context, db postgres.Querier, request BatchRequest) (int64, error) {
	if b.formerKey != "" && b.formerKey != b.Events[0].EventID && b.Events[0].Decision == "" {
		// An earlier release may have processed this request's first event, under another key.
		claimed, err := ClaimedEvents(ctx, db, request.Source, []string{b.formerKey})
		if err != nil {
			return 0, err
		}
		if claimed[b.formerKey] {
			b.Events[0].EventID = b.formerKey
		}
	}
	return insertBatch(ctx, db, b.Events, request, batchPlace{size: b.Size, forward: true})
}

// batchPlace says how new deliveries belong to their batch.
type batchPlace struct {
	// id is 0 for a batch that has just arrived.
	id              int64
	size            int
	forward, replay bool
	// overturned is the verdict that the request had until a replay or a re-check, if it was refused.
	overturned Verdict
}

func insertBatch(ctx context.Context, db postgres.Querier, events []BatchEvent, request BatchRequest, place batchPlace) (first int64, err error) {
	err = db.QueryRow(ctx, insertBatchEvents, append(batchEventSet.Args(events),
		request.Source, request.RemoteAddr, request.ReceivedAt, LatencyMicroseconds(request.Latency), request.Code, request.Secret,
		request.Headers, request.Body, request.SourcesVersion,
		postgres.Null(place.id), place.size, place.forward, postgres.Null(place.overturned.Decision), postgres.Null(place.overturned.Reason), place.replay,
	)...).Scan(&first)
	if errors.Is(err, pgx.ErrNoRows) {
		return 0, nil
	}
	return first, err
}

// Keys are claimed in key order, as intake claims those of single events, so that the two cannot deadlock.
var insertBatchEvents = `
	WITH request AS (
		SELECT $13::text AS source, $14::text AS remote_addr, $15::timestamptz AS received_at, $16::integer AS latency_us,
		       $17::smallint AS code, $18::integer AS secret, $19::bytea AS headers, $20::bytea AS whole,
		       $22::bigint AS known_id, $23::integer AS batch_size, $24::boolean AS forward,
		       $25::text AS original_decision, $26::text AS original_reason, $27::boolean AS replay
		WHERE $22::bigint IS NOT NULL OR $21::bigint = (SELECT version FROM sources_version)
	), arrived AS (
		SELECT nextval('delivery_ids') AS id, input.*, term_list::bigint[] AS terms FROM ` + batchEventSet.From() + `
		WHERE EXISTS (SELECT FROM request)
	), batch AS (
		SELECT coalesce(known_id, (SELECT min(id) FROM arrived)) AS batch_id FROM request
	), exact AS (
		INSERT INTO delivery_batches SELECT batch_id, whole FROM batch, request WHERE whole IS NOT NULL ON CONFLICT DO NOTHING
	), claimed AS (
		INSERT INTO events (key, source, delivery_id)
		SELECT event_id, source, id FROM arrived, request WHERE decision = '' ORDER BY event_id COLLATE "C", id
		ON CONFLICT DO NOTHING RETURNING delivery_id
	), judged AS (
		SELECT *, decision = '' AND id NOT IN (SELECT delivery_id FROM claimed) AS repeated FROM arrived
	), queued AS (
		INSERT INTO event_queue (delivery_id, due_at, forward, replay, lane)
		SELECT id, now(), forward, replay, lane FROM judged, request WHERE decision = '' AND NOT repeated
	), requests AS (
		INSERT INTO delivery_requests (delivery_id, remote_addr, headers, body, batch_id)
		SELECT id, remote_addr, headers, body, batch_id FROM arrived, request, batch
	), terms AS (
		INSERT INTO delivery_terms SELECT unnest(terms), id FROM arrived
	), history AS (
		INSERT INTO deliveries (id, received_at, source, type, status, decision, reason, code, secret, latency_us, size, event_id, payment_id,
		                        order_id, reported_state, terms, original_decision, original_reason, batch_id, batch_position, batch_size)
		SELECT id, received_at, source, type,
		       CASE WHEN repeated THEN 'processed' ELSE status END,
		       CASE WHEN repeated THEN 'repeat' ELSE decision END,
		       CASE WHEN repeated THEN '` + RepeatReason + `' ELSE reason END,
		       code, secret, latency_us, length(headers) + length(body), event_id, payment_id,
		       order_id, reported_state, terms, original_decision, original_reason, batch_id, position, batch_size
		FROM judged, request, batch
	)
	SELECT batch_id FROM batch`

var batchEventSet = postgres.Set[BatchEvent]{
	postgres.Col("position", "integer", func(e BatchEvent) int { return e.Position }),
	postgres.Col("type", "text", func(e BatchEvent) string { return e.Type }),
	postgres.Col("status", "text", func(e BatchEvent) string { return string(e.Decision.Status()) }),
	postgres.Col("decision", "text", func(e BatchEvent) string { return string(e.Decision) }),
	postgres.Col("reason", "text", func(e BatchEvent) string { return e.Reason }),
	postgres.Col("event_id", "text", func(e BatchEvent) string { return e.EventID }),
	postgres.Col("payment_id", "text", func(e BatchEvent) string { return e.PaymentID }),
	postgres.Col("order_id", "text", func(e BatchEvent) string { return e.OrderID }),
	postgres.Col("reported_state", "text", func(e BatchEvent) string { return e.ReportedState }),
	postgres.Col("term_list", "text", func(e BatchEvent) string { return e.TermList() }),
	postgres.Col("lane", "text", func(e BatchEvent) string { return e.Lane }),
	postgres.Col("body", "bytea", func(e BatchEvent) []byte { return e.Body }),
}
