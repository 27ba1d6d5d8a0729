package bench

import (
	"context"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/listing"
)

// fillLaterTables adds what the release's benchmark did not store, so that every page has rows in proportion.
// It follows either a fill of the release's tables or an upgrade of them.
func fillLaterTables(ctx context.Context, pool *pgxpool.Pool, h history) error {
	// The small tables go by these bounds, since an upgraded database holds the payments of its load too.
	bounds := fmt.Sprintf(`CREATE VIEW history AS SELECT %d AS payments, '%s'::timestamptz AS starts_at, '%s'::timestamptz AS ends_at`,
		h.payments(), h.timeOf(0).Format(time.RFC3339Nano), h.timeOf(h.payments()).Format(time.RFC3339Nano))
	for _, blocks := range []listing.Blocks{deliveries.Blocks(), ledger.EntryBlocks()} {
		if err := blocks.Summarize(ctx, pool, math.MaxInt64); err != nil {
			return err
		}
	}
	return fillTables(ctx, pool, h, laterTables(), bounds, `ANALYZE`, fillAfterSale, fillPayouts, fillBank, fillRuns, fillStaffWork, `DROP VIEW history`)
}

func (p storedPayment) payoutID() string { return "po_" + p.source + "_" + p.at[:len(time.DateOnly)] }

func laterTables() []table {
	return []table{
		{"payment_terms", "term, first_seen_at, payment", func(w io.Writer, p storedPayment) {
			row(w, "%d|%s|%d", listing.Term(p.email()), p.at, p.n)
			row(w, "%d|%s|%d", ledger.Last4Term(p.last4()), p.at, p.n)
		}},
		{"provider_sales", "payment_id, source, paid_on, amount, currency, from_api, stated_at", func(w io.Writer, p storedPayment) {
			row(w, "%s|%s|%s|49.90|USD|t|%[3]s", p.id, p.source, p.at)
		}},
		{"movements", `movement_id, kind, gross, fee, charged, charged_currency, record_id, adjusts,
			source, type, description, occurred_at, effective_at, recorded_at, currency, estimated, payment_id, payout_id, from_api`, writeMovements},
	}
}

// writeMovements gives the largest source a fee on one sale in 10,000, and the others a fee on each.
func writeMovements(w io.Writer, p storedPayment) {
	shared := fmt.Sprintf("%s|charge||%s|%[2]s|%[2]s|USD|f|%s|%s|t", p.source, p.at, p.id, p.payoutID())
	fee, charged, adjusts := "1.75", `\N|\N`, ""
	if p.source == "shop" && p.n%10_000 != 9 {
		fee = "0"
	}
	if p.n%5000 == 8 {
		charged = "45.00|EUR"
	}
	if p.n%20_000 == 11 {
		adjusts = "2020-01"
	}
	row(w, "txn_%016x|payment|49.90|%s|"+charged+"||%s|"+shared, scatter(p.n), fee, adjusts)
	if p.refunded() {
		row(w, `txr_%016x|refund|-10.00|0|\N|\N|%s||`+shared, scatter(p.n), p.refundID())
	}
}

// fillAfterSale finds its refunds and disputes there already after an upgrade.
const fillAfterSale = `
	INSERT INTO refunds (payment, provider_id, number, source, status, test, amount, currency, created_at)
	SELECT id, 're' || substr(payment_id, 4), 0, source, 'succeeded', test, refunded_amount, currency, first_seen_at
	FROM history, generate_series(2, history.payments, 50) n JOIN payments ON id = n ON CONFLICT DO NOTHING;

	INSERT INTO disputes (payment, provider_id, number, source, status, test, currency, created_at)
	SELECT id, '', 1, source, CASE WHEN n % 20000 = 4 THEN 'open' ELSE 'won' END, test, currency, first_seen_at
	FROM history, generate_series(4, history.payments, 1000) n JOIN payments ON id = n ON CONFLICT DO NOTHING;

	INSERT INTO late_entries (entry, booked_at, month)
	SELECT id, booked_at, to_char(booked_at - interval '1 month', 'YYYY-MM') FROM entries WHERE kind = 'refund' AND payment % 250 = 2`

