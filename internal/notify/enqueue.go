package notify

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/sources"
)

// Message is something to tell every destination that wants it. Its text must be
// valid UTF-8 without NUL.
type Message struct {
	// Type is one of rules.MessageTypes, or the provider's own type for an event.
	Type                       string
	Source, PaymentID, OrderID string
	// Data is the "data" of a payment notification. It is encoded only if a destination wants it.
	Data any
	// Original, when not nil, is the body of a verified event, forwarded byte for byte.
	Original []byte
	EventID  string
	// Header is what the event came with, or nil if it was read from the provider's API.
	Header http.Header
}

func (m Message) forwarded() bool { return m.Original != nil }

// envelope is the body of every notification that is not forwarded.
type envelope struct {
	ID        string    `json:"id"`
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      any       `json:"data"`
}

func (m Message) body(id string, now time.Time) ([]byte, error) {
	if m.forwarded() {
		return m.Original, nil
	}
	body, err := json.Marshal(envelope{ID: id, Type: m.Type, Timestamp: now.UTC().Truncate(time.Microsecond), Data: m.Data})
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", m.Type, err)
	}
	return body, nil
}

// newID is unique across installations and restored backups. It starts with the
// time so that its index grows at one end.
func newID(now time.Time) string {
	var random [10]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return fmt.Sprintf("msg_%012x%x", now.UnixMilli(), random)
}

// Enqueue writes, in the caller's transaction, a notification for each message and
// each destination that wants it. It returns how many each message made.
func (s *Service) Enqueue(ctx context.Context, tx pgx.Tx, messages []Message) ([]int, error) {
	counts := make([]int, len(messages))
	if len(messages) == 0 {
		return counts, nil
	}
	destinations, err := Destinations(ctx, tx)
	if err != nil {
		return nil, fmt.Errorf("read destinations: %w", err)
	}
	var set *sources.Set
	if slices.ContainsFunc(destinations, func(d Destination) bool { return d.Signature == ProviderSignature }) {
		if set, err = s.sources.CurrentIn(ctx, tx); err != nil {
			return nil, err
		}
	}
	var rows outboxRows
	var asleep []string
	now := s.options.Now()
	for i, message := range messages {
		for _, destination := range destinations {
			if !destination.wants(message) {
				continue
			}
			var headers []byte
			if destination.Signature == ProviderSignature {
				headers = eventHeaders(set.Find(message.Source), message.Header)
			}
			if err := rows.add(message, headers, destination, now); err != nil {
				return nil, err
			}
			counts[i]++
			if !destination.leased && !destination.Paused && !slices.Contains(asleep, destination.Name) {
				asleep = append(asleep, destination.Name)
			}
		}
	}
	if err := rows.insert(ctx, tx, now); err != nil {
		return nil, fmt.Errorf("write notifications: %w", err)
	}
	return counts, s.wake(ctx, tx, asleep...)
}

// outboxRows holds new notifications by column, to be written in one statement.
type outboxRows struct {
	ids, destinations, urls, sources, types []string
	paymentIDs, orderIDs, eventIDs          []string
	paymentTerms, orderTerms                []int64
	forwarded                               []bool
	bodies, headers                         [][]byte
}

func (r *outboxRows) add(message Message, headers []byte, destination Destination, now time.Time) error {
	id := newID(now)
	body, err := message.body(id, now)
	if err != nil {
		return err
	}
	r.ids = append(r.ids, id)
	r.destinations = append(r.destinations, destination.Name)
	r.urls = append(r.urls, destination.URL)
	r.sources = append(r.sources, message.Source)
	r.types = append(r.types, message.Type)
	r.paymentIDs = append(r.paymentIDs, message.PaymentID)
	r.orderIDs = append(r.orderIDs, message.OrderID)
	r.eventIDs = append(r.eventIDs, message.EventID)
	r.paymentTerms = append(r.paymentTerms, listing.Term(message.PaymentID))
	r.orderTerms = append(r.orderTerms, listing.Term(message.OrderID))
	r.forwarded = append(r.forwarded, message.forwarded())
	r.bodies = append(r.bodies, body)
	r.headers = append(r.headers, headers)
	return nil
}

func (r *outboxRows) insert(ctx context.Context, tx pgx.Tx, now time.Time) error {
	if len(r.ids) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `
		INSERT INTO notifications (id, destination, url, source, type, payment_id, order_id, event_id,
			payment_term, order_term, forwarded, body, headers, created_at)
		SELECT id, destination, url, source, type, payment_id, order_id, event_id,
			CASE WHEN payment_id <> '' THEN payment_term END, CASE WHEN order_id <> '' THEN order_term END, forwarded, body, headers, $14
		FROM unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::text[], $6::text[], $7::text[], $8::text[],
			$9::bigint[], $10::bigint[], $11::boolean[], $12::bytea[], $13::bytea[])
			AS new (id, destination, url, source, type, payment_id, order_id, event_id, payment_term, order_term, forwarded, body, headers)`,
		r.ids, r.destinations, r.urls, r.sources, r.types, r.paymentIDs, r.orderIDs, r.eventIDs,
		r.paymentTerms, r.orderTerms, r.forwarded, r.bodies, r.headers, now)
	return err
}
