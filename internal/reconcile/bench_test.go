package reconcile_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/dev/testbed"
	"tallyhook/internal/provider/catalog"
	"tallyhook/internal/simulator"
)

// BenchmarkRun measures the real program, as a process of its own, against a simulated provider on loopback:
// a run that must credit every record, then one that finds the books right, then the same records as a statement.
func BenchmarkRun(b *testing.B) {
	binary := filepath.Join(b.TempDir(), "tallyhook")
	if err := testbed.Build(b.Context(), binary); err != nil {
		b.Fatal(err)
	}
	for _, size := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				benchmarkRuns(b, binary, size)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func benchmarkRuns(b *testing.B, binary string, size int) {
	definition, _ := catalog.Find("cryptomerchant")
	account := apptest.Must(simulator.New(definition, simulator.Credentials{}))(b)
	var statement strings.Builder
	statement.WriteString("id,order_id,amount,currency\n")
	for _, report := range invoices(size) {
		account.Put(report)
		fmt.Fprintf(&statement, "%s,%s,10.00,USD\n", report.PaymentID, report.OrderID)
	}
	api := httptest.NewServer(account)
	defer api.Close()
	server := apptest.Must(testbed.Serve(b.Context(), os.Stderr, binary, pgtest.URL(b)))(b)
	defer func() { _ = server.Stop() }()
	call := func(method, path, body string) []byte {
		return apptest.Must(server.Call(b.Context(), method, "/api/v1"+path, body))(b)
	}
	call(http.MethodPut, "/sources/shop", fmt.Sprintf(`{"provider":"cryptomerchant","secrets":[%q],"api_key":%q,"api_base_url":%q}`,
		account.Secret, account.APIKey, account.Config(api.URL).APIBaseURL))

	measure := func(name, path, body string, repaired int) {
		var run struct {
			ID, Compared, Repaired, Open int
			Status, Summary              string
			CreatedAt                    time.Time `json:"created_at"`
			FinishedAt                   time.Time `json:"finished_at"`
		}
		var peak float64
		for reply := call(http.MethodPost, path, body); ; reply = call(http.MethodGet, fmt.Sprint("/reconciliations/", run.ID), "") {
			peak = max(peak, apptest.Must(server.ResidentMB(b.Context()))(b))
			if err := json.Unmarshal(reply, &run); err != nil || !run.FinishedAt.IsZero() {
				break
			}
			time.Sleep(100 * time.Millisecond)
		}
		if run.Status != "complete" || run.Compared != size || run.Repaired != repaired || run.Open != 0 {
			b.Fatalf("the %s run is %s: %s", name, run.Status, run.Summary)
		}
		b.ReportMetric(run.FinishedAt.Sub(run.CreatedAt).Seconds(), name+"-s")
		b.ReportMetric(peak, name+"-peak-MB")
	}
	measure("repair", "/reconciliations", `{"source":"shop"}`, size)
	measure("clean", "/reconciliations", `{"source":"shop"}`, 0)
	measure("statement", "/reconciliations/statement?source=shop"+thisWeek(), statement.String(), 0)
}
