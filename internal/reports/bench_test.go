package reports_test

import (
	"context"
	"flag"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/dev/testbed"
	"tallyhook/internal/platform/keyring"
)

// BenchmarkMillionEntries runs the built server on one month of 1,000,000 entries, from
// four sources in three currencies. peak-MB is the server's resident size, sampled ten times a second.
func BenchmarkMillionEntries(b *testing.B) {
	benchmarkRoutes(b, func(db *pgxpool.Pool) {
		apptest.Must(db.Exec(b.Context(), bookFrom(`
			SELECT at, 'shop-' || floor(random() * 4) AS source, CASE WHEN random() < 0.03 THEN 'refund' ELSE kind END AS kind, amount,
			       (ARRAY['USD', 'EUR', 'TRY'])[1 + floor(random() * 3)] AS currency, fee, test FROM (`+manyCredits+`) many`), 1_000_000))(b)
	}, [][2]string{
		{"month", "/reports?month=2026-11"}, {"year", "/reports?from=2026-01-01&to=2027-01-01"},
		{"csv", "/exports/credits.csv?kind=all"}, {"xlsx", "/exports/credits.xlsx?kind=all"},
	})
}

var journalSales = flag.Int("journal-sales", 1_000_000, "how many sales BenchmarkJournal posts")

// BenchmarkJournal runs the built server on one month of sales, each with its entry and its movement. It also times the month-end page.
func BenchmarkJournal(b *testing.B) {
	const journal = "/exports/journal.csv?month=2026-11"
	const movementColumns = `source, movement_id, kind, type, description, occurred_at, effective_at, adjusts, recorded_at,
		gross, fee, currency, estimated, payment_id, record_id, payout_id, from_api`
	databaseURL := benchmarkRoutes(b, func(db *pgxpool.Pool) {
		apptest.Must(db.Exec(b.Context(), bookFrom(manyCredits), *journalSales))(b)
		apptest.Must(db.Exec(b.Context(), `
			INSERT INTO movements (`+movementColumns+`)
			SELECT source, 'txn_' || id, 'payment', 'charge', '', booked_at, booked_at, '', booked_at, amount, 0.88, currency, false, 'inv_' || payment, '', '', true FROM entries;
			INSERT INTO movement_spans VALUES ('shop', '2026-11-01 00:00Z', '2026-12-01 00:00Z', false, '2026-12-01 00:00Z')`))(b)
	}, [][2]string{{"csv", journal}, {"hledger", journal + "&layout=hledger"}, {"daily", journal + "&by=day"}, {"daily-xero", journal + "&by=day&layout=xero"}})

	s := apptest.StartOn(b, databaseURL, func(config *app.Config, environment *app.Environment) {
		config.TimeZone, environment.Keys = "Europe/Istanbul", apptest.Must(keyring.New(testbed.SecretKey))(b)
	})
	finance := s.As(auth.RoleFinance)
	// The month end looks at each dispute by itself, so one sale in two hundred gets one that is still open.
	s.Exec(`
		WITH disputed AS (SELECT * FROM entries WHERE id % 200 = 0), opened AS (
			INSERT INTO disputes (payment, provider_id, number, source, status, test, amount, currency, created_at)
			SELECT payment, 'dp_' || id, 0, source, 'open', false, amount, currency, booked_at FROM disputed)
		INSERT INTO movements (` + movementColumns + `)
		SELECT source, 'txn_dp_' || id, 'dispute', 'dispute', '', booked_at, booked_at, '', booked_at, -amount, 15, currency, false, 'inv_' || payment, 'dp_' || id, '', true FROM disputed`)
	for _, page := range [][3]string{
		{"page", "/journal?month=2026-11", "Trial balance"}, {"refusal", "/journal/files?month=2026-11&layout=xero", "Too many lines"},
		{"month-end", "/month-end?month=2026-11", "Timing"}, {"differences", "/month-end/2026-11/differences?source=shop&currency=USD&kind=payment", "No differences"},
	} {
		b.Run(page[0], func(b *testing.B) {
			for b.Loop() {
				finance.Get(page[1]).Expect(http.StatusOK, page[2])
			}
		})
	}
}

// benchmarkRoutes fills a database, times each named route of the API on a server of its own, and returns the database's address.
func benchmarkRoutes(b *testing.B, fill func(*pgxpool.Pool), routes [][2]string) string {
	binary, databaseURL := filepath.Join(b.TempDir(), "tallyhook"), pgtest.URL(b)
	apptest.Must(0, testbed.Build(b.Context(), binary))(b)
	db := pgtest.Open(b, databaseURL)
	fill(db)
	serve := func() *testbed.Process {
		return apptest.Must(testbed.Serve(b.Context(), b.Output(), binary, databaseURL, "--time-zone=Europe/Istanbul"))(b)
	}
	first := serve() // It makes the admin and folds the sums.
	expect.Eventually(b, "the sums are folded", func() (folded bool) {
		return db.QueryRow(b.Context(), `SELECT NOT EXISTS (SELECT FROM entry_sum_changes)`).Scan(&folded) == nil && folded
	})
	apptest.Must(0, first.Stop())(b)
	apptest.Must(db.Exec(b.Context(), `VACUUM ANALYZE`))(b)

	for _, route := range routes {
		server := serve()
		b.Run(route[0], func(b *testing.B) {
			ctx, stop := context.WithCancel(b.Context())
			peak := make(chan float64)
			go func() { peak <- peakMB(ctx, server) }()
			defer func() {
				stop()
				b.ReportMetric(<-peak, "peak-MB")
			}()
			for b.Loop() {
				b.SetBytes(int64(len(apptest.Must(server.Call(ctx, http.MethodGet, "/api/v1"+route[1], ""))(b))))
			}
		})
		apptest.Must(0, server.Stop())(b)
	}
	return databaseURL
}

func peakMB(ctx context.Context, server *testbed.Process) (peak float64) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if resident, err := server.ResidentMB(ctx); err == nil {
			peak = max(peak, resident)
		}
	}
	return peak
}
