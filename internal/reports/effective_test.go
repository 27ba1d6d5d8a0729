package reports_test

import (
	"fmt"
	"net/http"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

func paidOn(date, id, amount string) payment.Report {
	report := apptest.Paid(id, "", amount, "USD")
	report.CreatedAt, report.PaidAt = at(date), at(date)
	return report
}

func runSince(t *testing.T, s *apptest.Server, since string) {
	t.Helper()
	var started struct{ ID int64 }
	s.Admin.Send(http.MethodPost, "/reconciliations", `{"source":"shop","since":"`+since+`"}`).Expect(http.StatusAccepted).Decode(&started)
	expect.Eventually(t, "the run is complete", func() bool {
		return apptest.Must(reconcile.Get(t.Context(), s.Pool, started.ID))(t).Status == reconcile.Complete
	})
}

func againstProvider(s *apptest.Server, month string) string {
	total := getReport(s, "month="+month).Reconciliation.ProviderTotals()[0]
	return fmt.Sprintf("provider %s, ours %s, difference %s", total.Provider, total.Ours, total.Difference)
}

func TestARecoveredPaymentCountsInTheMonthInWhichItWasPaid(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, inZone("Europe/Istanbul"))
	account, shop := s.Connect("shop", "stripe"), s.OpenShop("app")
	s.SetClock(at("2025-12-01T09:00:00Z"))
	account.Put(paidOn("2025-11-30T20:59:59Z", "november", "10.00"), paidOn("2025-11-30T21:00:00Z", "december", "20.00"))
	runSince(t, s, "2025-10-31T00:00:00Z")

	november := getReport(s, "month=2025-11")
	want(t, "November", november.In("USD").Net.String(), "10.00")
	want(t, "its last day", november.Series[29].Currencies[0].Net.String(), "10.00")
	want(t, "December", getReport(s, "month=2025-12").In("USD").Net.String(), "20.00")
	const before = "credits.csv?to=2025-11-30T21:00:00Z"
	want(t, "by booking", valuesOf(getCSV(t, s, before), "payment_id"), "")
	want(t, "by effect", valuesOf(getCSV(t, s, before+"&by=effective"), "effective_at"), "2025-11-30T23:59:59+03:00")
	s.Admin.Get("/credits?by=effective&limit=1").Expect(http.StatusOK, `"effective_at":"2025-11-30T21:00:00Z"`, `"credited_at":"2025-12-01T09:0`)
	for _, heard := range shop.Await(2) {
		want(t, "the notification's date", heard.Payment.EffectiveAt.Equal(*heard.Payment.PaidAt), true)
	}
	s.Admin.Send(http.MethodPost, "/periods/2025-11/close", "{}").Expect(http.StatusOK, `"entries":1`)

	// The provider's total is kept by UTC day, and each month here starts inside one.
	s.SetClock(at("2026-01-01T09:00:00Z"))
	runSince(t, s, "2025-11-30T00:00:00Z")
	want(t, "December's sales", againstProvider(s, "2025-12"), "provider 20.00, ours 20.00, difference 0.00")
	s.Exec(`UPDATE provider_sales SET paid_on = '2025-12-31T20:00:00Z', amount = 11.00 WHERE amount = 10`)
	want(t, "a sale that is restated", againstProvider(s, "2025-12"), "provider 31.00, ours 20.00, difference 11.00")
}

func TestBeforeACloseTheProvidersTotalStandsBesideOurs(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	account := s.Connect("shop", "stripe", func(spec *sources.Spec) { spec.Repair = sources.RepairReview })
	s.SetClock(at("2025-11-20T09:00:00Z"))
	account.Send(paidOn("2025-10-05T09:00:00Z", "october", "1.00"), paidOn("2025-11-05T09:00:00Z", "heard", "10.00"), paidOn("2025-11-06T09:00:00Z", "void", "7.00"))
	account.Put(paidOn("2025-11-07T09:00:00Z", "missed", "30.00"))
	account.Remove("void")
	s.SetClock(at("2025-12-01T09:00:00Z"))
	want(t, "before a run", againstProvider(s, "2025-11"), "provider , ours 17.00, difference ")

	runSince(t, s, "2025-11-01T00:00:00Z")
	want(t, "after it", againstProvider(s, "2025-11"), "provider 40.00, ours 17.00, difference 23.00")
	s.Admin.Get("/reports?month=2025-11").Expect(http.StatusOK, `"earlier_open_months":["2025-10"]`)
	finance := s.As(auth.RoleFinance)
	finance.Get("/reports?month=2025-11").Expect(http.StatusOK, "October 2025 is still open", "For shop, the provider reports 40.00 USD of payments, and our books have 17.00 USD")

	for _, m := range s.Mismatches(mismatches.Filter{State: rules.Open}) {
		s.Admin.Send(http.MethodPost, fmt.Sprintf("/mismatches/%d/approve", m.ID), `{"reason":"Checked."}`).Expect(http.StatusOK)
	}
	want(t, "after the approvals", againstProvider(s, "2025-11"), "provider 40.00, ours 40.00, difference 0.00")
	s.Admin.Send(http.MethodPost, "/periods/2025-10/close", "{}").Expect(http.StatusOK)
	finance.Get("/reports?month=2025-11").Expect(http.StatusOK, "Agreed").Lacks("is still open")
}

