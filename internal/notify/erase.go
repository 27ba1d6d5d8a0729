package notify

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Event names a provider's event that may have been forwarded.
type Event struct{ Source, ID, PaymentID string }

// LockForErasure locks, in one pass, what ErasePayers and EraseCopies will change. Senders lock notifications of both
// kinds in the order of seq, so two passes could deadlock with one.
func LockForErasure(ctx context.Context, tx pgx.Tx, keys []rules.Key, orderIDs []string, events []Event) error {
	var paymentIDs, eventIDs []string
	for _, key := range keys {
		paymentIDs = append(paymentIDs, key.PaymentID)
	}
	for _, event := range events {
		paymentIDs, eventIDs = append(paymentIDs, event.PaymentID), append(eventIDs, event.ID)
	}
	_, err := tx.Exec(ctx, `
		SELECT FROM notifications WHERE payment_term = ANY ($1) OR order_term = ANY ($2) OR forwarded AND payment_id = '' AND event_id = ANY ($3)
		ORDER BY seq FOR NO KEY UPDATE`, postgres.FreshPlan, listing.Terms(paymentIDs...), listing.Terms(orderIDs...), eventIDs)
	return err
}

// EraseCopies drops the bodies of the events' forwarded copies, and the apps' replies to them.
// It spares a copy that is pending, and returns the events that have one.
func EraseCopies(ctx context.Context, tx pgx.Tx, events []Event) (unsent map[Event]bool, err error) {
	unsent = map[Event]bool{}
	if len(events) == 0 {
		return unsent, nil
	}
	type eventKey struct{ source, id string }
	wanted, ids, terms := map[eventKey]Event{}, make([]string, len(events)), make([]int64, len(events))
	for i, event := range events {
		wanted[eventKey{event.Source, event.ID}], ids[i], terms[i] = event, event.ID, listing.Term(event.PaymentID)
	}
	copies, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[struct {
		Seq             int64
		Source, EventID string
		Status          Status
	}], `
		SELECT seq, source, event_id, status FROM notifications
		WHERE forwarded AND (payment_id = '' AND event_id = ANY ($1) OR payment_term = ANY ($2))
		ORDER BY seq FOR NO KEY UPDATE`, postgres.FreshPlan, ids, terms)
	if err != nil {
		return nil, err
	}
	var done []int64
	for _, c := range copies {
		if event, found := wanted[eventKey{c.Source, c.EventID}]; found && c.Status == Pending {
			unsent[event] = true
		} else if found {
			done = append(done, c.Seq)
		}
	}
	_, err = tx.Exec(ctx, `
		WITH replies AS (UPDATE notification_attempts SET reply = NULL WHERE notification_seq = ANY ($1) AND reply IS NOT NULL)
		UPDATE notifications SET body = NULL WHERE seq = ANY ($1) AND body IS NOT NULL`, postgres.FreshPlan, done)
	if err != nil {
		return nil, fmt.Errorf("erase forwarded events: %w", err)
	}
	return unsent, nil
}

// paymentNotification is the stored body of a notification that is not forwarded.
type paymentNotification struct {
	Seq int64
	rules.Key
	OrderID string
	Body    []byte
}

// ErasePayers empties the fields that say who paid in the notifications of payments and orders, and drops the apps'
// replies, which may repeat them. The rest of each body stays as it was, so that it can still be sent.
func ErasePayers(ctx context.Context, tx pgx.Tx, keys []rules.Key, orderIDs []string) error {
	payments, orders := map[rules.Key]bool{}, map[string]bool{}
	var paymentTerms, orderTerms []int64
	for _, key := range keys {
		payments[key], paymentTerms = true, append(paymentTerms, listing.Term(key.PaymentID))
	}
	for _, id := range orderIDs {
		orders[id], orderTerms = true, append(orderTerms, listing.Term(id))
	}
	found, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[paymentNotification], `
		SELECT seq, source, payment_id, order_id, body FROM notifications
		WHERE NOT forwarded AND (payment_term = ANY ($1) OR order_term = ANY ($2))
		ORDER BY seq FOR NO KEY UPDATE`, postgres.FreshPlan, paymentTerms, orderTerms)
	if err != nil {
		return err
	}
	found = slices.DeleteFunc(found, func(n paymentNotification) bool { return !payments[n.Key] && !orders[n.OrderID] })
	set := postgres.Set[paymentNotification]{
		postgres.Col("seq", "bigint", func(n paymentNotification) int64 { return n.Seq }),
		postgres.Col("body", "bytea", func(n paymentNotification) []byte { return withoutPayer(n.Body) }),
	}
	_, err = tx.Exec(ctx, `
		WITH replies AS (UPDATE notification_attempts SET reply = NULL WHERE notification_seq = ANY ($1) AND reply IS NOT NULL)
		UPDATE notifications SET body = input.body FROM `+set.From()+`
		WHERE notifications.seq = input.seq AND notifications.seq = ANY ($1) AND notifications.body <> input.body`, set.Args(found)...)
	if err != nil {
		return fmt.Errorf("erase notifications: %w", err)
	}
	return nil
}

func withoutPayer(body []byte) []byte {
	for _, name := range rules.PayerFields() {
		field, empty := gjson.GetBytes(body, "data."+name), `""`
		if field.IsObject() {
			empty = `{}`
		}
		if field.Exists() {
			body = slices.Concat(body[:field.Index], []byte(empty), body[field.Index+len(field.Raw):])
		}
	}
	return body
}
