package reports_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger"
	"tallyhook/internal/payment"
	"tallyhook/internal/reports"
)

func refunded(report payment.Report, total string) payment.Report {
	report.RefundedTotal = payment.MustAmount(total)
	return report
}

func closeMonth(s *apptest.Server, month string) {
	s.Admin.Send(http.MethodPost, "/periods/"+month+"/close", "").Expect(http.StatusOK)
}

func TestALateChangeAdjustsTheNextMonth(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	shop, finance := s.Connect("shop", "stripe", apptest.WithoutKey), s.As(auth.RoleFinance)
	s.SetClock(at("2026-11-20T12:00:00Z"))
	paid := apptest.Paid("pi_1", "order-1", "100.00", "USD")
	shop.Send(paid, refunded(paid, "10.00"))
	finance.Post("/reports/2026-11/close", nil).Expect(http.StatusOK, "has not ended yet")

	s.SetClock(at("2026-12-03T12:00:00Z"))
	s.As(auth.RoleSupport).Post("/reports/2026-11/close", nil).Expect(http.StatusForbidden)
	s.Client(auth.RoleSupport).Send(http.MethodPost, "/periods/2026-11/close", "").Expect(http.StatusForbidden)
	signed := func(page string) url.Values {
		_, form := finance.Get(page + "?month=2026-11").Form("/reports/2026-11/close")
		form.Set("signer", "Chief <b>accountant")
		return form
	}
	stale := signed("/month-end")
	s.SetClock(at("2026-11-21T12:00:00Z"))
	shop.Send(apptest.Paid("pi_2", "order-2", "20.00", "USD"))
	s.SetClock(at("2026-12-03T12:00:00Z"))
	finance.Post("/reports/2026-11/close", stale).Expect(http.StatusOK, "November 2026 was not closed", "USD 2 120.00")
	finance.Post("/reports/2026-11/close", signed("/reports")).
		Expect(http.StatusOK, "November 2026 is closed, with 3 entries", "Signed by Chief <b>accountant (", "USD 2 120.00 -10.00 0.00 110.00")
	s.Admin.Send(http.MethodPost, "/periods/2026-11/close", "").Expect(http.StatusConflict, "already closed")
	s.Admin.Get("/periods").Expect(http.StatusOK, `"month":"2026-11"`, `"entries":3`)
	want(t, "audit entries", s.Scalar(`SELECT count(*) FROM audit_entries WHERE action = 'period.close'`), 1)
	closed, file := s.Admin.Get("/reports?month=2026-11").Body, s.Admin.Get("/exports/report.csv?month=2026-11").Body

	shop.Send(refunded(paid, "35.00"), apptest.Paid("pi_3", "order-3", "7.00", "USD"))
	s.Connect("newer", "stripe")
	s.Order("order-2", "999", "USD")
	want(t, "the closed report", s.Admin.Get("/reports?month=2026-11").Body, closed)
	want(t, "its file", s.Admin.Get("/exports/report.csv?month=2026-11").Body, file)
	december := finance.Get("/reports?month=2026-12").Expect(http.StatusOK, "USD 1 7.00 -25.00 0.00 -18.00", "November 2026 USD 1 -25.00")
	late := links(december.Body, "/credits?adjusts=")
	finance.Get(late[0][0]).Expect(http.StatusOK, "Adjusts November 2026", "-25.00 USD").Lacks("pi_3")
	// The Kind menu is sent with any other filter, so it must not start at credits.
	kind := regexp.MustCompile(`(?s)name="kind".*?value="(\w*)" selected`).FindStringSubmatch(finance.Get("/credits").Body)[1]
	finance.Get("/credits?with=late_change&kind="+kind).Expect(http.StatusOK, "-25.00 USD")
	finance.Get("/credits?then=/exports/credits.csv").Expect(http.StatusOK, ",refund,-25.00,")
	finance.Get("/exports").Expect(http.StatusOK, "Report Totals by currency")
	want(t, "adjustments", valuesOf(getCSV(t, s, "report.csv?month=2026-12"), "adjustments"), "-25.00")
	want(t, "adjusted months", valuesOf(getCSV(t, s, "credits.csv?with=late_change"), "adjusts"), "2026-11")
	finance.Post("/reports/2026-11/verify", nil).Expect(http.StatusOK, "November 2026 is intact")

	s.SetClock(at("2027-01-02T00:00:00Z"))
	closeMonth(s, "2026-12")
	finance.Get("/reports?month=2026-12").Expect(http.StatusOK, "November 2026 USD 1 -25.00")
	for _, found := range apptest.Must(reports.VerifyClosed(t.Context(), s.Pool))(t) {
		want(t, found.Sentence(), found.Intact(), true)
	}
}