func TestEveryLateChangeIsAnAdjustmentAndTheClosedExportStays(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	account, sale := s.Connect("shop", "stripe"), paidOn("2025-11-05T09:00:00Z", "heard", "10.00")
	s.SetClock(sale.PaidAt)
	account.Send(sale)
	s.SetClock(at("2025-12-02T09:00:00Z"))
	runSince(t, s, "2025-11-01T00:00:00Z")
	s.Admin.Send(http.MethodPost, "/periods/2025-11/close", "{}").Expect(http.StatusOK)
	exports := func() string {
		const entries = "/exports/credits.csv?kind=all&from=2025-11-01&to=2025-12-01"
		return s.Admin.Get(entries).Body + s.Admin.Get(entries+"&by=effective").Body + s.Admin.Get("/exports/report.csv?month=2025-11").Body
	}
	closed := exports()

	sale.OrderID = "A-1"
	sale.Refunds = payment.Refunds{{ID: "re_1", Money: payment.Money{Amount: payment.MustAmount("4.00")}, Dates: payment.Dates{CreatedAt: at("2025-11-20T09:00:00Z")}}}
	account.Put(sale, paidOn("2025-11-07T09:00:00Z", "missed", "30.00"))
	runSince(t, s, "2025-11-01T00:00:00Z")

	want(t, "the payment's order", s.Payment("shop", "heard").Facts.OrderID, "A-1")
	want(t, "November's exports", exports(), closed)
	want(t, "November's check", againstProvider(s, "2025-11"), "provider 10.00, ours 10.00, difference 0.00")
	want(t, "December's adjustments", fmt.Sprint(getReport(s, "month=2025-12").Late), "[{2025-11 USD 2 26.00}]")
	want(t, "their entries", valuesOf(getCSV(t, s, "credits.csv?adjusts=2025-11"), "kind"), "credit refund")
	s.Admin.Send(http.MethodPost, "/periods/2025-11/verify", "").Expect(http.StatusOK, `"intact":true`)

	s.SetClock(at("2026-01-02T09:00:00Z"))
	runSince(t, s, "2025-12-01T00:00:00Z")
	want(t, "December's own sales", againstProvider(s, "2025-12"), "provider 0, ours 0, difference 0")
}

func TestALaterDisputeDoesNotClaimAReversalAsNotPaid(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	shop, sale := s.Connect("shop", "stripe"), paidOn("2025-11-10T12:00:00Z", "pi_1", "10.00")
	approveOpen := func() {
		open := s.Mismatches(mismatches.Filter{State: rules.Open})
		s.Admin.Send(http.MethodPost, fmt.Sprint("/mismatches/", open[0].ID, "/approve"), `{"reason":"Checked."}`).Expect(http.StatusOK)
	}
	shop.Send(sale)
	shop.Remove(sale.PaymentID)
	runSince(t, s, "2025-11-01")
	approveOpen()
	shop.Put(sale)
	runSince(t, s, "2025-11-01")
	approveOpen()
	sale.Disputes = payment.Disputes{{ID: "dp_1", Money: sale.Price, Status: payment.DisputeLost}}
	shop.Send(sale)
	approveOpen()
	want(t, "sales", valuesOf(getCSV(t, s, "credits.csv?movement=payment"), "kind"), "reinstatement reversal credit")
	want(t, "disputes", valuesOf(getCSV(t, s, "credits.csv?movement=dispute"), "kind"), "reversal")
}

func TestSalesThatOnlyTheProviderHasAreADifferenceAtTheMonthEnd(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	shop := s.Connect("shop", "mercanpay", func(spec *sources.Spec) { spec.Repair = sources.RepairReview })
	shop.Put(paidOn("2025-11-10T12:00:00Z", "inv_1", "249.00"))
	runSince(t, s, "2025-11-01")
	s.As(auth.RoleFinance).Get("/month-end?month=2025-11").Expect(http.StatusOK, "Differs by 249.00", "No The books agree with the providers")
}
