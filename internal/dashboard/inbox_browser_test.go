//go:build external

package dashboard_test

import (
	"net/http"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
)

func TestDeliveriesInBrowser(t *testing.T) {
	server := startInbox(t)
	postToShop(server, inboxSecret, paidEvent("1", "A-1001"), strings.Replace(paidEvent("1", "A-1001"), "12.50", "99.00", 1), "not JSON")
	postToShop(server, "forged", paidEvent("2", "A-1002"))
	browser := browsertest.Start(t, server.URL)

	browser.Go("/")
	browser.SignIn(server.User(auth.RoleAdmin))
	browser.WaitForText("Recent latency")
	browser.Screenshot("overview-phone", browsertest.Phone, browsertest.Light)
	browser.Follow("Deliveries")
	browser.Screenshot("deliveries-phone", browsertest.Phone, browsertest.Light)
	browser.Fill("decision", "repeat")
	browser.Follow("Filter")
	if address := browser.Address(); address != "/deliveries?decision=repeat" || strings.Contains(browser.Text(), "A-1002") {
		t.Errorf("the filter led to %s: %s", address, browser.Text())
	}

	browsertest.Evaluate[bool](browser, "window.notReloaded = true")
	postToShop(server, inboxSecret, paidEvent("3", "A-1003"), paidEvent("3", "A-1003"))
	browser.WaitForText("A-1003")
	browser.WaitFor("window.notReloaded")

	browser.Follow(`a[href="/deliveries/2"]`)
	browser.WaitForText("The body differs from the first")
	browser.Screenshots("delivery")

	browser.Follow(`main a[href="/deliveries?decision=repeat"]`)
	browser.Follow("Clear")
	browser.Follow(`[aria-label="Replay delivery 1"]`)
	browser.WaitForText("Delivery 1 is queued")
	browser.Click("[data-select-all]")
	browser.Follow("Replay selected")
	browser.Screenshot("replay-confirm", browsertest.Desktop, browsertest.Light)
	browser.Follow("Replay 5 verified deliveries")
	browser.WaitForText("Queued 4 deliveries")
	browser.Follow("Tasks")
	browser.WaitForText("Replay 5 deliveries")
	browser.Screenshot("tasks-phone", browsertest.Phone, browsertest.Light)
}

func TestAddingASourceInBrowserWithoutScript(t *testing.T) {
	server := apptest.Start(t)
	browser := browsertest.Start(t, server.URL)
	browser.DisableScript()
	body := strings.ReplaceAll(paidEvent("1", "A-1001"), ",", ",\n ")
	webhook := signedWebhook(inboxSecret, body)

	browser.Go("/")
	browser.SignIn(server.User(auth.RoleAdmin))
	browser.Screenshot("first-steps", browsertest.Desktop, browsertest.Light)
	browser.Follow("Add a source")
	browser.Follow(`[href="/sources?provider=custom"]`)
	browser.Fill("name", "shop")
	browser.Fill("secret", inboxSecret)
	browser.Fill("setting.signature_header", "X-Signature")
	browser.Click("Try these settings on a sample request")
	browser.Fill("sample_headers", "X-Signature: "+webhook.Header.Get("X-Signature"))
	browser.Fill("sample_body", body)
	browser.Follow("Try the sample")
	browser.WaitForText("The signature is valid.")
	browser.Screenshot("source-form-phone", browsertest.Phone, browsertest.Light)
	browser.Follow("Save source")
	browser.WaitForText(server.URL + "/webhooks/shop")
	if code := server.Post("shop", webhook); code != http.StatusOK {
		t.Errorf("the sample, sent for real, was answered %d", code)
	}
	browser.Screenshot("source-phone", browsertest.Phone, browsertest.Light)
}
