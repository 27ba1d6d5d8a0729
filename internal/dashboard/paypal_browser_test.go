//go:build external

package dashboard_test

import (
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
)

func TestAddingAPayPalSourceInBrowser(t *testing.T) {
	server := apptest.Start(t)
	browser := browsertest.Start(t, server.URL)
	browser.Go("/")
	browser.SignIn(server.User(auth.RoleAdmin))
	browser.Go("/sources?provider=paypal")
	browser.WaitForText("Webhook ID")
	browser.Fill("name", "shop")
	browser.Fill("api_base_url", unusedAPI)
	browser.Click("Schedule and time limits")
	browser.Fill("reconcile_every_hours", "0")
	browser.Fill("secret", "1JE4291016473214C")
	browser.Fill("api_key", "only-the-secret")
	browser.Follow("Save source")
	browser.WaitForText("PayPal's API key is your app's Client ID, a colon and its secret")
	browser.Screenshot("paypal-form", browsertest.Desktop, browsertest.Light)
	browser.Fill("api_key", "")
	browser.Follow("Save source")
	browser.WaitForText("Nothing is credited without an API key")
	browser.Screenshot("paypal-source-phone", browsertest.Phone, browsertest.Light)
}
