package metrics_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/metrics"
	"tallyhook/internal/notify"
	"tallyhook/internal/provider"
)

const token = "metrics-token-0123456789"

func withToken(config *app.Config, _ *app.Environment) { config.MetricsToken = token }

func scrape(t *testing.T, server *apptest.Server, token string) dashboardtest.Page {
	return dashboardtest.NewVisitor(t, server.URL).Send(http.MethodGet, "/metrics", http.Header{"Authorization": {"Bearer " + token}}, nil)
}

func expectLines(t *testing.T, server *apptest.Server, lines ...string) {
	t.Helper()
	for _, line := range lines {
		expect.Eventually(t, "the metrics hold "+line, func() bool { return strings.Contains(scrape(t, server, token).Body, "\ntallyhook_"+line+"\n") })
	}
}

func TestMetricsCountWhatHappensUnderBoundedLabels(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t, withToken)
	shopApp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer shopApp.Close()
	apptest.Must(server.Notify.Save(t.Context(), audit.System, notify.Change{Name: "app", Settings: notify.Settings{URL: shopApp.URL, Payments: true}}))(t)
	server.Connect("shop", "mercanpay").Send(apptest.Paid("inv_1", "order-1", "10.00", "USD"))
	server.Post("shop", provider.Request{})
	for i := range 7 {
		server.Post(fmt.Sprint("invented", i), provider.Request{})
	}
	if err := server.Alerts.Evaluate(t.Context()); err != nil {
		t.Fatal(err)
	}
	expectLines(t, server,
		`deliveries_total{code="200",source="shop"} 1`, `deliveries_total{code="400",source="shop"} 1`, `deliveries_total{code="404",source="(unknown)"} 7`,
		`delivery_duration_seconds_count{source="shop"} 2`, `events_total{decision="applied",source="shop"} 1`,
		`notification_attempts_total{destination="app",outcome="delivered"} 1`, `notifications_pending{destination="app"} 0`,
		`alerts_open{kind="unknown_source"} 1`, `database_up 1`, `events_pending 0`, `mismatches_open 0`, `build_info{version="test"} 1`)
	scrape(t, server, apptest.AdminToken).Expect(http.StatusOK, "tallyhook_source_last_verified_timestamp_seconds").Lacks("invented")
	scrape(t, server, "wrong").Expect(http.StatusUnauthorized)
	scrape(t, server.Another(), "").Expect(http.StatusUnauthorized)
}

func TestADatabaseThatTakesNoWritesIsReported(t *testing.T) {
	t.Parallel()
	server, elsewhere := apptest.Start(t, withToken), pgtest.New(t)
	name := strings.TrimPrefix(apptest.Must(url.Parse(server.DatabaseURL))(t).Path, "/")
	alter := func(change string) {
		pgtest.Exec(t, elsewhere, "ALTER DATABASE "+pgx.Identifier{name}.Sanitize()+" "+change)
	}
	visitor := dashboardtest.NewVisitor(t, server.URL)
	expectProblem := func(problem, sentence string) {
		t.Helper()
		visitor.Get("/readyz").Expect(http.StatusServiceUnavailable, sentence)
		visitor.Get("/healthz").Expect(http.StatusOK)
		scrape(t, server, token).Expect(http.StatusOK, "tallyhook_database_up 0", `tallyhook_database_problem{problem="`+problem+`"} 1`)
	}
	visitor.Get("/readyz").Expect(http.StatusOK)

	alter("ALLOW_CONNECTIONS false")
	expect.Eventually(t, "its connections are gone", func() bool {
		return apptest.Must(elsewhere.Exec(t.Context(), `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = $1`, name))(t).RowsAffected() == 0
	})
	server.Post("nobody", provider.Request{})
	expectProblem("unreachable", "cannot be reached")
	expectLines(t, server, `deliveries_total{code="503",source="(unknown)"} 1`)

	alter("SET default_transaction_read_only = on")
	alter("ALLOW_CONNECTIONS true")
	expectProblem("read_only", "read-only")
	alter("RESET default_transaction_read_only")
	visitor.Get("/readyz").Expect(http.StatusOK)

	// The sessions that began while it was read-only stay so, and must be replaced.
	expect.Eventually(t, "the pool can write", func() bool {
		_, err := server.Pool.Exec(t.Context(), `
			CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
			CREATE TRIGGER fail BEFORE INSERT ON deliveries EXECUTE FUNCTION fail()`)
		return err == nil
	})
	// The probe's own writes succeed here, as they do when only the deliveries' tablespace is full.
	expect.Eventually(t, "a webhook finds the disk full", func() bool {
		server.Post("nobody", provider.Request{})
		return strings.Contains(visitor.Get("/readyz").Body, "disk is full")
	})
	expectProblem("disk_full", "disk is full")
}

func TestCountingAWebhookAllocatesNothing(t *testing.T) {
	counts := metrics.New("test")
	allocations := testing.AllocsPerRun(1000, func() {
		counts.Answered("shop", http.StatusOK, time.Millisecond)
		counts.Answered("", http.StatusNotFound, time.Millisecond)
		counts.Decided("shop", deliveries.Applied)
		counts.Attempted("app", notify.Attempt{Code: http.StatusOK})
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func BenchmarkWebhook(b *testing.B) {
	counts := metrics.New("test")
	for b.Loop() {
		counts.Answered("shop", http.StatusOK, time.Millisecond)
		counts.Decided("shop", deliveries.Applied)
	}
}
