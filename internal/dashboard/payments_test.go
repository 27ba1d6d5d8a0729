package dashboard_test

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/web/templates"
)

// supportFormAction is where the page's form whose address starts with prefix posts to.
func supportFormAction(t *testing.T, page dashboardtest.Page, prefix string) string {
	t.Helper()
	found := addressesIn(page, `action="(`+regexp.QuoteMeta(prefix)+`[^"]*)"`)
	if found == nil {
		t.Fatalf("%s has no form for %s: %s", page.Address, prefix, page.Text())
	}
	return found[0]
}

func TestThePaymentPageTellsTheStoryInOrder(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.OpenShop("shop")
	main, staff := s.Connect("main", "cryptomerchant"), s.As(auth.RoleSupport)
	report := apptest.Paid("inv_1", "A-1", "25.00", "USD")
	report.State, report.Coin, report.Due, report.Received = payment.Underpaid, "USDT", payment.MustAmount("26.00"), payment.MustAmount("20.00")
	main.Send(report)
	staff.Get("/payments/main/inv_1").Expect(http.StatusOK, "Underpaid by 6.00 USDT", "Expected 25.00 USD", "Received 20.00 USDT", "Fees unknown")

	report.State, report.Received = payment.Paid, report.Due
	main.Send(report)
	s.SettleNotifications()
	page := staff.Get("/payments/main/inv_1").Expect(http.StatusOK, "Credited 25.00 USD, and the shop has been notified.")
	page = staff.Post(supportFormAction(t, page, "/payments/flag"), url.Values{"reason": {"The customer says twice."}}).Expect(http.StatusOK, "Flagged for an admin")
	_, rest, _ := strings.Cut(page.Text(), "Timeline")
	for _, moment := range []string{"Webhook", "Notification payment.underpaid", "Webhook", "Credit of 25.00 USD", "Notification payment.credited to shop", "Mismatch 1 opened"} {
		var found bool
		if _, rest, found = strings.Cut(rest, moment); !found {
			t.Fatalf("%q is missing or out of order: %s", moment, page.Text())
		}
	}
	if flags := s.Mismatches(mismatches.Filter{Kind: rules.Flagged, State: rules.Open}); len(flags) != 1 {
		t.Errorf("%d flags are open", len(flags))
	}
	s.As(auth.RoleFinance).Get("/payments/main/inv_1").Expect(http.StatusOK, "Add note").Lacks("Resend", "Check with provider")
	staff.Get("/payments?standing=credited").Expect(http.StatusOK, "inv_1", "25.00 USD")
	staff.Get("/payments?mode=test").Expect(http.StatusOK, "No results")
}

func TestAnyIDHasAPageAndStaysText(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	main, admin := s.Connect("main", "mercanpay", apptest.WithoutKey), s.As(auth.RoleAdmin)
	const script = "<script>alert(1)</script>"
	for _, id := range []string{script, "a/b c.d", "..", ".", "/", "-", "a/../b", "50%?#&+", "new", "import", "订单😀"} {
		main.Send(apptest.Paid(id, id, "5", "USD"))
		s.Order(id, "5", "USD")
		page := admin.Get(templates.PaymentAddress("main", id)).Expect(http.StatusOK, "Payment "+id, "Credited 5 USD")
		for _, page := range []dashboardtest.Page{
			admin.Post(supportFormAction(t, page, "/payments/note"), url.Values{"text": {script + " said the customer"}}).Expect(http.StatusOK, "Payment "+id, script+" said"),
			admin.Get(templates.OrderAddress(id)).Expect(http.StatusOK, "Order "+id, "Payment "+id),
			admin.Get("/search?q="+url.QueryEscape(id)).Expect(http.StatusOK, "Payment "+id),
			admin.Get("/payments"), admin.Get("/orders"),
		} {
			if strings.Contains(page.Body, script) {
				t.Errorf("%s holds the script as markup", page.Address)
			}
		}
	}
}
