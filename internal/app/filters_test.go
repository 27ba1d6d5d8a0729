package app_test

import (
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// The rows' times are out of the order of their ids, and some are equal, so blocks overlap and pages end inside them.
func TestFiltersWithoutAnIndexFindEveryRow(t *testing.T) {
	t.Parallel()
	ctx, pool := t.Context(), pgtest.New(t)
	pgtest.Exec(t, pool, `
		CREATE VIEW made AS SELECT n, '2026-01-01Z'::timestamptz + (n / 3 - n % 7 * 20) * interval '1 hour' AS at,
			CASE WHEN n % 4 = 0 THEN 'b' ELSE 'a' END AS source FROM generate_series(1, 700) n;
		INSERT INTO deliveries (id, received_at, source, type, status, decision, code, secret, latency_us, size, reason, event_id, payment_id, order_id, reported_state, terms)
		SELECT n, at, source, '', 'processed', 'applied', 200, 1, CASE WHEN n % 150 = 0 THEN 9 ELSE 1000 + n % 11 END, 0, '', '', '', '', '', '{}' FROM made;
		INSERT INTO payments (source, payment_id, facts, standing, credited_currency, via, event_key, confirmed, holds_order, version,
			first_seen_at, changed_at, order_id, state, test, currency, refunded_amount, payment_term)
		SELECT source, n, '{}', 'unpaid', '', '', '', false, false, 1, at, at, '', '', false, '', 0, n FROM made ORDER BY n;
		INSERT INTO entries (payment, source, kind, amount, currency, test, booked_at, effective_at, via, event_key, confirmed, notifications,
			coin, network_fee, overpaid, provider_fee, provider_fee_currency)
		SELECT n, source, 'credit', 1, 'USD', n % 5 = 0, at, at - n * interval '1 hour', '', '', false, 0,
			CASE WHEN n % 130 = 0 THEN 'BTC' ELSE 'USDT' END, (n % 13 = 0)::int, (n % 200 = 0)::int, (n % 20 = 0)::int, 'EUR' FROM made ORDER BY n;
		INSERT INTO late_entries (entry, booked_at, effective_at, month) SELECT id, booked_at, effective_at, '2025-11' FROM entries WHERE id % 9 = 0;
		INSERT INTO audit_entries (at, actor, action, subject, reason)
		SELECT at, CASE WHEN n % 30 = 0 THEN 'ida@example.com' ELSE '' END, source, CASE WHEN n % 20 = 0 THEN 'user ida@example.com' ELSE '' END, '' FROM made`)

	listDeliveries := func(query url.Values, request listing.Request) (ids []int64, next listing.Cursor) {
		filter := apptest.Must(listing.Parse(query, time.UTC, deliveries.ReadFilter))(t)
		page := apptest.Must(deliveries.List(ctx, pool, filter, request))(t)
		for _, d := range page.Rows {
			ids = append(ids, d.ID)
		}
		return ids, page.Next
	}
	listEntries := func(query url.Values, request listing.Request) (ids []int64, next listing.Cursor) {
		filter := apptest.Must(listing.Parse(query, time.UTC, ledger.ReadEntryFilter))(t)
		page := apptest.Must(ledger.ListEntries(ctx, pool, filter, request))(t)
		for _, e := range page.Rows {
			ids = append(ids, e.ID)
		}
		return ids, page.Next
	}
	listAudit := func(query url.Values, request listing.Request) (ids []int64, next listing.Cursor) {
		page := apptest.Must(audit.List(ctx, pool, apptest.Must(listing.Parse(query, time.UTC, audit.ReadFilter))(t), request))(t)
		for _, e := range page.Rows {
			ids = append(ids, e.ID)
		}
		return ids, page.Next
	}
	cases := []struct {
		list        func(url.Values, listing.Request) ([]int64, listing.Cursor)
		query, rows string
	}{
		{listDeliveries, "latency_ms=1.003", `deliveries WHERE latency_us = 1003 ORDER BY received_at`},
		{listDeliveries, "latency_ms=0.009&source=b", `deliveries WHERE latency_us = 9 AND source = 'b' ORDER BY received_at`},
		{listDeliveries, "latency_ms=1&from=2026-01-02&to=2026-01-05",
			`deliveries WHERE latency_us = 1000 AND received_at >= '2026-01-02Z' AND received_at < '2026-01-05Z' ORDER BY received_at`},
		{listEntries, "with=network_fee", `entries WHERE network_fee <> 0 ORDER BY booked_at`},
		{listEntries, "with=network_fee&unit=BTC&source=a", `entries WHERE network_fee <> 0 AND coin = 'BTC' AND source = 'a' ORDER BY booked_at`},
		{listEntries, "with=overpaid&mode=test", `entries WHERE overpaid <> 0 AND test ORDER BY booked_at`},
		{listEntries, "with=provider_fee&unit=EUR&by=effective&to=2025-12-25", `entries WHERE provider_fee <> 0 AND effective_at < '2025-12-25Z' ORDER BY effective_at`},
		{listEntries, "adjusts=2025-11&source=b&by=effective", `entries WHERE id % 9 = 0 AND source = 'b' ORDER BY effective_at`},
		{listAudit, "user=Ida@example.com&action=b", `audit_entries WHERE actor || subject <> '' AND action = 'b' ORDER BY at`},
	}
	for _, summarized := range []int64{300, 700} {
		expect.NoError(t, deliveries.Blocks().Summarize(ctx, pool, summarized))
		expect.NoError(t, ledger.EntryBlocks().Summarize(ctx, pool, summarized))
		for _, c := range cases {
			var got []int64
			for request := (listing.Request{Limit: 10}); len(got) == 0 || !request.After.IsZero(); {
				var ids []int64
				if ids, request.After = c.list(apptest.Must(url.ParseQuery(c.query))(t), request); len(ids) == 0 {
					t.Fatalf("%s has an empty page", c.query)
				}
				got = append(got, ids...)
			}
			if want := apptest.Must(postgres.Collect(ctx, pool, pgx.RowTo[int64], `SELECT id FROM `+c.rows+` DESC, id DESC`))(t); !slices.Equal(got, want) {
				t.Errorf("with %d rows summarized, %s lists %v, want %v", summarized, c.query, got, want)
			}
		}
	}

	pgtest.Exec(t, pool, `DELETE FROM deliveries WHERE id < 256`)
	expect.NoError(t, deliveries.Blocks().Summarize(ctx, pool, 700))
	pgtest.Expect(t, pool, `SELECT min(first_id) || ' to ' || max(last_id) FROM delivery_blocks`, "225 to 672")
}
