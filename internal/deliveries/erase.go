package deliveries

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// Mention is a delivery that names a customer.
type Mention struct {
	DeliveryID int64
	Source     string
	// Report is empty unless the delivery was verified: anyone can send one that claims a payment for an address.
	Report payment.Report
}

// Mentions returns up to limit deliveries that name a customer: by an e-mail address, or by the id that the provider has for them.
func Mentions(ctx context.Context, db postgres.Querier, set *sources.Set, customer string, limit int) (found []Mention, err error) {
	term := listing.Term(customer)
	err = readStored(ctx, db, set, func(d stored) {
		// A term does not say of what it is, and a customer's number may be another's order number.
		if !payment.IsEmail(customer) && listing.Term(d.event.Report.Customer) != term {
			return
		}
		mention := Mention{DeliveryID: d.ID, Source: d.Source}
		// Of several events in one body, only the customer's own may lead to a payment.
		if terms, _ := searchTerms(d.event); d.trusted && (!d.amongOthers || slices.Contains(terms, term)) {
			mention.Report = d.event.Report
		} else if len(found) > 0 && found[len(found)-1].DeliveryID == d.ID {
			return
		}
		found = append(found, mention)
	}, `SELECT delivery_id FROM delivery_terms WHERE term = $1 LIMIT $2`, postgres.FreshPlan, term, limit)
	return found, err
}

// Alias is an id at a source that stands for one payment, such as its invoice's, in events that do not name the payment.
type Alias struct{ Source, ID string }

var aliasSet = postgres.Set[Alias]{
	postgres.Col("source", "text", func(a Alias) string { return a.Source }),
	postgres.Col("id", "text", func(a Alias) string { return a.ID }),
	postgres.Col("term", "bigint", func(a Alias) int64 { return listing.Term(a.ID) }),
}

// OfPayments returns the ids of the deliveries that name one of the payments, or no payment and one of the aliases.
func OfPayments(ctx context.Context, db postgres.Querier, keys []rules.Key, aliases []Alias) ([]int64, error) {
	aliases = slices.Clone(aliases)
	for _, key := range keys {
		aliases = append(aliases, Alias{key.Source, key.PaymentID})
	}
	return postgres.Collect(ctx, db, pgx.RowTo[int64], `
		SELECT delivery_id FROM `+aliasSet.From()+`, LATERAL (`+withPaymentTerm("input.term", "0")+`) named
		WHERE EXISTS (SELECT FROM deliveries WHERE id = delivery_id AND source = input.source AND payment_id IN ('', input.id) OFFSET 0)`,
		aliasSet.Args(aliases)...)
}

