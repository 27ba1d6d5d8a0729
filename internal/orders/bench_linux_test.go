package orders_test

import (
	"fmt"
	"io"
	"net/http"
	"syscall"
	"testing"

	"tallyhook/internal/dev/apptest"
)

// BenchmarkImportOrders posts a million new orders. Its peak memory is the whole process's, so run it alone.
func BenchmarkImportOrders(b *testing.B) {
	const rows = 1_000_000
	s, round := apptest.Start(b), 0
	for b.Loop() {
		round++
		file, out := io.Pipe()
		go func() {
			chunk := []byte("order_id,amount,currency,customer\n")
			for i := 1; i <= rows; i++ {
				chunk = fmt.Appendf(chunk, "order-%d-%09d,%d.99,USD,customer-%d@example.com\n", round, i, i%5000, i)
				if i%1000 == 0 {
					_, _ = out.Write(chunk) // The request reports the failure.
					chunk = chunk[:0]
				}
			}
			_ = out.Close()
		}()
		request := apptest.Must(http.NewRequestWithContext(b.Context(), http.MethodPost, s.URL+"/api/v1/orders/import", file))(b)
		request.Header.Set("Authorization", "Bearer "+apptest.AdminToken)
		response := apptest.Must(http.DefaultClient.Do(request))(b)
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			b.Fatal(response.Status)
		}
	}
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(usage.Maxrss)*1024/1e6, "peak-MB")
	b.ReportMetric(float64(usage.Utime.Nano()+usage.Stime.Nano())/1e9, "server-cpu-s")
	if stored := s.Scalar(`SELECT count(*) FROM orders`); stored != int64(round)*rows {
		b.Fatalf("%d orders were stored", stored)
	}
}
