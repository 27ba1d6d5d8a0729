package app_test

import (
	"net/http"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/payment"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
	"tallyhook/internal/verify"
)

// The month is long past, so that whatever reads the wall clock in place of the server's is found out.
func TestAMonthEndPasses(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, func(config *app.Config, _ *app.Environment) { config.TimeZone = "Europe/Istanbul" })
	midnight := time.Date(2025, time.February, 1, 0, 0, 0, 0, s.Zone)
	sale := func(id, amount string) payment.Report {
		report := apptest.Paid(id, "order-"+id, amount, "USD")
		report.At = s.Now()
		return report
	}
	admin := s.As(auth.RoleAdmin)

	s.SetClock(midnight.Add(-22 * time.Hour))
	shop := s.Connect("shop", "mercanpay", func(spec *sources.Spec) { spec.ReconcileEveryHours = 24 })
	s.Admin.Get("/sources/shop").Expect(http.StatusOK, `"created_at":"2025-01-3`)

	s.SetClock(midnight.Add(-time.Minute))
	shop.Send(sale("inv_january", "100.00"))
	shop.Put(sale("inv_lost", "20.00"))
	admin.Get("/credits?period=this_month").Expect(http.StatusOK, "inv_january")
	admin.Get("/month-end").Expect(http.StatusOK, "January 2025").Lacks("February 2025")
	s.Admin.Send(http.MethodPost, "/periods/2025-01/close", "").Expect(http.StatusConflict, "has not ended yet")

	// It is still January in UTC.
	s.SetClock(midnight.Add(time.Minute))
	shop.Send(sale("inv_february", "3.00"))
	admin.Get("/credits?period=this_month").Expect(http.StatusOK, "inv_february").Lacks("inv_january")
	admin.Get("/credits?period=last_month").Expect(http.StatusOK, "inv_january").Lacks("inv_february")
	admin.Get("/sources").Expect(http.StatusOK, "just now")

	// The daily run comes by itself, and books the sale whose webhook was lost into the month in which it was paid.
	s.SetClock(midnight.Add(3 * time.Hour))
	expect.Eventually(t, "the scheduled run has repaired the lost sale", func() bool {
		run := apptest.Must(reconcile.Latest(t.Context(), s.Pool))(t)["shop"]
		return run.Scheduled && run.Finished() && run.Repaired == 1
	})
	s.Admin.Get("/reports?month=2025-01").Expect(http.StatusOK, `"120.00"`)
	s.Admin.Get("/reports").Expect(http.StatusOK, `"month":"2025-02"`, `"3.00"`)
	if closed := s.Scalar(`SELECT count(*) FROM closed_periods`); closed != 0 {
		t.Errorf("%d months closed by themselves", closed)
	}
	s.Admin.Send(http.MethodPost, "/periods/2025-01/close", "").Expect(http.StatusOK, `"closed_at":"2025-02-01T00:00:`)

	late := sale("inv_late", "4000.00")
	late.At = midnight.Add(-time.Hour)
	shop.Send(late)
	s.Admin.Get("/credits?by=effective&from=2025-02-01").Expect(http.StatusOK, "inv_late")
	s.Admin.Send(http.MethodPost, "/periods/2025-01/verify", "").Expect(http.StatusOK, `"intact":true`)
	if report := apptest.Must(verify.Run(t.Context(), s.Pool))(t); report.Failed() > 0 {
		report.Print(t.Output())
		t.Error("the books do not verify")
	}
}
