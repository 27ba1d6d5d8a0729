package chaos

import (
	"context"
	"crypto/sha256"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/deliveries"
)

// entry is a line of the books. Its amount is signed, and empty if unknown.
type entry struct{ kind, amount, currency, via string }

// listed is a row of the list of refunds or of disputes.
type listed struct{ kind, id, status, amount, currency string }

// books is what the database holds at the end, read with none of the product's code but that which unpacks a body.
type books struct {
	stored         map[body]int
	entries        map[key][]entry
	lists          map[key][]listed
	orders         map[key]string
	openMismatches []string
	// verifyFailure is the output of `tallyhook verify`, if that failed.
	verifyFailure string
}

func readBooks(ctx context.Context, db *pgxpool.Pool) (books, error) {
	b := books{stored: map[body]int{}, entries: map[key][]entry{}, lists: map[key][]listed{}, orders: map[key]string{}}
	each := func(query string, into []any, use func()) error {
		rows, _ := db.Query(ctx, query) // ForEachRow returns the query's error.
		_, err := pgx.ForEachRow(rows, into, func() error {
			use()
			return nil
		})
		return err
	}
	var (
		payment key
		line    entry
		row     listed
		request deliveries.StoredRequest
		text    string
	)
	err := errors.Join(
		each(`SELECT source, body, packed FROM deliveries JOIN delivery_requests ON delivery_id = id WHERE code = 200`,
			[]any{&text, &request.Body, &request.Packed}, func() {
				if request.Open() == nil { // One that is damaged counts as lost.
					b.stored[body{text, sha256.Sum256(request.Body)}]++
				}
			}),
		each(`SELECT e.source, coalesce(p.payment_id, ''), kind, coalesce(e.amount::text, ''), e.currency, e.via
		      FROM entries e LEFT JOIN payments p ON p.id = e.payment ORDER BY e.id`,
			[]any{&payment.source, &payment.paymentID, &line.kind, &line.amount, &line.currency, &line.via},
			func() { b.entries[payment] = append(b.entries[payment], line) }),
		each(`SELECT r.source, coalesce(p.payment_id, ''), r.kind, provider_id, r.status, coalesce(r.amount::text, ''), r.currency
		      FROM (SELECT 'refund' AS kind, payment, source, provider_id, status, amount, currency FROM refunds
		            UNION ALL SELECT 'dispute', payment, source, provider_id, status, amount, currency FROM disputes) r
		      LEFT JOIN payments p ON p.id = r.payment ORDER BY r.kind, provider_id`,
			[]any{&payment.source, &payment.paymentID, &row.kind, &row.id, &row.status, &row.amount, &row.currency},
			func() { b.lists[payment] = append(b.lists[payment], row) }),
		each(`SELECT source, payment_id, order_id FROM payments`,
			[]any{&payment.source, &payment.paymentID, &text}, func() { b.orders[payment] = text }),
		each(`SELECT format('%s/%s: %s: %s', source, payment_id, kind, summary) FROM mismatches WHERE state = 'open'`,
			[]any{&text}, func() { b.openMismatches = append(b.openMismatches, text) }))
	return b, err
}