// fillPayouts pays each source's takings out daily.
const fillPayouts = `
	INSERT INTO payouts (source, payout_id, amount, currency, status, created_at, arrival_date, reference, descriptor, manual, was_paid,
	                     failure_reason, line_count, line_total, from_api)
	SELECT source, 'po_' || source || '_' || day::date, sum(gross - fee), currency, 'paid', day + interval '1 day', day::date + 1,
	       upper(left(md5(source || day), 12)), 'SHOP', false, true, '', sum(movements), sum(gross - fee), true
	FROM movement_sums GROUP BY day, source, currency ORDER BY day;

	INSERT INTO movements (source, movement_id, kind, type, description, occurred_at, effective_at, adjusts, recorded_at, gross, fee, currency,
	                       estimated, payment_id, record_id, payout_id, from_api)
	SELECT source, 'txn_' || payout_id, 'payout', 'payout', '', created_at, created_at, '', created_at, -amount, 0, currency, false, '', payout_id, '', true
	FROM payouts;

	INSERT INTO movement_spans SELECT DISTINCT source, starts_at, ends_at, false, ends_at FROM payouts, history;
	INSERT INTO stated_balances (source, currency, at, amount, stated_by, recorded_at)
	SELECT source, 'USD', starts_at, 0, 'api', starts_at FROM movement_spans`

// fillBank has a statement for each week, with a line for each payout and another for every 50 payments.
const fillBank = `
	INSERT INTO bank_accounts VALUES ('main', now());
	INSERT INTO bank_statements (account, currency, first_day, last_day, uploaded_by, uploaded_at)
	SELECT 'main', 'USD', week::date, week::date + 6, 'finance@example.com', week + interval '7 days'
	FROM history, generate_series(starts_at, ends_at + interval '2 days', '7 days') week;

	INSERT INTO bank_lines (account, key, statement, booked_on, amount, currency, reference, text)
	SELECT 'main', decode(md5(reference), 'hex'), s.id, day, amount, 'USD', reference, text FROM (
		SELECT arrival_date, amount, reference, 'PAYOUT ' || descriptor FROM payouts
		UNION ALL
		SELECT (starts_at + (ends_at - starts_at) * n / payments)::date, -(n % 99991) / 100.0::numeric(4, 1) - 1, 'INV-' || n, 'Card payment to supplier ' || n % 700
		FROM history, generate_series(1, payments, 50) n
	) lines (day, amount, reference, text) JOIN bank_statements s ON day BETWEEN first_day AND last_day ORDER BY day;
	INSERT INTO bank_statement_lines SELECT statement, id, key, reference, text FROM bank_lines;

	INSERT INTO bank_matches (payout, line, returned, difference, explanation, effective_at, matched_by, matched_at)
	SELECT payouts.id, bank_lines.id, false, 0, '', booked_on, 'system', booked_on FROM payouts JOIN bank_lines USING (reference)`

// fillRuns reconciles each source every six hours. Runs recovered one event in 1,000, and as many came in batches.
const fillRuns = `
	INSERT INTO runs (source, method, since, until, dry_run, actor, due_at, status, kept_sales, created_at, finished_at)
	SELECT source, 'list', at - interval '3 days', at, false, 'system', at, CASE WHEN random() < 0.002 THEN 'incomplete' ELSE 'complete' END, true, at, at
	FROM movement_spans, generate_series(starts_at, ends_at, '6 hours') at ORDER BY at;

	UPDATE mismatches SET run_id = 1 WHERE id % 2 = 1;
	INSERT INTO run_findings (run_id, outcome, kind, mismatch_id, payment_id, order_id, summary, amount, currency, cause)
	SELECT run_id, 'open', kind, id, payment_id, order_id, summary, amount, currency, '' FROM mismatches WHERE run_id = 1;

	UPDATE deliveries SET recovered_by = 1 + id / 10000 WHERE id = ANY (ARRAY(SELECT generate_series(500, 2 * payments, 1000) FROM history));
	UPDATE deliveries SET batch_id = id - id % 10000 + 1, batch_position = id % 10000, batch_size = 10
	WHERE id = ANY (ARRAY(SELECT first + n FROM history, generate_series(0, 2 * payments, 10000) first, generate_series(1, 10) n))`

// fillStaffWork adds a note for every 200 payments, a task and an audited decision for every 1,000, and an alert for every 2,000.
const fillStaffWork = `
	INSERT INTO notes (source, payment_id, kind, actor, text, at)
	SELECT source, payment_id, 'note', 'support@example.com', 'The customer asked about this.', first_seen_at
	FROM history, generate_series(1, history.payments, 200) n JOIN payments ON id = n;

	INSERT INTO tasks (kind, title, actor, params, fingerprint, status, created_at, finished_at)
	SELECT 'export', 'Export credits', 'finance@example.com', '{}', '', 'done', at, at FROM notes WHERE id % 5 = 0;

	INSERT INTO audit_entries (at, actor, action, subject, reason)
	SELECT at, 'finance@example.com', 'mismatch.dismiss', 'mismatch ' || id, 'Checked.' FROM notes WHERE id % 5 = 0;

	INSERT INTO alerts (kind, source, destination, title, detail, cause, link, opened_at, resolved_at, told_at)
	SELECT 'rejected', source, '', 'Webhooks are being rejected', '', '', '/deliveries', at, at, at FROM notes WHERE id % 10 = 0`
