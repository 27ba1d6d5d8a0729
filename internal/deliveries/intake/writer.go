package intake

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
)

const (
	maxWaiting    = 1024
	maxGroup      = 500
	maxGroupBytes = 4 << 20
	writeTimeout  = 5 * time.Second
)

var errSourcesChanged = errors.New("the sources changed while the delivery was verified")

// arrival is a webhook, with its verdict, on its way to the database.
type arrival struct {
	incoming
	deliveries.Verdict
	headers        []byte
	sourcesVersion int64
	unknownSource  bool

	// packed replaces the headers and body in the database, if it is set.
	packed []byte

	// The writer sets these before it answers on done. latency is what it wrote, and unconfirmed
	// is set if the statement failed in a way that leaves open whether it was committed.
	id                  int64
	latency             time.Duration
	queued, unconfirmed bool
	// answer is set by the handler.
	answer deliveries.Answer
	// finished counts the handler and the writer, either of which may be the last.
	finished atomic.Int32

	position  int
	abandoned <-chan struct{}
	done      chan error
}

func (a *arrival) size() int { return len(a.headers) + len(a.Body) + a.ExtraBytes }

// store hands the arrival to a writer and waits for its commit.
func (a *arrival) store(ctx context.Context, writer chan<- *arrival) error {
	if a.Decision == "" {
		a.packed = deliveries.Pack(a.headers, a.Body)
	} else {
		a.Keys = 0
	}
	a.abandoned, a.done = ctx.Done(), make(chan error, 1)
	select {
	case writer <- a:
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-a.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *arrival) isAbandoned() bool {
	select {
	case <-a.abandoned:
		return true
	default:
		return false
	}
}

// writeArrivals commits whatever is waiting as one group, with no timer: a lone
// request goes at once, and groups grow by themselves under load.
func (s *Service) writeArrivals(ctx context.Context, writer <-chan *arrival) {
	for {
		group := wait.Batch(ctx, writer, maxGroup, maxGroupBytes, (*arrival).size)
		if group == nil {
			return
		}
		if group = slices.DeleteFunc(group, (*arrival).isAbandoned); len(group) > 0 {
			s.writeGroup(ctx, group)
		}
	}
}

func (s *Service) writeGroup(ctx context.Context, group []*arrival) {
	err := s.insert(ctx, group)
	if isRefusal(err) && len(group) > 1 {
		// One bad row must not fail its neighbours.
		for _, a := range group {
			s.writeGroup(ctx, []*arrival{a})
		}
		return
	}
	wait.LogError(ctx, s.options.Logger, "storing deliveries", err)
	for _, a := range group {
		if err != nil {
			a.id, a.queued, a.unconfirmed = 0, false, mayHaveCommitted(err)
		} else if a.queued && a.ExtraBytes == 0 {
			s.deps.Recent.Put(a.id, &deliveries.Parsed{
				Source: a.source, EventID: a.EventID, ReceivedAt: a.receivedAt, Request: deliveries.StoredRequest{Headers: a.headers, Body: a.Body},
				Event: *a.Event, SourcesVersion: a.sourcesVersion,
			})
		}
	}
	for _, a := range group {
		s.finish(a)
		switch {
		case err != nil:
			a.done <- err
			continue
		case a.id == 0:
			a.done <- errSourcesChanged
			continue
		case a.queued && a.Lane == "":
			s.deps.Queued.Events.Send()
		case a.queued:
			s.deps.Queued.Lookups.Send()
		}
		a.done <- nil
	}
}

func (s *Service) insert(ctx context.Context, group []*arrival) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	for i, a := range group {
		a.position, a.id, a.latency = i, 0, time.Since(a.started)
	}
	rows, _ := s.deps.IntakePool.Query(ctx, insertArrivals, arrivalSet.Args(group)...) // ForEachRow returns the query's error.
	var position int
	var id int64
	var queued bool
	_, err := pgx.ForEachRow(rows, []any{&position, &id, &queued}, func() error {
		group[position].id, group[position].queued = id, queued
		return nil
	})
	return err
}

