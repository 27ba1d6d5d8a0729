package reconcile

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/postgres"
)

// orderPaymentID is the id that an order's payment has in the books.
const orderPaymentID = `(CASE WHEN @keyed_by_order THEN orders.order_id ELSE orders.payment_id END)`

const noPaidPayment = `
	NOT EXISTS (SELECT FROM payments WHERE order_id = orders.order_id AND order_id <> '' AND standing <> 'unpaid' AND (NOT test OR test = ANY (@modes)) OFFSET 0) AND
	NOT EXISTS (SELECT FROM payments WHERE payment_id = orders.payment_id AND source || '' = @source AND standing <> 'unpaid' AND (NOT test OR test = ANY (@modes)) OFFSET 0)`

// markedPaid holds for the orders whose payment a run must find. One with no payment id
// is sought only if it was registered in the window, since its payment is about as old.
const markedPaid = `
	status IN ('paid', 'fulfilled') AND created_at >= @orders_since AND created_at < @until
	AND updated_at >= @since AND updated_at <= @started AND (payment_id <> '' OR created_at >= @since)`

// insertFindings takes rows of payment id, order id, amount, currency and summary.
func insertFindings(outcome Outcome, rows string) string {
	return `
		INSERT INTO run_findings (run_id, outcome, kind, cause, payment_id, order_id, amount, currency, summary)
		SELECT @run::bigint, '` + string(outcome) + `', '', '', * FROM (` + rows + `) found`
}

// stageUnpaidOrders stages the orders marked paid that the provider is known to have no paid
// payment for. It counts those, and names and counts the ones that it cannot judge.
var stageUnpaidOrders = fmt.Sprintf(`
	WITH unpaid AS MATERIALIZED (
		SELECT payment_id, order_id, amount, currency, source = ANY (@own_sources) AND (verdict > %[1]d OR @names_orders) AS proven
		FROM (SELECT * FROM orders WHERE source = ANY (ARRAY[@source::text, '']) AND `+markedPaid+` AND `+noPaidPayment+` OFFSET 0) orders,
		LATERAL (SELECT greatest(%[1]d,
			(SELECT max(verdict) FROM run_records WHERE order_id = orders.order_id AND order_id <> '' AND run_id = @run),
			(SELECT verdict FROM run_records WHERE payment_id = `+orderPaymentID+` AND run_id = @run)) AS verdict OFFSET 0) said
		WHERE verdict < %[2]d
	), staged AS (
		INSERT INTO run_orders
		SELECT @run::bigint, order_id FROM unpaid WHERE proven
		RETURNING order_id
	), named AS (`+insertFindings(Unchecked, `
		SELECT payment_id, order_id, amount, currency,
			'The order is marked paid or fulfilled, and the provider could not be asked about it. Register it with its source and payment id.'
		FROM unpaid WHERE NOT proven`)+`)
	SELECT (SELECT count(*) FROM staged), (SELECT count(*) FROM unpaid WHERE NOT proven)`, unanswered, paid)

// unansweredPayments are those on record here that the provider's API had no way to find.
var unansweredPayments = fmt.Sprintf(`
	(SELECT payment_id AS asked FROM run_records WHERE run_id = @run AND verdict = %d OFFSET 0) unanswered,
	LATERAL (SELECT * FROM payments WHERE payment_id = asked AND source || '' = @source OFFSET 0) payments`, unanswered)

// listResends serves a provider whose API takes an id that only the order can supply.
var listResends = insertFindings(ToResend, `
	SELECT DISTINCT ON (order_id) *,
		'Not paid here, and the provider cannot be asked without its payment id. If its cabinet shows it as paid, resend the webhook from there.'
	FROM (
		SELECT '' AS payment_id, order_id, amount, currency FROM orders
		WHERE source = ANY (@own_sources) AND status = 'open' AND payment_id = '' AND created_at >= @since AND created_at < @until AND `+noPaidPayment+`
			AND NOT EXISTS (SELECT FROM run_records WHERE payment_id = orders.order_id AND run_id = @run AND verdict > 0 OFFSET 0)
		UNION ALL
		SELECT payment_id, order_id, amount, currency FROM `+unansweredPayments+` WHERE standing = 'unpaid' AND first_seen_at >= @since
	) unpaid ORDER BY order_id, amount`)

var listUnanswered = insertFindings(Unchecked, `
	SELECT payment_id, order_id, amount, currency, 'Paid here, and the provider''s API had no way to find it. Check it against a statement.'
	FROM `+unansweredPayments+` WHERE standing <> 'unpaid'`)

// stageOrders also notes what the run had no way to ask about.
func (j *job) stageOrders(ctx context.Context, tx pgx.Tx) error {
	var orders int64
	if err := tx.QueryRow(ctx, stageUnpaidOrders, j.arguments()).Scan(&j.Total, &orders); err != nil {
		return fmt.Errorf("find orders to check: %w", err)
	}
	payments, err := tx.Exec(ctx, listUnanswered, j.arguments())
	j.Unchecked += orders + payments.RowsAffected()
	if err != nil || j.Method != ByLookup {
		return err
	}
	if j.source.Fetcher() == nil {
		j.Cause = "The source has no API key, so the provider could not be asked."
	}
	if j.source.Definition.KeyedByOrder {
		listed, err := tx.Exec(ctx, listResends, j.arguments())
		j.Resend = listed.RowsAffected()
		return err
	}
	return nil
}

func (j *job) checkOrders(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		err = j.step(ctx, func(tx pgx.Tx) error {
			orderIDs, err := postgres.Collect(ctx, tx, pgx.RowTo[string], `
				DELETE FROM run_orders WHERE run_id = $1 AND order_id = ANY (ARRAY(
					SELECT order_id FROM run_orders WHERE run_id = $1 ORDER BY order_id LIMIT $2)) RETURNING order_id`, j.ID, compareBatch)
			if more = len(orderIDs) == compareBatch; err != nil {
				return err
			}
			j.Done += int64(len(orderIDs))
			return j.compare(ctx, tx, rules.Comparison{UnpaidOrders: orderIDs}, nil)
		})
	}
	return err
}
