//go:build external

package notify_test

import (
	"net/http"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
	"tallyhook/internal/notify"
)

func TestFromAFailingDestinationToAResendInTheBrowser(t *testing.T) {
	server := apptest.Start(t)
	shop, account := server.OpenShop("shop"), server.Connect("mercanpay-main", "mercanpay")
	account.Send(apptest.Paid("inv_8f2c41d07a", "ORD-2026-10481", "25.00", "USD"))
	server.SettleNotifications()
	shop.Answer(http.StatusServiceUnavailable, `{"error": "the database is being upgraded"}`)
	account.Send(apptest.Paid("inv_77b0e9a3c5", "ORD-2026-10482", "140.00", "USD"), apptest.Paid("inv_d41c6e2f90", "ORD-2026-10483", "9.90", "EUR"))
	server.SettleNotifications()

	browser := browsertest.Start(t, server.URL)
	browser.SignIn(server.User(auth.RoleAdmin))
	browser.Go("/destinations")
	browser.Follow("Add a destination")
	browser.Fill("name", "accounting")
	browser.Fill("url", shop.URL)
	browser.Click("Filters, rate limit and headers")
	browser.Fill("types", "payment.refunded")
	browser.Screenshot("destination-form", browsertest.Phone, browsertest.Light)
	browser.Follow("Add destination")
	browser.WaitForText("whsec_")
	browser.Screenshot("destination-added", browsertest.Desktop, browsertest.Light)
	browser.Follow("Edit")
	browser.Click(`[name="signature"][value="provider"]`)
	browser.Fill("secret", "whsec_the_shops_own")
	browser.Fill("headers", "Authorization: Bearer a-token")
	if text := browser.Text(); strings.Contains(text, "What it receives") || !strings.Contains(text, "with which your handler verifies") {
		t.Errorf("with the provider's signature, the form says %s", text)
	}
	server.Admin.Send(http.MethodPut, "/destinations/accounting", `{"url": "`+shop.URL+`", "rate_limit": 5}`).Expect(http.StatusOK)
	browser.Follow("Save changes")
	browser.WaitForText("has changed since you opened this form")
	browser.Screenshots("destination-form-stale")
	browser.Follow("Save changes")
	browser.WaitForText("As the provider signs")
	browser.Click("Pause")
	browser.Follow("Pause")
	browser.Follow("Destinations")
	browser.Screenshot("destinations", browsertest.Phone, browsertest.Light)
	browser.Follow("shop")
	browser.Screenshot("destination", browsertest.Phone, browsertest.Dark)
	browser.Follow("Resend in order…")
	browser.WaitForText("Resend 2 notifications in order?")
	browser.Screenshot("resend-in-order", browsertest.Desktop, browsertest.Light)

	browser.Go("/notifications")
	browser.Screenshots("notifications")
	if hidden := browsertest.Evaluate[int](browser, `(t => t.scrollWidth - t.clientWidth)(document.querySelector(".table"))`); hidden > 0 {
		t.Errorf("%d px of the table are out of sight on a desktop", hidden)
	}
	browser.Follow("payment.credited")
	browser.Screenshots("notification")
	shop.Answer(http.StatusOK, "ok")
	browser.Follow("Resend")
	browser.WaitForText("Delivered to shop.")

	browser.Go("/destinations/shop")
	browser.WaitForText("shop is no longer failing, but it missed 1 notification.")
	browser.Screenshots("destination-recovered")
	browser.Go("/notifications?status=failed")
	browser.Click("[data-select-all]")
	browser.Follow("Resend selected")
	browser.Follow("Resend 1 notification")
	browser.WaitForText("Queued 1 notification")
	server.SettleNotifications()
	if delivered := server.Notifications(notify.Filter{Status: notify.Delivered}); len(delivered) != 3 {
		t.Errorf("%d are delivered", len(delivered))
	}
}
