package reports_test

import (
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
)

func TestAnExportIsNamedAfterItsFilterAndPeriod(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t, func(config *app.Config, _ *app.Environment) { config.TimeZone = "Europe/Berlin" })
	server.SetClock(time.Date(2026, 12, 4, 23, 30, 0, 0, time.UTC))
	s := server.Reports
	named := func(address string) (file, title string) {
		name, raw, _ := strings.Cut(address, "?")
		query, _ := url.ParseQuery(raw)
		e, err := s.PrepareExport(auth.Principal{Role: auth.RoleAdmin}, name, query)
		if err != nil {
			t.Fatal(address, err)
		}
		return s.FileName(e), e.Title()
	}
	for address, want := range map[string][2]string{
		"payments.csv?colour=red": {"payments-as-of-2026-12-05.csv", "Payments"},
		"payments.xlsx?source=shop&mode=live&from=2026-10-31T23:00:00Z&to=2026-12-01": {"payments-2026-11-shop-live.xlsx", "Payments for November 2026: shop, live"},
		"credits.pdf?kind=all&currency=usd&from=2026-11-02&to=2026-11-09&summary=true": {
			"credits-2026-11-02-to-2026-11-08-USD-all-kinds-summary.pdf", "Credits for 2 Nov 2026 to 8 Nov 2026: USD, all kinds"},
		"refunds.csv?status=failed&from=2026-11-02&to=2026-11-03":   {"refunds-2026-11-02-failed.csv", "Refunds for 2 November 2026: failed"},
		"deliveries.csv?code=401&from=2026-11-02T10:30":             {"deliveries-from-2026-11-02T1030-code-401-as-of-2026-12-05.csv", "Deliveries from 2 Nov 2026 10:30: code 401"},
		"orders.csv?q=ida@example.com&to=2026-11-01":                {"orders-before-2026-11-01-search.csv", "Orders before 1 Nov 2026: search"},
		"payouts.csv?arrival_from=2026-11-01&arrival_to=2026-12-01": {"payouts-arrival-2026-11-as-of-2026-12-05.csv", "Payouts: arrival 2026-11"},
		"report.pdf?source=shop":                                    {"report-2026-12-shop.pdf", "Report for December 2026: shop"},
		"journal.csv?month=2026-11&source=shop&layout=xero&part=2":  {"journal-2026-11-shop-xero-part-2.csv", "Journal for November 2026: shop, xero, part 2"},
		"run.csv?run=7": {"run-7.csv", "Reconciliation run: 7"},
		"credits.csv?order_id=../Hóa%0D%0A%22đơn%22.exe&to=2026-11-01": {"credits-before-2026-11-01-order-id-Hoa-on-exe.csv", `Credits before 1 Nov 2026: order id ../Hóa "đơn".exe`},
	} {
		if file, title := named(address); file != want[0] || title != want[1] {
			t.Errorf("%s is named %q, and titled %q", address, file, title)
		}
	}
	long := strings.Repeat("x", 200)
	file, _ := named("payments.xlsx?summary=true&from=2026-11-02T10:30&to=2026-11-02T11:30&source=" + long + "&order_id=" + long + "&payment_id=" + long + "&subscription_id=" + long)
	if len(file) > 200 || !regexp.MustCompile(`^payments-[\w-]+-and-more-summary\.xlsx$`).MatchString(file) {
		t.Errorf("a long filter is named %q", file)
	}
}
