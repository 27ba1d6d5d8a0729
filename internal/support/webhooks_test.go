package support_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
	"tallyhook/internal/support"
)

func TestWebhooksThatDidNotGoThrough(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	main, staff := s.Connect("main", "cryptomerchant"), s.As(auth.RoleSupport)
	const notice, mention = "Some webhooks have not been processed", "Unprocessed webhooks that mention it"
	s.Order("A-1042", "25.00", "USD")
	staff.Get("/search?q=A-1042").Expect(http.StatusOK, "no payment for it is on record").Lacks(notice, mention)

	// The provider has the wrong URL.
	webhook := apptest.Must(main.Change(apptest.Paid("inv_1", "A-1042", "25.00", "USD"))[0].Request(s.Now()))(t)
	s.Post("mian", webhook)
	for _, path := range []string{"/search?q=a-1042", "/search?q=Order+%23A-1042", "/search?q=inv_1", "/orders/A-1042"} {
		staff.Get(path).Expect(http.StatusOK, mention, `There is no source named "mian"`, "See rejected deliveries").Lacks("No results", "See pending deliveries")
	}
	for _, part := range []string{"A-104", "1042"} {
		staff.Get("/search?q="+part).Expect(http.StatusOK, "No results", notice).Lacks(mention)
	}
	s.Post("main", provider.Request{Body: []byte(strings.Repeat(" ", deliveries.MaxUnreadBytes) + "A-7")})
	staff.Get("/search?q=A-7").Expect(http.StatusOK, "No results", notice).Lacks(mention)

	// A re-check is no replay.
	s.Connect("mian", "cryptomerchant", apptest.WithoutKey, func(spec *sources.Spec) { spec.Secrets = []string{main.Secret} })
	apptest.Must(s.Deliveries.Recheck(t.Context(), audit.System, 1))(t)
	s.Settle()
	staff.Get("/payments/mian/inv_1").Expect(http.StatusOK, "Unknown source.", "Webhook re-checked", "Booked after a webhook").Lacks("replay")
	staff.Get("/deliveries/1").Expect(http.StatusOK, "It passed a re-check later").Lacks("Last replay")
	staff.Get("/deliveries?source=mian").Expect(http.StatusOK, "Re-checked")
	if first := s.Admin.Get("/deliveries/1").Expect(http.StatusOK, `"replayed_at":null`); strings.Contains(first.Body, `"rechecked_at":null`) {
		t.Errorf("the re-check has no time: %s", first.Body)
	}
	apptest.Must(s.Deliveries.Replay(t.Context(), audit.System, 1))(t)
	s.Settle()
	staff.Get("/payments/mian/inv_1").Expect(http.StatusOK, "Webhook re-checked", "Webhook replay")

	// An order id is no payment id.
	s.Order("A-2", "5.00", "USD")
	for id, hint := range map[string]string{"A-1042": "That order has payment inv_1 at source mian", "A-2": "A-2 is an order id", "A-3": "payment id, not an order id"} {
		staff.Post("/payments/check", url.Values{"source": {"main"}, "payment_id": {id}}).Expect(http.StatusOK, "no such payment", hint)
	}

	// A search by customer leads to the order's rejected webhook, and forgeries push no verified delivery out of a timeline.
	s.Admin.Send(http.MethodPut, "/orders/A-4", `{"amount":"25","currency":"USD","customer":"ida@example.com"}`).Expect(http.StatusOK)
	forged := apptest.Must(main.Change(apptest.Paid("inv_4", "A-4", "25.00", "USD"))[0].Request(s.Now()))(t)
	forged.Body, webhook.Body = append(forged.Body, ' '), append(webhook.Body, ' ')
	s.Post("main", forged)
	staff.Get("/search?q=ida@example.com").Expect(http.StatusOK, "Payment inv_4", "the latest webhook was rejected")
	for range support.MaxCaseRows {
		s.Post("mian", webhook)
	}
	staff.Get("/payments/mian/inv_1").Expect(http.StatusOK, "Webhook invoice.paid", fmt.Sprint("Only ", support.MaxCaseRows, " deliveries"))

	// The timeline has the events that name only the payment's invoice.
	cards := s.Connect("cards", "stripe", apptest.WithoutKey)
	cards.SendStripeEvent("evt_1", "invoice.paid", `{"id":"in_1","object":"invoice","customer_email":"bo@example.com"}`)
	cards.SendStripeEvent("evt_2", "invoice.paid", `{"id":"in_2","object":"invoice","customer_email":"bo@example.com"}`)
	cards.SendStripeEvent("evt_3", "payment_intent.succeeded", `{"id":"pi_1","amount":2500,"currency":"usd","invoice":"in_1"}`)
	if page := staff.Get("/payments/cards/pi_1").Expect(http.StatusOK); strings.Count(page.Text(), "Webhook invoice.paid") != 1 {
		t.Errorf("the timeline is %s", page.Text())
	}
}
