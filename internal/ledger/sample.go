package ledger

import (
	"context"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// sampleSize is how many payments an order or a subscription may have before it is sampled, and how many of each sort a sample takes.
const sampleSize = 20

// sampler loads the payments of orders and subscriptions. Of one that has many, it loads those that rules.Omitted describes.
// Choosing them reads a few columns of every payment, which costs a small part of what decoding them all would.
type sampler struct {
	db postgres.Querier
	// limit is how many payments of each are read at first. It is nil when all are wanted.
	limit *int
	// changing are the rows of the payments that the change is about.
	changing []int64
	omitted  rules.Omitted
}

func newSampler(db postgres.Querier, scope Scope, changing []*rules.Payment) *sampler {
	s := &sampler{db: db, changing: []int64{}}
	if scope.sampled {
		s.limit, s.omitted = new(sampleSize+1), rules.Omitted{Orders: map[string]rules.OrderSample{}, Subscriptions: map[rules.Key]rules.SubscriptionSample{}}
		for _, p := range changing {
			s.changing = append(s.changing, p.ID)
		}
	}
	return s
}

// ofOrders is PaymentsTiedTo.
func (s *sampler) ofOrders(ctx context.Context, orderIDs []string) ([]*rules.Payment, error) {
	if len(orderIDs) == 0 {
		return nil, nil
	}
	payments, err := paymentsOfOrders(ctx, s.db, orderIDs, s.limit)
	if err != nil {
		return nil, err
	}
	if s.limit != nil && len(payments) > sampleSize {
		counts := map[string]int{}
		for _, p := range payments {
			counts[p.Facts.OrderID]++
		}
		maps.DeleteFunc(counts, func(_ string, count int) bool { return count <= sampleSize })
		payments = slices.DeleteFunc(payments, func(p *rules.Payment) bool { return counts[p.Facts.OrderID] > 0 })
		for _, orderID := range slices.Sorted(maps.Keys(counts)) {
			sample, err := s.sampleOrder(ctx, orderID)
			if err != nil {
				return nil, err
			}
			payments = append(payments, sample...)
		}
	}
	payments, _, err = withLinked(ctx, s.db, orderIDs, payments)
	return payments, err
}

// A flag of the facts is looked for in their text, which takes a tenth of the time of parsing them.
// Nothing else can spell it: metadata has only text for values, and a quote inside any text is escaped.
const (
	isInstalment = `strpos(facts::text, '"instalment":true') > 0`
	isRenewal    = `strpos(facts::text, '"renewal":true') > 0`
)

// orderSample groups the payments of order $1, whose term is $2, and takes the first $3 of each group that the rules may need.
const orderSample = `
	WITH fellows AS MATERIALIZED (
		SELECT id, source, payment_id, test, standing, holds_order, standing = 'credited' AND ` + isInstalment + ` AS instalment
		FROM payments WHERE order_id = $1 AND order_id <> ''
	), objected AS (
		(SELECT id FROM fellows WHERE standing IN ('held', 'waiting') LIMIT $3 + 1)
		UNION ALL
		(SELECT found.id FROM (SELECT source, payment_id, state, against FROM mismatches WHERE order_term = $2 OFFSET 0) m,
		        LATERAL (SELECT id FROM payments WHERE payment_id = m.payment_id AND source || '' = m.source OFFSET 0) found
		 WHERE m.state = 'open' AND m.against = 'order' LIMIT $3 + 1)
	)
	SELECT 'credited' AS sort, source, test, instalment, (array_agg(id))[:$3] AS ids, count(*) > $3 AS has_more
	FROM fellows WHERE standing = 'credited' GROUP BY source, test, instalment
	UNION ALL
	SELECT 'objected', '', false, false, (array_agg(id))[:$3], count(*) > $3 FROM objected
	UNION ALL
	SELECT 'named', '', false, false, array_agg(id), false FROM fellows
	WHERE holds_order OR payment_id = (SELECT payment_id FROM orders WHERE order_id = $1)`

func (s *sampler) sampleOrder(ctx context.Context, orderID string) ([]*rules.Payment, error) {
	groups, err := postgres.Collect(ctx, s.db, pgx.RowToStructByName[struct {
		Sort string
		rules.CreditedKind
		IDs     []int64
		HasMore bool
	}], orderSample, orderID, listing.Term(orderID), sampleSize)
	if err != nil {
		return nil, err
	}
	var sample rules.OrderSample
	var ids []int64
	for _, group := range groups {
		switch ids = append(ids, group.IDs...); {
		case group.HasMore && group.Sort == "credited":
			sample.LacksCredited = append(sample.LacksCredited, group.CreditedKind)
		case group.HasMore:
			sample.LacksObjected = true
		}
	}
	s.omitted.Orders[orderID] = sample
	return paymentsByRow(ctx, s.db, ids)
}

// omittedInstalments counts as rules.instalmentsOf does: those that are paid, and not reversed or lost while they were held.
const omittedInstalments = `
	SELECT source, test, sum(amount) AS amount FROM payments
	WHERE order_id = $1 AND order_id <> '' AND currency = $2 AND id <> ALL ($3) AND standing NOT IN ('unpaid', 'reversed') AND ` + isInstalment + `
	AND NOT (standing = 'held' AND (state = 'refunded' OR (source, payment_id) IN (
		SELECT source, payment_id FROM mismatches WHERE state = 'open' AND kind = 'not_paid' AND against = 'provider')))
	GROUP BY source, test`

// addUpInstalments completes the samples of the registered orders that are paid by instalments, once all else is loaded.
func (s *sampler) addUpInstalments(ctx context.Context, rows rules.Rows) error {
	for orderID, sample := range s.omitted.Orders {
		order, registered := rows.Orders[orderID]
		var loaded []int64
		hasInstalments := false
		for _, p := range rows.Payments {
			if p.Facts.OrderID == orderID {
				loaded, hasInstalments = append(loaded, p.ID), hasInstalments || p.Facts.Instalment
			}
		}
		if !registered || !hasInstalments {
			continue
		}
		sums, err := postgres.Collect(ctx, s.db, pgx.RowToStructByName[rules.InstalmentSum], omittedInstalments, orderID, order.Currency, loaded)
		if err != nil {
			return err
		}
		sample.Instalments = append([]rules.InstalmentSum{}, sums...)
		s.omitted.Orders[orderID] = sample
	}
	return nil
}

// subscriptionSample takes, of the payments of source $1 that have the term $2, the first $3 that are held or waiting, and
// the earliest $3 that are paid, in the order of rules.precedes. It leaves out the rows $4, whose dates the change may move.
const subscriptionSample = `
	WITH fellows AS MATERIALIZED (
		SELECT id, payment_id, standing, paid_at, first_seen_at, ` + isRenewal + ` AS renewal FROM payments
		WHERE id = ANY (ARRAY(SELECT payment FROM payment_terms WHERE term = $2 AND payment <> ALL ($4))) AND source || '' = $1)
	SELECT ARRAY(SELECT id FROM fellows WHERE standing IN ('held', 'waiting') LIMIT $3 + 1) AS objected,
	       ARRAY(SELECT id FROM fellows WHERE standing <> 'unpaid' ORDER BY renewal, paid_at NULLS FIRST, first_seen_at, payment_id LIMIT $3) AS earliest`

// sampleSubscription returns false if no sample can stand for the subscription.
func (s *sampler) sampleSubscription(ctx context.Context, of subscription) (_ []*rules.Payment, stands bool, err error) {
	var objected, earliest []int64
	if err := s.db.QueryRow(ctx, subscriptionSample, of.source, listing.Term(of.id), sampleSize, s.changing).Scan(&objected, &earliest); err != nil {
		return nil, false, err
	}
	payments, err := paymentsByRow(ctx, s.db, slices.Concat(objected, earliest))
	if err != nil {
		return nil, false, err
	}
	sample := rules.SubscriptionSample{LacksObjected: len(objected) > sampleSize}
	if len(earliest) == sampleSize {
		sample.Last = payments[slices.IndexFunc(payments, func(p *rules.Payment) bool { return p.ID == earliest[sampleSize-1] })]
		// Other payments may have the same term, for another of their ids.
		if subscriptionOf(of.source, sample.Last.Facts.Report) != of {
			return nil, false, nil
		}
	}
	s.omitted.Subscriptions[rules.Key{Source: of.source, PaymentID: of.id}] = sample
	return payments, true, nil
}

func paymentsByRow(ctx context.Context, db postgres.Querier, ids []int64) ([]*rules.Payment, error) {
	return postgres.Collect(ctx, db, scanPayment, `
		SELECT found.* FROM (SELECT DISTINCT unnest($1::bigint[]) AS wanted) input,
		LATERAL (SELECT `+paymentColumns+` FROM payments WHERE id = wanted OFFSET 0) found ORDER BY found.id`, ids)
}
