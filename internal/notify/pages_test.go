package notify_test

import (
	"crypto/sha256"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/notify"
)

func TestSupportResendsOneASelectionOrAllThatMatch(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	support := server.As(auth.RoleSupport)
	support.Get("/notifications").Expect(http.StatusOK, "Your app is not being notified").Lacks("Add a destination")
	shop := server.OpenShop("shop")
	shop.Answer(http.StatusBadGateway, "<script>alert(1)</script>\x00")
	enqueue(t, server, credits("<b>", 4)...)
	server.SettleNotifications()
	all := server.Notifications(notify.Filter{})
	support.Get("/notifications?status=failed").Expect(http.StatusOK, "payment.credited", "order-<b>0", "Answered 502 Bad Gateway.")
	support.Get("/notifications?q=nothing").Expect(http.StatusOK, "No results")
	support.Get("/notifications/"+all[0].ID).Expect(http.StatusOK, "Not delivered after 3 attempts", "<script>alert(1)</script>", `"amount": "25`)
	support.Get("/notifications/msg_0").Expect(http.StatusNotFound)
	support.Get("/destinations").Expect(http.StatusForbidden)
	finance := server.As(auth.RoleFinance)
	finance.Get("/notifications").Expect(http.StatusOK).Lacks("Resend")
	finance.Post("/notifications/resend", nil).Expect(http.StatusForbidden)

	shop.AnswerWith(nil)
	const from = "/notifications?status=failed"
	for range 2 {
		header := http.Header{"Referer": {server.URL + from}, "Content-Type": {"application/x-www-form-urlencoded"}}
		page := support.Send(http.MethodPost, "/notifications/"+all[0].ID+"/resend", header, []byte("once=1"))
		if page.Expect(http.StatusOK, "being sent to shop again").Address != from {
			t.Errorf("a resend led to %s", page.Address)
		}
	}
	support.Post("/notifications/resend-selected", nil).Expect(http.StatusOK, "Tick at least one row")
	ticked := support.Post("/notifications/resend-selected", url.Values{"selected": {all[1].ID}}).Expect(http.StatusOK, "Resend 1 notification?")
	support.Post(ticked.Address, ticked.Hidden("confirmation"))
	awaitResult(t, server, 1, "Queued 1 notification to be sent again.")

	const matching = "/notifications/resend?status=failed"
	shop.Await(14)
	server.SettleNotifications()
	confirm := support.Get(matching).Expect(http.StatusOK, "Resend 2 notifications?").Hidden("confirmation")
	stale := support.Get(matching).Hidden("confirmation")
	// After the count an older one fails, a new one fails, and one of the two is delivered.
	server.Exec(`UPDATE notifications SET status = CASE id WHEN $1 THEN 'failed' ELSE 'delivered' END WHERE id IN ($1, $2)`, all[0].ID, all[2].ID)
	miss(t, server, shop, "after the count", 1)
	server.As(auth.RoleAdmin).Post(matching, confirm).Expect(http.StatusOK, "has expired")
	support.Post(matching, confirm).Expect(http.StatusOK, "Resend 2 notifications")
	awaitResult(t, server, 2, "Queued 1 notification to be sent again. Skipped 1 that no longer matched the filter.")
	support.Post(matching, confirm).Expect(http.StatusOK, "This was already confirmed, and started task 2.")
	server.SettleNotifications()
	server.Exec(`UPDATE confirmations SET created_at = now() - interval '61 minutes'`)
	support.Post(matching, stale).Expect(http.StatusOK, "This confirmation has expired", "Resend 3 notifications?")
	var resends []int64
	for _, notification := range server.Notifications(notify.Filter{}) {
		resends = append(resends, server.Scalar(`SELECT resends FROM notifications WHERE id = $1`, notification.ID))
	}
	if !slices.Equal(resends, []int64{1, 1, 0, 1, 0}) {
		t.Errorf("the notifications were resent %v times", resends)
	}
	server.Admin.Send(http.MethodDelete, "/destinations/shop", "").Expect(http.StatusNoContent)
	support.Get(matching).Expect(http.StatusOK, "No notifications to resend", "their destination was removed")
}

