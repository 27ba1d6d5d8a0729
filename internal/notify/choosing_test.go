package notify_test

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"testing"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
)

func TestADestinationHearsOnlyItsSourcesAndTypes(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	wants := map[*apptest.Shop][]string{
		server.OpenShop("all"): {"one payment.credited", "two payment.expired"},
		server.OpenShop("source", func(s *notify.Settings) { s.Sources = []string{"two"} }):             {"two payment.expired"},
		server.OpenShop("type", func(s *notify.Settings) { s.Types = []string{"payment.credited"} }):    {"one payment.credited"},
		server.OpenShop("prefix", func(s *notify.Settings) { s.Types = []string{"payment.exp*"} }):      {"two payment.expired"},
		server.OpenShop("neither", func(s *notify.Settings) { s.Types = []string{"payment.refunded"} }): nil,
	}
	expired := apptest.Paid("inv_2", "order-2", "5", "USD")
	expired.State = payment.Expired
	server.Connect("one", "mercanpay").Send(apptest.Paid("inv_1", "order-1", "5", "USD"))
	server.Connect("two", "mercanpay").Send(expired)
	server.SettleNotifications()
	for shop, want := range wants {
		var got []string
		for _, heard := range shop.Heard() {
			got = append(got, heard.Payment.Source+" "+heard.Type)
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s heard %q, want %q", shop.Name, got, want)
		}
	}
}

func TestAnEventIsForwardedOnceWithItsOriginalBytes(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("events", func(s *notify.Settings) { s.Payments, s.Events = false, true })
	account := server.Connect("main", "mercanpay")
	webhook := account.Change(apptest.Paid("inv_1", "sipariş <1>", "5", "USD"))[0]
	account.Deliver(webhook, webhook)
	server.Settle()
	server.SettleNotifications()
	expectEachOnce(t, shop, 1)
	delivery, heard := server.History(deliveries.Filter{})[0], shop.Heard()[0]
	if received := apptest.Must(deliveries.GetRequest(t.Context(), server.Pool, delivery.ID))(t); !bytes.Equal(heard.Body, received.Body) {
		t.Errorf("received %s but forwarded %s", received.Body, heard.Body)
	}
	if h := heard.Header; h.Get("Tallyhook-Source") != "main" || h.Get("Tallyhook-Event-Type") != delivery.Type ||
		h.Get("Tallyhook-Event-Id") != url.PathEscape(delivery.EventID) || h.Get("Content-Type") != "application/json" {
		t.Errorf("the headers were %v", h)
	}

	odd := append([]byte("a=\x00\xff\r\n"), bytes.Repeat([]byte("z"), 1<<20)...)
	enqueue(t, server, slices.Repeat([]notify.Message{{Type: "ödeme\r\nX: y", Source: "main", EventID: "e 1", Original: odd}}, 6)...)
	if last := shop.Await(7)[6]; !bytes.Equal(last.Body, odd) || last.Header.Get("Tallyhook-Event-Type") != "%C3%B6deme%0D%0AX:%20y" {
		t.Errorf("odd bytes were sent with %v", last.Header)
	}
}

func TestPurgingSparesPaymentNotificationsAndWhatIsPending(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	server.OpenShop("shop", func(s *notify.Settings) { s.Events = true }).Answer(http.StatusOK, "thanks")
	event := notify.Message{Type: "invoice.paid", Source: "main", Original: []byte("{}")}
	enqueue(t, server, event, credits("p", 1)[0])
	server.SettleNotifications()
	setPaused(t, server, "shop", true)
	enqueue(t, server, event)
	if dropped := apptest.Must(server.Notify.PurgeBodies(t.Context(), time.Now().Add(time.Hour), 100))(t); dropped != 3 {
		t.Errorf("dropped %d, want one body and two replies", dropped)
	}
	for i, status := range []int{http.StatusConflict, http.StatusAccepted, http.StatusAccepted} {
		server.Admin.Send(http.MethodPost, "/notifications/"+server.Notifications(notify.Filter{})[i].ID+"/resend", "").Expect(status)
	}
}

func TestEveryMixOfFiltersListsEachMatchOnce(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	server.OpenShop("a")
	server.OpenShop("b")
	setPaused(t, server, "b", true)
	messages := credits("p", 12)
	for i := range messages {
		messages[i].Source, messages[i].Type = []string{"one", "two"}[i%2], rules.MessageTypes()[i%3]
	}
	enqueue(t, server, messages...) // They share one timestamp.
	expect.Eventually(t, "a has them all", func() bool { return len(server.Notifications(notify.Filter{Status: notify.Delivered})) == 12 })
	all := server.Notifications(notify.Filter{})
	slices.Reverse(all)
	for mix := range 32 {
		like := all[mix%len(all)]
		pick := func(bit int, value string) string { return []string{"", value}[mix>>bit&1] }
		filter := notify.Filter{
			Source: pick(0, like.Source), Destination: pick(1, like.Destination), Type: pick(2, like.Type),
			Status: notify.Status(pick(3, string(like.Status))), Query: pick(4, like.OrderID),
		}
		var want, got []string
		for _, n := range all {
			if filter == (notify.Filter{
				Source: pick(0, n.Source), Destination: pick(1, n.Destination), Type: pick(2, n.Type),
				Status: notify.Status(pick(3, string(n.Status))), Query: pick(4, n.OrderID),
			}) {
				want = append(want, n.ID)
			}
		}
		for request, more := (listing.Request{Limit: 2}), true; more; more = !request.After.IsZero() {
			page := apptest.Must(notify.List(t.Context(), server.Pool, filter, request))(t)
			for _, n := range page.Rows {
				got = append(got, n.ID)
			}
			request.After = page.Next
		}
		if count := apptest.Must(notify.Count(t.Context(), server.Pool, filter, 100))(t); !slices.Equal(got, want) || int(count) != len(want) {
			t.Errorf("%+v lists %d and counts %d, want %d", filter, len(got), count, len(want))
		}
	}
	if backlogs := apptest.Must(notify.Backlogs(t.Context(), server.Pool))(t); len(backlogs) != 1 || backlogs["b"] != (notify.Backlog{Pending: 12}) {
		t.Errorf("the backlogs are %v", backlogs)
	}
}
