package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

var linkSet = postgres.Set[rules.Link]{
	postgres.Col("payment_id", "text", func(l rules.Link) string { return l.PaymentID }),
	postgres.Col("source", "text", func(l rules.Link) string { return l.Source }),
	postgres.Col("order_id", "text", func(l rules.Link) string { return l.OrderID }),
}

// findLinks returns the links of the stored payments. With their orders' ids, it returns those of the orders that may name any of keys.
func findLinks(ctx context.Context, db postgres.Querier, keys []rules.Key, stored []*rules.Payment) (links []rules.Link, orderIDs []string, err error) {
	if len(keys)+len(stored) == 0 {
		return nil, nil, nil
	}
	terms, storedKeys := make([]int64, len(keys)), make([]rules.Key, len(stored))
	for i, key := range keys {
		terms[i] = listing.Term(key.PaymentID)
	}
	for i, p := range stored {
		storedKeys[i] = p.Key
	}
	found, err := postgres.Collect(ctx, db, pgx.RowToStructByName[struct {
		rules.Link
		IsLink bool
	}], `
		SELECT links.*, true AS is_link FROM `+keySet.From()+`, LATERAL (
			SELECT source, payment_id, order_id FROM order_links WHERE payment_id = input.payment_id AND source = input.source OFFSET 0) links
		UNION ALL
		SELECT naming.*, false FROM unnest($3::bigint[]) term, LATERAL (
			SELECT source, payment_id, order_id FROM orders WHERE payment_term = term OFFSET 0) naming`, append(keySet.Args(storedKeys), terms)...)
	for _, row := range found {
		if orderIDs = append(orderIDs, row.OrderID); row.IsLink {
			links = append(links, row.Link)
		}
	}
	return links, orderIDs, err
}

// OrdersOf returns the order that each of the payments is checked against, for those that have one.
func OrdersOf(ctx context.Context, db postgres.Querier, payments []*rules.Payment) (map[rules.Key]rules.Order, error) {
	links, orderIDs, err := findLinks(ctx, db, nil, payments)
	if err != nil {
		return nil, err
	}
	for _, p := range payments {
		orderIDs = append(orderIDs, p.Facts.OrderID)
	}
	orders, err := FindOrders(ctx, db, orderIDs)
	linked, found := rules.LinksByPayment(links), map[rules.Key]rules.Order{}
	for _, p := range payments {
		if order, registered := rules.OrderOf(p, linked[p.Key], orders); registered {
			found[p.Key] = order
		}
	}
	return found, err
}

// PaymentsTiedTo returns the payments that name the orders, then any others that the orders name, and the orders' links.
func PaymentsTiedTo(ctx context.Context, db postgres.Querier, orderIDs []string) ([]*rules.Payment, []rules.Link, error) {
	if len(orderIDs) == 0 {
		return nil, nil, nil
	}
	payments, err := paymentsOfOrders(ctx, db, orderIDs, nil)
	if err != nil {
		return nil, nil, err
	}
	return withLinked(ctx, db, orderIDs, payments)
}

// withLinked adds to the orders' payments those that are linked to them.
func withLinked(ctx context.Context, db postgres.Querier, orderIDs []string, payments []*rules.Payment) ([]*rules.Payment, []rules.Link, error) {
	links, err := postgres.Collect(ctx, db, pgx.RowToStructByName[rules.Link], `
		SELECT links.* FROM unnest($1::text[]) id, LATERAL (SELECT source, payment_id, order_id FROM order_links WHERE order_id = id OFFSET 0) links`, orderIDs)
	if err != nil || len(links) == 0 {
		return payments, nil, err
	}
	missing := rules.LinksByPayment(links)
	for _, p := range payments {
		delete(missing, p.Key)
	}
	linked, err := FindPayments(ctx, db, slices.Collect(maps.Keys(missing)))
	slices.SortFunc(linked, func(a, b *rules.Payment) int { return cmp.Compare(a.ID, b.ID) })
	return append(payments, linked...), links, err
}

// saveLinks must come before the payments are written.
func saveLinks(ctx context.Context, tx pgx.Tx, book *rules.Book) error {
	made, removed := book.LinkChanges()
	var batch pgx.Batch
	if len(removed) > 0 {
		batch.Queue(`DELETE FROM order_links WHERE (payment_id, source, order_id) IN (SELECT * FROM `+linkSet.From()+`)`, linkSet.Args(removed)...)
	}
	left := slices.DeleteFunc(slices.Clone(removed), func(link rules.Link) bool { return book.Payment(link.Key).Facts.OrderID == link.OrderID })
	if vacated := book.Changes().Vacated; len(vacated) > 0 {
		// Another payment may have taken such an order, and uniqueness is checked row by row.
		batch.Queue(`UPDATE payments SET holds_order = false WHERE (payment_id, source, order_id) IN (SELECT * FROM `+linkSet.From()+`)`, linkSet.Args(vacated)...)
	}
	if len(left) > 0 {
		// A payment that was the second for such an order may now be the first.
		batch.Queue(`
			INSERT INTO payments_to_settle (source, payment_id)
			SELECT others.source, others.payment_id FROM `+linkSet.From()+`, LATERAL (
				SELECT source, payment_id FROM payments
				WHERE order_id = input.order_id AND order_id <> '' AND standing IN ('held', 'credited') OFFSET 0) others
			ORDER BY others.source, others.payment_id`, linkSet.Args(left)...)
	}
	if len(made) > 0 {
		batch.Queue(linkSet.Insert("order_links"), linkSet.Args(made)...)
	}
	if batch.Len() == 0 {
		return nil
	}
	return tx.SendBatch(ctx, &batch).Close()
}