func TestAnAdminManagesADestination(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	admin := server.As(auth.RoleAdmin)
	admin.Get("/destinations").Expect(http.StatusOK, "No destinations yet")
	shop := server.OpenShop("shop")

	form := url.Values{"name": {"shop"}, "url": {shop.URL}, "payments": {"on"}, "types": {"payment.credited\r\npayment.re*"}, "sources": {"gone"}}
	admin.Post("/destinations/-/new", form).Expect(http.StatusConflict, "already a destination", "payment.re*")
	form.Set("name", "new")
	form.Set("rate_limit", "1.5")
	admin.Post("/destinations/-/new", form).Expect(http.StatusUnprocessableEntity, "whole number")
	form.Set("rate_limit", "5")
	admin.Post("/destinations/-/new", form).Expect(http.StatusOK, "whsec_", "5 per second", "which does not exist")
	admin.Get("/destinations/new").Expect(http.StatusOK).Lacks("whsec_")
	if page := admin.Get("/destinations/new/edit").Expect(http.StatusOK); !strings.Contains(page.Body, `value="gone" checked`) {
		t.Error("editing would drop the filter's unknown source")
	}
	form.Del("sources")
	admin.Post("/destinations/new/edit", form).Expect(http.StatusOK, "Saved new.").Lacks("whsec_")
	saved := apptest.Must(notify.GetDestination(t.Context(), server.Pool, "new"))(t)
	if len(saved.Sources) != 0 || !slices.Equal(saved.Types, []string{"payment.credited", "payment.re*"}) || saved.PreviousSecretUntil != nil {
		t.Errorf("saved %+v", saved)
	}
	admin.Post("/destinations/new/remove", nil).Expect(http.StatusOK, "Removed new.")
	admin.Post("/destinations/new/pause", nil).Expect(http.StatusOK, "no destination named")

	admin.Post("/destinations/shop/ping", nil).Expect(http.StatusOK, "The ping succeeded: HTTP 200")
	shop.Answer(http.StatusNotFound, "<h1>Lost</h1>")
	admin.Post("/destinations/shop/ping", nil).Expect(http.StatusOK, "The ping failed. Answered 404 Not Found. The response began: <h1>Lost</h1>")
	admin.Post("/destinations/shop/rotate", nil).Expect(http.StatusOK, "whsec_", "both the new and the old secret")
	admin.Post("/destinations/shop/pause", nil).Expect(http.StatusOK, "Paused shop.")
	enqueue(t, server, credits("p", 1)...)
	admin.Post("/notifications/"+only(t, server).ID+"/resend", nil).Expect(http.StatusOK, "queued, but shop is paused", "Waiting: shop is paused.")
	admin.Post("/destinations/shop/resume", nil).Expect(http.StatusOK, "Resumed shop.")
	server.SettleNotifications()
	admin.Get("/destinations").Expect(http.StatusOK, "Failing", "Answered 404")
	admin.Get("/destinations/shop").Expect(http.StatusOK, "3 attempts have failed in a row", "Resend in order")
}

func etagIn(page dashboardtest.Page) string {
	return html.UnescapeString(regexp.MustCompile(`name="etag" value="([^"]+)"`).FindStringSubmatch(page.Body)[1])
}

func TestTheFormSetsUpAProvidersHandlerAndOverwritesNothingUnseen(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	admin, shop := server.As(auth.RoleAdmin), openHandler(t, acceptAll)
	server.Connect("coins", "btcpay")
	server.Connect("cards", "stripe")
	form := url.Values{"name": {"shop"}, "url": {shop.URL}, "signature": {"provider"}, "payments": {"on"}, "secret": {"hunter one"}, "headers": {"X-Key hunter-two"}}
	admin.Post("/destinations/-/new", form).Expect(http.StatusUnprocessableEntity, "Line 1 of the headers", "X-Key hunter-two")
	form.Set("headers", "X-Key: hunter:two\r\n\r\nX-Old: 1")
	admin.Post("/destinations/-/new", form).Expect(http.StatusOK, "As the provider signs", "X-Key, X-Old", "several providers").Lacks("hunter", "Rotate secret")

	opened := admin.Get("/destinations/shop/edit").Expect(http.StatusOK, "X-Key: [hidden]")
	if strings.Contains(opened.Body, "hunter") {
		t.Error("the form shows a secret")
	}
	form = url.Values{"etag": {etagIn(opened)}, "url": {shop.URL}, "signature": {"provider"}, "sources": {"coins"}, "headers": {"X-Key: [hidden]"}}
	server.Admin.Send(http.MethodPut, "/destinations/shop", `{"url": "`+shop.URL+`", "signature": "provider", "rate_limit": 7}`).Expect(http.StatusOK)
	stale := admin.Post("/destinations/shop/edit", form).Expect(http.StatusPreconditionFailed, "has changed since you opened this form", "Rate limit 7 per second None", "Sources All coins")
	server.Admin.Get("/destinations/shop").Expect(http.StatusOK, `"rate_limit":7`)
	form.Set("etag", etagIn(stale))
	admin.Post("/destinations/shop/edit", form).Expect(http.StatusOK, "Saved shop.").Lacks("several providers")
	admin.Post("/destinations/shop/ping", nil).Expect(http.StatusOK, "The ping succeeded: HTTP 200")
	ping := shop.await(1)
	if ping.Header.Get("X-Key") != "hunter:two" || ping.Header.Get("X-Old") != "" || ping.Header.Get("BTCPay-Sig") != fmt.Sprintf("sha256=%x", mac(sha256.New, "hunter one", string(ping.Body))) {
		t.Errorf("the ping came with %v", ping.Header)
	}

	admin.Post("/destinations/shop/remove", nil).Expect(http.StatusOK)
	admin.Post("/destinations/shop/edit", form).Expect(http.StatusPreconditionFailed, "was removed after you opened this form", "Add destination")
	server.Admin.Get("/destinations/shop").Expect(http.StatusNotFound)
}