func TestASlowClockCannotBookIntoAClosedMonth(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	shop := s.Connect("shop", "stripe", apptest.WithoutKey)
	s.SetClock(at("2026-12-01T00:00:01Z"))
	closeMonth(s, "2026-11")
	s.SetClock(at("2026-11-30T23:00:00Z"))
	shop.Send(apptest.Paid("pi_1", "order-1", "5.00", "USD"))
	want(t, "booked", s.Credits()[0].BookedAt.UTC(), at("2026-12-01T00:00:00Z"))
	want(t, "credited", s.Payment("shop", "pi_1").CreditedAt.UTC(), at("2026-12-01T00:00:00Z"))
	want(t, "December", getReport(s, "month=2026-12").In("USD").Payments, 1)

	for statement, refusal := range map[string]string{
		bookFrom(`SELECT timestamptz '2026-11-05' AS at, 'shop' AS source, 'credit' AS kind, 1 AS amount, 'USD' AS currency, 0 AS fee, false AS test`): "2026-11 is closed",
		`DELETE FROM closed_periods`: "append-only",
	} {
		if _, err := s.Pool.Exec(t.Context(), statement); err == nil || !strings.Contains(err.Error(), refusal) {
			t.Errorf("got %v, want %q", err, refusal)
		}
	}
}

