package deliveries

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

// maxRelated bounds the earlier deliveries that are read for one payment or invoice.
const maxRelated = 50

// Told is what one verified event says.
type Told struct {
	Source string
	Report payment.Report
	// Applied is set if the event is about to change its payment, which may be new and so have missed the events before it.
	Applied bool
}

// GatherDetails returns the details that events give their payments. Some providers say who paid, or for what, in an event that changes
// no payment, or tie it to the payment only by an invoice, in any order. For those, earlier deliveries are read too.
func GatherDetails(ctx context.Context, db postgres.Querier, set *sources.Set, events []Told) (map[rules.Key]payment.Report, error) {
	asked := map[relatedID]bool{}
	// A payment leads to its invoice, and an invoice to its payment, so two steps reach everything.
	for unread, step := events, 0; step < 2; step++ {
		var wanted []relatedID
		for _, told := range unread {
			for _, id := range told.relatedIDs(set) {
				if !asked[id] {
					asked[id], wanted = true, append(wanted, id)
				}
			}
		}
		var err error
		if unread, err = readRelated(ctx, db, set, wanted); err != nil {
			return nil, fmt.Errorf("read related deliveries: %w", err)
		}
		events = append(events, unread...)
	}
	return joinDetails(events), nil
}

// relatedID is a payment's id or an invoice's.
type relatedID struct {
	source, id string
	isInvoice  bool
}

func (t Told) relatedIDs(set *sources.Set) (ids []relatedID) {
	if source := set.Find(t.Source); source == nil || !source.Definition.SendsDetailsApart {
		return nil
	}
	if t.Applied {
		ids = append(ids, relatedID{t.Source, t.Report.PaymentID, false})
	}
	for _, invoice := range t.Report.Details.All(payment.InvoiceID) {
		ids = append(ids, relatedID{t.Source, invoice, true})
	}
	return ids
}

var relatedSet = postgres.Set[relatedID]{
	postgres.Col("source", "text", func(r relatedID) string { return r.source }),
	postgres.Col("term", "bigint", func(r relatedID) int64 { return listing.Term(r.id) }),
	postgres.Col("is_invoice", "boolean", func(r relatedID) bool { return r.isInvoice }),
}

// readRelated skips the events that were applied to a payment, since its facts hold what they said.
func readRelated(ctx context.Context, db postgres.Querier, set *sources.Set, wanted []relatedID) (events []Told, err error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	err = readStored(ctx, db, set, func(d stored) {
		if d.trusted {
			events = append(events, Told{Source: d.Source, Report: d.event.Report})
		}
	}, `
		SELECT related.id FROM `+relatedSet.From()+`, LATERAL (
			SELECT id FROM delivery_terms, LATERAL (SELECT id, source, status, decision FROM deliveries WHERE id = delivery_id OFFSET 0) delivery
			WHERE term = input.term AND source = input.source AND status = 'processed' AND (decision = 'ignored' OR is_invoice)
			ORDER BY decision = 'repeat', delivery_id DESC LIMIT `+fmt.Sprint(maxRelated)+`) related`, relatedSet.Args(wanted)...)
	return events, err
}

// joinDetails gives each payment its own events' details, and those of its invoices' events that name no payment.
func joinDetails(events []Told) map[rules.Key]payment.Report {
	byPayment, byInvoice := map[rules.Key]payment.Report{}, map[relatedID]payment.Report{}
	for _, told := range events {
		if key := (rules.Key{Source: told.Source, PaymentID: told.Report.PaymentID}); key.PaymentID != "" && len(told.Report.Details) > 0 {
			byPayment[key] = byPayment[key].WithDetailsOf(told.Report)
			continue
		}
		for _, invoice := range told.Report.Details.All(payment.InvoiceID) {
			id := relatedID{told.Source, invoice, true}
			byInvoice[id] = byInvoice[id].WithDetailsOf(told.Report)
		}
	}
	for key, report := range byPayment {
		for _, invoice := range report.Details.All(payment.InvoiceID) {
			byPayment[key] = byPayment[key].WithDetailsOf(byInvoice[relatedID{key.Source, invoice, true}])
		}
	}
	return byPayment
}

// stored is a delivery with what its body says under its source's present settings.
type stored struct {
	ID                int64
	Source, PaymentID string
	Status            Status
	// event is empty if the body or the source is gone.
	event provider.Event
	// trusted is set if the delivery was verified, can be read, and is of its source's mode.
	trusted bool
	// amongOthers is set if the body holds more events than this one.
	amongOthers bool
}

// readStored visits the deliveries whose ids a query selects, holding one body at a time. One that holds a whole batch,
// as a rejected one may, is visited for each of its events.
func readStored(ctx context.Context, db postgres.Querier, set *sources.Set, visit func(stored), ids string, args ...any) error {
	rows, _ := db.Query(ctx, `
		SELECT id, source, payment_id, status, `+RequestColumns+` FROM (`+ids+`) wanted (delivery)
		CROSS JOIN LATERAL (SELECT id, source, payment_id, status FROM deliveries WHERE id = wanted.delivery OFFSET 0) delivery
		LEFT JOIN LATERAL (SELECT * FROM delivery_requests WHERE delivery_id = wanted.delivery OFFSET 0) request ON true`,
		args...) // ForEachRow returns the query's error.
	var row stored
	var request StoredRequest
	_, err := pgx.ForEachRow(rows, []any{&row.ID, &row.Source, &row.PaymentID, &row.Status, &request.Headers, &request.Body, &request.Packed, &request.InBatch}, func() error {
		source := set.Find(row.Source)
		// One damaged body must not hold up the events that are only related to it.
		if intact := request.Open() == nil; source == nil || !intact || request.Body == nil {
			visit(row)
			return nil
		}
		whole := request.Unzipped()
		for one := range eachEvent(source, whole) {
			event, err := source.Parse(one)
			d := row
			d.amongOthers = len(one.Body) != len(whole.Body)
			d.event, d.trusted = event, err == nil && d.Status != Rejected && source.OtherMode(event.Report) == ""
			visit(d)
		}
		return nil
	})
	return err
}
