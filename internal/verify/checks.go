package verify

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/postgres"
	"tallyhook/internal/reports"
)

type check struct {
	claim string
	find  func(context.Context, pgx.Tx, *Result) error
}

func checks() []check {
	return []check{
		{"Every credit has evidence", payments(withoutEvidence)},
		{"No payment is credited twice", payments(creditedTwice)},
		{"Every credit was queued for its destinations", payments(notQueued)},
		{"Payments agree with their entries", payments(disagreeing)},
		{"Closed periods still match", closedPeriods},
	}
}

func closedPeriods(ctx context.Context, tx pgx.Tx, result *Result) error {
	months, err := reports.VerifyClosed(ctx, tx)
	for _, month := range months {
		if month.Intact() {
			continue
		}
		if result.Problems++; result.Problems <= maxExamples {
			result.Examples = append(result.Examples, month.Sentence())
		}
	}
	return err
}

// payments makes a check of a query that gives source, payment_id and a problem for each payment at fault.
func payments(query string) func(context.Context, pgx.Tx, *Result) error {
	return func(ctx context.Context, tx pgx.Tx, result *Result) error {
		// Materialised, or the planner would bet on finding the first examples early.
		examples, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[struct {
			Problems                   int64
			Source, PaymentID, Problem string
		}], `
			WITH faults AS MATERIALIZED (`+query+`)
			SELECT (SELECT count(*) FROM faults) AS problems, source, payment_id, problem FROM faults ORDER BY source, payment_id LIMIT $1`,
			maxExamples)
		for _, example := range examples {
			result.Problems = example.Problems
			result.Examples = append(result.Examples, fmt.Sprintf("%s, payment %q: %s", example.Source, example.PaymentID, example.Problem))
		}
		return err
	}
}

// Evidence is an event, the provider's API, a run or an approval, and whatever a credit cites must exist.
// A payment that a statement showed paid, and that then waited for its order, has its run on its mismatch.
const withoutEvidence = `
	SELECT * FROM (
		SELECT p.source, p.payment_id, CASE
			WHEN e.event_key <> '' AND events.key IS NULL THEN format('credit %s cites an event that is not on record', e.id)
			WHEN e.run_id IS NOT NULL AND runs.id IS NULL THEN format('credit %s cites run %s, which is not on record', e.id, e.run_id)
			WHEN e.mismatch_id IS NOT NULL AND m.id IS NULL THEN format('credit %s cites mismatch %s, which is not on record', e.id, e.mismatch_id)
			WHEN e.event_key = '' AND NOT e.confirmed AND e.run_id IS NULL AND e.mismatch_id IS NULL AND seen.source IS NULL
				THEN format('credit %s has no event, confirmation by the provider, run or approval', e.id)
			END AS problem
		FROM entries e JOIN payments p ON p.id = e.payment
		LEFT JOIN events ON (events.key, events.source) = (e.event_key, e.source)
		LEFT JOIN runs ON (runs.id, runs.source) = (e.run_id, e.source)
		LEFT JOIN mismatches m ON m.id = e.mismatch_id
		LEFT JOIN (SELECT DISTINCT source, payment_id FROM mismatches WHERE run_id IS NOT NULL) seen
			ON (seen.source, seen.payment_id) = (p.source, p.payment_id)
		WHERE e.kind = 'credit') credits
	WHERE problem IS NOT NULL`

// It groups by the provider's id, so that it relies on neither of the unique indexes that it checks.
const creditedTwice = `
	SELECT p.source, p.payment_id, format('%s credits: entries %s to %s', count(*), min(e.id), max(e.id)) AS problem
	FROM entries e JOIN payments p ON p.id = e.payment
	WHERE e.kind = 'credit' GROUP BY 1, 2 HAVING count(*) > 1`

// A credit records how many destinations wanted it. A reinstatement or a run may have added notifications since.
const notQueued = `
	SELECT p.source, p.payment_id,
	       format('credit %s was for %s destinations, and %s have a notification', e.id, e.notifications, coalesce(told, 0)) AS problem
	FROM entries e JOIN payments p ON p.id = e.payment
	LEFT JOIN (
		SELECT source, payment_id COLLATE "C", count(DISTINCT destination) AS told FROM notifications
		WHERE type = 'payment.credited' AND NOT forwarded GROUP BY 1, 2) n ON (n.source, n.payment_id) = (p.source, p.payment_id)
	WHERE e.kind = 'credit' AND coalesce(told, 0) < e.notifications`

// A payment's entries add up to its credit less refunds and lost disputes, or to nothing once reversed, and to nothing in any
// other currency. An unknown amount adds nothing, and its reversal takes nothing back.
const disagreeing = `
	SELECT * FROM (
		SELECT coalesce(p.source, e.source) AS source, coalesce(p.payment_id, '') AS payment_id, CASE
			WHEN p.id IS NULL THEN format('entries name payment row %s, which does not exist', e.payment)
			WHEN p.credited_at IS NOT NULL AND credited IS NOT TRUE THEN format('it stands as %s, but has no credit', standing)
			WHEN p.credited_at IS NULL AND e.payment IS NOT NULL THEN format('it stands as %s, but has entries', standing)
			WHEN booked_dispute IS NULL AND reversals <> (standing = 'reversed' AND p.credited_at IS NOT NULL)::integer
				OR charged_back AND (standing <> 'reversed' OR worth > 0) THEN format('it stands as %s, which its reversals do not bear out', standing)
			WHEN currencies > 1 OR (currencies = 1 AND e.currency <> credited_currency)
				THEN format('its entries leave a balance in another currency than %s', credited_currency)
			WHEN total <> worth THEN format('its entries add up to %s, but it is worth %s %s', total, worth, credited_currency)
			END AS problem
		FROM (
			SELECT *, CASE WHEN standing = 'reversed' AND NOT charged_back AND credited_amount IS NOT NULL THEN 0
			          ELSE coalesce(credited_amount, 0) - coalesce(booked_refund, 0) - coalesce(booked_dispute, 0) END AS worth
			FROM payments) p
		FULL JOIN (
			SELECT payment, min(source) AS source, bool_or(credited) AS credited, sum(reversals) AS reversals, sum(total) AS total,
			       count(*) FILTER (WHERE total <> 0) AS currencies, min(currency) FILTER (WHERE total <> 0) AS currency
			FROM (
				SELECT payment, currency, min(source) AS source, bool_or(kind = 'credit') AS credited, coalesce(sum(amount), 0) AS total,
				       sum((kind = 'reversal')::integer - (kind = 'reinstatement')::integer) AS reversals
				FROM entries GROUP BY 1, 2) by_currency
			GROUP BY 1) e ON e.payment = p.id) compared
	WHERE problem IS NOT NULL`