func TestACommitThatRacesTheCloseIsInIt(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.SetClock(at("2026-12-01T00:00:01Z"))
	writer := apptest.Must(s.Pool.Begin(t.Context()))(t)
	defer writer.Rollback(t.Context())
	apptest.Must(0, ledger.Lock(t.Context(), writer))(t)
	apptest.Must(writer.Exec(t.Context(), bookFrom(
		`SELECT timestamptz '2026-11-30 23:59:59.9Z' AS at, 'shop' AS source, 'credit' AS kind, 3 AS amount, 'USD' AS currency, 0 AS fee, false AS test`)))(t)

	closed := make(chan error)
	go func() {
		_, err := s.Reports.Close(t.Context(), audit.System, "2026-11", "")
		closed <- err
	}()
	expect.Eventually(t, "the close has added up and waits for the lock", func() bool {
		return s.Scalar(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory' AND query LIKE '%xact_lock($1)'`) > 0
	})
	apptest.Must(0, writer.Commit(t.Context()))(t)
	apptest.Must(0, <-closed)(t)
	want(t, "net", getReport(s, "month=2026-11").In("USD").Net.String(), "3")
	s.Admin.Send(http.MethodPost, "/periods/2026-11/verify", "").Expect(http.StatusOK, `"intact":true`, `"entries":1`)
}

func TestAChangeOfZoneMovesNoClosedMonthAndLosesNoEntry(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.SetClock(at("2027-01-05T00:00:00Z"))
	for i, moment := range []string{"2026-10-31T22:00:00Z", "2026-11-30T21:30:00Z", "2026-12-01T03:00:00Z"} {
		book(s, entry{at: at(moment), source: "shop", kind: "credit", amount: fmt.Sprint(1 << i), currency: "USD"})
	}
	closeMonth(s, "2026-11")
	closed := s.Admin.Get("/reports?month=2026-11").Body
	for _, zone := range []string{"Europe/Istanbul", "America/New_York"} {
		moved := s.Another(inZone(zone))
		want(t, "November in "+zone, moved.Admin.Get("/reports?month=2026-11").Body, closed)
		want(t, "its file", valuesOf(getCSV(t, moved, "report.csv?month=2026-11"), "time_zone"), "UTC")
		want(t, "October in "+zone, getReport(moved, "month=2026-10").In("USD").Net.String(), "1")
		want(t, "December in "+zone, getReport(moved, "month=2026-12").In("USD").Net.String(), "4")
		if zone == "America/New_York" {
			closeMonth(moved, "2026-12")
		}
		moved.Stop()
	}
	want(t, "December, closed", getReport(s, "month=2026-12").In("USD").Net.String(), "4")
}

func TestVerifyFindsAnAlteredMonth(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.SetClock(at("2026-12-05T00:00:00Z"))
	booked := at("2026-11-05T00:00:00Z")
	book(s, entry{at: booked, source: "shop", kind: "credit", amount: "1.50", currency: "USD"},
		entry{at: booked, source: "shop", kind: "credit", amount: "9", currency: "USD", test: true})
	s.Admin.Send(http.MethodPost, "/periods/2026-11/verify", "").Expect(http.StatusNotFound, "is not closed")
	closeMonth(s, "2026-11")
	documented := fmt.Sprintf("1:1,16:%d,4:shop,5:inv_1,6:credit,4:1.50,3:USD,4:USDT,0:,0:,0:,0:,", booked.UnixMicro())
	s.Admin.Get("/periods").Expect(http.StatusOK, fmt.Sprintf("%x", sha256.Sum256([]byte(documented))))

	s.Exec(`ALTER TABLE entries DISABLE TRIGGER append_only`)
	for _, step := range []struct {
		statement string
		problems  int
	}{
		{`UPDATE payments SET payment_id = payment_id || 'x'`, 1},
		{`UPDATE entries SET amount = 2`, 2},
		{`DELETE FROM entries`, 3},
	} {
		s.Exec(step.statement)
		want(t, "problems after "+step.statement, len(apptest.Must(reports.VerifyClosed(t.Context(), s.Pool))(t)[0].Problems), step.problems)
	}
	s.As(auth.RoleFinance).Post("/reports/2026-11/verify", nil).Expect(http.StatusOK, "has changed since it was closed", "was 1 and is now 0", "USD 1 1.50")
}

func TestCoverageAndOpenMismatches(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.SetClock(at("2026-11-20T12:00:00Z"))
	shop := s.Connect("shop", "stripe")
	s.Order("order-1", "50.00", "USD")
	shop.Send(apptest.Paid("pi_1", "order-1", "45.00", "USD"))
	reconcileOver(t, s, "shop", at("2026-11-09T06:00:00Z"))
	s.SetClock(s.Now().Add(48 * time.Hour))
	s.As(auth.RoleFinance).Get("/reports").
		Expect(http.StatusOK, "Report for November 2026", "No activity", "shop 10 of 21 days 10–19 Nov 2026 1–9 Nov 2026, 20–21 Nov 2026 1")
}

func reconcileOver(t *testing.T, s *apptest.Server, source string, since time.Time) string {
	t.Helper()
	var run struct{ ID any }
	reply := s.Admin.Send(http.MethodPost, "/reconciliations", fmt.Sprintf(`{"source": %q, "since": %q}`, source, since.Format(time.RFC3339)))
	reply.Decode(&run)
	id := fmt.Sprint(run.ID)
	expect.Eventually(t, "the run is complete: "+reply.Body, func() bool {
		return strings.Contains(s.Admin.Get("/reconciliations/"+id).Expect(http.StatusOK).Body, `"status":"complete"`)
	})
	return id
}

func TestBadReportRequests(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	for query, message := range map[string]string{
		"month=2026-13":                 "not a month",
		"month=2026-11&from=2026-11-01": "either month",
		"from=2026-11-01":               "both from and to",
		"from=2026-11-01&to=2026-11-01": "later than from",
		"from=1900-01-01&to=2026-11-01": "at most 20 years",
	} {
		s.Admin.Get("/reports?"+query).Expect(http.StatusUnprocessableEntity, message)
	}
	s.Admin.Get("/reports?source=shpo").Expect(http.StatusNotFound, "no source")
	s.Admin.Get("/reports").Expect(http.StatusOK, `"currencies":[]`, `"closed":null`)
	support := s.As(auth.RoleSupport)
	support.Get("/reports").Expect(http.StatusForbidden)
	support.Get("/credits").Expect(http.StatusOK, "Nothing has been credited yet")
}
