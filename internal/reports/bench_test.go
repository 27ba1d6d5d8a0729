package reports_test

import (
	"context"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/dev/testbed"
)

// BenchmarkMillionEntries runs the built server on one month of 1,000,000 entries, from
// four sources in three currencies. peak-MB is the server's resident size, sampled ten times a second.
func BenchmarkMillionEntries(b *testing.B) {
	binary, databaseURL := filepath.Join(b.TempDir(), "tallyhook"), pgtest.URL(b)
	apptest.Must(0, testbed.Build(b.Context(), binary))(b)
	db := pgtest.Open(b, databaseURL)
	apptest.Must(db.Exec(b.Context(), bookFrom(`
		SELECT at, 'shop-' || floor(random() * 4) AS source, CASE WHEN random() < 0.03 THEN 'refund' ELSE kind END AS kind, amount,
		       (ARRAY['USD', 'EUR', 'TRY'])[1 + floor(random() * 3)] AS currency, fee, test FROM (`+manyCredits+`) many`), 1_000_000))(b)
	serve := func() *testbed.Process {
		return apptest.Must(testbed.Serve(b.Context(), b.Output(), binary, databaseURL, "--time-zone=Europe/Istanbul"))(b)
	}
	first := serve() // It makes the admin and folds the sums.
	expect.Eventually(b, "the sums are folded", func() (folded bool) {
		return db.QueryRow(b.Context(), `SELECT NOT EXISTS (SELECT FROM entry_sum_changes)`).Scan(&folded) == nil && folded
	})
	apptest.Must(0, first.Stop())(b)
	apptest.Must(db.Exec(b.Context(), `VACUUM ANALYZE`))(b)

	for _, route := range [][2]string{
		{"month", "/reports?month=2026-11"}, {"year", "/reports?from=2026-01-01&to=2027-01-01"},
		{"csv", "/exports/credits.csv?kind=all"}, {"xlsx", "/exports/credits.xlsx?kind=all"},
	} {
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
}

func peakMB(ctx context.Context, server *testbed.Process) (peak float64) {
	for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		if resident, err := server.ResidentMB(ctx); err == nil {
			peak = max(peak, resident)
		}
	}
	return peak
}
