//go:build external

package dashboard_test

import (
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/browsertest"
)

func TestABatchAndAFormInBrowser(t *testing.T) {
	server := startInbox(t)
	postToShop(server, inboxSecret, "["+paidEvent("1", "A-1001")+","+paidEvent("2", "A-1002")+",7]", paidEvent("3", "A-1003"))
	browser := browsertest.Start(t, server.URL)

	browser.Go("/")
	browser.SignIn(server.User(auth.RoleAdmin))
	browser.Go("/deliveries/2")
	browser.WaitForText("Number 2 of 3 events")
	browser.Screenshots("delivery-of-a-batch")
	browser.Follow(`a[href*="batch_id"]`)
	if text := browser.Text(); !strings.Contains(text, "A-1001") || strings.Contains(text, "A-1003") {
		t.Errorf("the batch is listed as: %s", text)
	}
	browser.Screenshot("batch", browsertest.Desktop, browsertest.Light)

	browser.Go("/deliveries/2")
	browser.Follow("Use as a sample")
	browser.Follow("Try the sample")
	browser.WaitForText("The signature is valid.")
	browser.WaitForText("Event 3 of 3")
	browser.Screenshot("batch-sample", browsertest.Desktop, browsertest.Light)

	form := signedWebhook(inboxSecret, "id=evt_4&type=paid&data%5Bid%5D=pay_4&data%5Bcustomer_email%5D=ida%40example.com")
	form.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	server.Post("shop", form)
	browser.Go("/deliveries/5")
	browser.WaitForText("data[customer_email] = ida@example.com")
	browser.Screenshot("delivery-of-a-form-phone", browsertest.Phone, browsertest.Light)
}