// CountBodies returns how many of the deliveries still have a body.
func CountBodies(ctx context.Context, db postgres.Querier, ids []int64) (count int, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FROM delivery_requests WHERE delivery_id = ANY ($1)`, postgres.FreshPlan, ids).Scan(&count)
	return count, err
}

// Events returns the events whose forwarded copies Erase would erase.
func Events(ctx context.Context, db postgres.Querier, ids []int64) (events []notify.Event, err error) {
	found, err := readErasable(ctx, db, ids)
	for _, d := range found {
		if d.hasEvent() {
			events = append(events, d.event())
		}
	}
	return events, err
}

// Erase deletes the deliveries' bodies, their forwarded copies, and the search keys of who paid. It returns how many must wait
// for EraseDue. A later repeat of one, and a later delivery that names one of the aliases, is erased too.
func Erase(ctx context.Context, tx pgx.Tx, ids []int64, aliases []Alias) (waiting int, err error) {
	if _, err := tx.Exec(ctx, `INSERT INTO deliveries_to_erase (delivery_id) SELECT unnest($1::bigint[]) ON CONFLICT DO NOTHING`, ids); err != nil {
		return 0, err
	}
	return erase(ctx, tx, ids, aliases)
}

// EraseDue erases up to limit deliveries that had to wait, or that came after their customer was erased. It returns how many it tried.
func EraseDue(ctx context.Context, tx pgx.Tx, limit int) (int, error) {
	ids, err := postgres.Collect(ctx, tx, pgx.RowTo[int64], `
		SELECT delivery_id FROM deliveries_to_erase WHERE due_at <= now() LIMIT $1 FOR UPDATE SKIP LOCKED`, limit)
	if err == nil && len(ids) > 0 {
		_, err = erase(ctx, tx, ids, nil)
	}
	return len(ids), err
}

// erasable is a delivery that is to be erased.
type erasable struct {
	ID                                  int64
	Source, EventID, PaymentID, OrderID string
	Status                              Status
	Queued, InBatch                     bool
}

func readErasable(ctx context.Context, db postgres.Querier, ids []int64) ([]erasable, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[erasable], `
		SELECT id, source, event_id, payment_id, order_id, status, batch_id IS NOT NULL AS in_batch,
		       EXISTS (SELECT FROM event_queue WHERE delivery_id = id OFFSET 0) AS queued
		FROM deliveries WHERE id = ANY ($1)`, postgres.FreshPlan, ids)
}

// hasEvent is false for a rejected delivery, which is never forwarded.
func (d erasable) hasEvent() bool { return d.Status != Rejected && d.EventID != "" }

func (d erasable) event() notify.Event {
	return notify.Event{Source: d.Source, ID: d.EventID, PaymentID: d.PaymentID}
}

// erase spares an event that is still to be processed, and a copy that is still to be sent, since money may hang on either.
func erase(ctx context.Context, tx pgx.Tx, ids []int64, aliases []Alias) (waiting int, err error) {
	// The queue is read before the copies, so that an event which is forwarded in between is seen in one of them.
	found, err := readErasable(ctx, tx, ids)
	if err != nil {
		return 0, err
	}
	var events []notify.Event
	for _, d := range found {
		if !d.hasEvent() {
			continue
		}
		// A rejected batch names no payment either, and is known by the ids of its events.
		if events = append(events, d.event()); d.PaymentID == "" || d.InBatch {
			aliases = append(slices.Clip(aliases), Alias{d.Source, d.EventID})
		}
	}
	unsent, err := notify.EraseCopies(ctx, tx, events)
	if err != nil {
		return 0, err
	}
	var ready, later, kept, keptBy []int64
	for _, d := range found {
		if d.Queued || unsent[d.event()] {
			later = append(later, d.ID)
		}
		if !d.Queued {
			terms := listing.Terms(d.EventID, d.PaymentID, d.OrderID)
			ready, kept, keptBy = append(ready, d.ID), append(kept, terms...), append(keptBy, slices.Repeat([]int64{d.ID}, len(terms))...)
		}
	}
	var batch pgx.Batch
	batch.Queue(`INSERT INTO erased_terms (term, source) SELECT term, source FROM `+aliasSet.From()+` ON CONFLICT DO NOTHING`, aliasSet.Args(aliases)...)
	batch.Queue(`DELETE FROM delivery_requests WHERE delivery_id = ANY ($1)`, ready)
	batch.Queue(`
		WITH kept AS (SELECT * FROM unnest($2::bigint[], $3::bigint[]) kept (term, id)), dropped AS (
			DELETE FROM delivery_terms WHERE (term, delivery_id) IN (SELECT unnest(terms), id FROM deliveries WHERE id = ANY ($1) EXCEPT TABLE kept))
		UPDATE deliveries SET terms = coalesce(labels.terms, '{}')
		FROM unnest($1::bigint[]) ready (id) LEFT JOIN (SELECT id, array_agg(term) AS terms FROM kept GROUP BY id) labels USING (id)
		WHERE deliveries.id = ready.id AND deliveries.id = ANY ($1) AND NOT deliveries.terms <@ coalesce(labels.terms, '{}')`, ready, kept, keptBy)
	batch.Queue(`DELETE FROM deliveries_to_erase WHERE delivery_id = ANY ($1) AND delivery_id <> ALL (coalesce($2::bigint[], '{}'))`, ids, later)
	batch.Queue(`UPDATE deliveries_to_erase SET due_at = now() + least(now() - queued_at, '1 minute') WHERE delivery_id = ANY ($1)`, later)
	if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
		return 0, fmt.Errorf("erase deliveries: %w", err)
	}
	return len(later), nil
}
