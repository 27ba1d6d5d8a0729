package support_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/support"
)

func TestSearchFindsWhateverTheCustomerGives(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	main, staff := s.Connect("main", "cryptomerchant"), s.As(auth.RoleSupport)
	search := func(text string) dashboardtest.Page { return staff.Get("/search?q=" + url.QueryEscape(text)) }
	paid := apptest.Paid("inv_1", "Größe-1", "25.00", "USD")
	paid.Customer, paid.TxHash, paid.Address = "cus_7", "0xAbC123", "bc1qaddress"
	webhooks := main.Change(paid)
	main.Deliver(webhooks...)
	s.Admin.Send(http.MethodPut, "/orders/"+url.PathEscape(paid.OrderID), `{"amount":"25","currency":"USD","customer":"buyer@example.com"}`).Expect(http.StatusOK)
	s.Settle()
	for _, text := range []string{" INV_1\t", "größe-1", "#GRÖßE-1.", "CUS_7", "0xabc123\u200b", "BC1QADDRESS", "Buyer@Example.com", strings.ToUpper(webhooks[0].EventID)} {
		page := search(text).Expect(http.StatusOK, "Payment inv_1", "Credited 25.00 USD").Lacks("without a payment")
		if hits := strings.Count(page.Body, `href="/payments/main/inv_1"`); hits != 1 {
			t.Errorf("%q lists the payment %d times", text, hits)
		}
	}

	s.Order("lonely", "9.90", "EUR")
	search("LONELY").Expect(http.StatusOK, "Order lonely", "is for 9.90 EUR, and no payment")

	rejected := apptest.Must(main.Change(apptest.Paid("inv_2", "lonely", "9.90", "EUR"))[0].Request(s.Now()))(t)
	rejected.Body = append(rejected.Body, ' ')
	if code := s.Post("main", rejected); code != http.StatusBadRequest {
		t.Fatalf("a changed body was answered %d", code)
	}
	for _, path := range []string{"/search?q=lonely", "/orders/lonely", "/payments/main/inv_2"} {
		staff.Get(path).Expect(http.StatusOK, "Payment inv_2", "the latest webhook was rejected")
	}

	ping := main.Ping()
	main.Deliver(ping)
	s.Settle()
	search(ping.EventID).Expect(http.StatusOK, "Other deliveries", "Ignored")
	search("inv").Expect(http.StatusOK, "No results")
	search("  ").Expect(http.StatusOK, "Paste what the customer gave you")
	staff.Get("/payments/main/inv_3").Expect(http.StatusNotFound, "Search for the id")

	for i := range support.MaxHits + 1 {
		paid.PaymentID, paid.OrderID = fmt.Sprint("many_", i), ""
		main.Deliver(main.Change(paid)...)
	}
	s.Settle()
	search("cus_7").Expect(http.StatusOK, "Only the newest matches").Lacks("Payment inv_1")
}