// Keys are claimed in key order, so that two groups with the same events cannot deadlock.
var insertArrivals = `
	WITH arrived AS (
		SELECT nextval('delivery_ids') AS id, input.*, term_list::bigint[] AS terms FROM ` + arrivalSet.From() + `
		WHERE sources_version = (SELECT version FROM sources_version)
	), claimed AS (
		INSERT INTO events (key, source, delivery_id)
		SELECT event_id, source, id FROM arrived WHERE decision = '' ORDER BY event_id COLLATE "C", source COLLATE "C", id
		ON CONFLICT DO NOTHING RETURNING delivery_id
	), judged AS NOT MATERIALIZED (
		SELECT *, decision = '' AND id NOT IN (SELECT delivery_id FROM claimed) AS repeated FROM arrived
	), queued AS (
		INSERT INTO event_queue (delivery_id, due_at, forward, replay, lane, size)
		SELECT id, now(), true, false, lane, size FROM judged WHERE decision = '' AND NOT repeated
	), requests AS (
		INSERT INTO delivery_requests (delivery_id, remote_addr, headers, body, packed) SELECT id, remote_addr, headers, body, packed FROM arrived
	), keys AS (
		INSERT INTO delivery_keys
		SELECT id, dated_term(terms[1], id), dated_term(terms[2], id), CASE WHEN keys > 2 THEN dated_term(terms[3], id) END FROM arrived WHERE keys > 0
	), terms AS (
		INSERT INTO delivery_terms SELECT unnest(terms[keys + 1:]), id FROM arrived WHERE keys < cardinality(terms)
	), history AS (
		INSERT INTO deliveries (id, received_at, source, type, status, decision, reason, code, secret, latency_us, size,
		                        event_id, payment_id, order_id, reported_state, terms, recovered_by)
		SELECT id, received_at, source, type,
		       CASE WHEN repeated THEN 'processed' ELSE status END,
		       CASE WHEN repeated THEN 'repeat' ELSE decision END,
		       CASE WHEN repeated THEN '` + deliveries.RepeatReason + `' ELSE reason END,
		       code, secret, latency_us, size, event_id, payment_id, order_id, reported_state, terms, recovered_by
		FROM judged
	)
	SELECT position, id, decision = '' AND NOT repeated FROM judged`

var arrivalSet = postgres.Set[*arrival]{
	postgres.Col("position", "integer", func(a *arrival) int { return a.position }),
	postgres.Col("sources_version", "bigint", func(a *arrival) int64 { return a.sourcesVersion }),
	postgres.Col("received_at", "timestamptz", func(a *arrival) time.Time { return a.receivedAt }),
	postgres.Col("source", "text", func(a *arrival) string { return a.source }),
	postgres.Col("type", "text", func(a *arrival) string { return a.Type }),
	postgres.Col("status", "text", func(a *arrival) string { return string(a.Decision.Status()) }),
	postgres.Col("decision", "text", func(a *arrival) string { return string(a.Decision) }),
	postgres.Col("reason", "text", func(a *arrival) string { return a.Reason }),
	postgres.Col("code", "smallint", func(a *arrival) int { return a.Code }),
	postgres.Col("secret", "integer", func(a *arrival) int { return a.Secret }),
	postgres.Col("latency_us", "integer", func(a *arrival) int64 { return deliveries.LatencyMicroseconds(a.latency) }),
	postgres.Col("size", "integer", (*arrival).size),
	postgres.Col("event_id", "text", func(a *arrival) string { return a.EventID }),
	postgres.Col("payment_id", "text", func(a *arrival) string { return a.PaymentID }),
	postgres.Col("order_id", "text", func(a *arrival) string { return a.OrderID }),
	postgres.Col("reported_state", "text", func(a *arrival) string { return a.ReportedState }),
	postgres.Col("term_list", "text", func(a *arrival) string { return a.TermList() }),
	postgres.Col("keys", "integer", func(a *arrival) int { return a.Keys }),
	postgres.Col("recovered_by", "bigint", func(a *arrival) *int64 { return postgres.Null(a.recoveredBy) }),
	postgres.Col("lane", "text", func(a *arrival) string { return a.Lane }),
	postgres.Col("remote_addr", "text", func(a *arrival) string { return a.remoteAddr }),
	postgres.Col("headers", "bytea", func(a *arrival) []byte { return a.unlessPacked(a.headers) }),
	postgres.Col("body", "bytea", func(a *arrival) []byte { return a.unlessPacked(a.Body) }),
	postgres.Col("packed", "bytea", func(a *arrival) []byte { return a.packed }),
}

func (a *arrival) unlessPacked(part []byte) []byte {
	if a.packed != nil {
		return nil
	}
	return part
}
