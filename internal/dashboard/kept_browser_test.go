//go:build external

package dashboard_test

import (
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
)

func TestRefusedFormsInBrowserWithoutScript(t *testing.T) {
	server := apptest.Start(t)
	server.Connect("cards", "stripe").Send(apptest.Paid("pi_1", "A-1", "25.00", "USD"))
	email, password := server.User(auth.RoleAdmin)
	browser := browsertest.Start(t, server.URL)
	browser.DisableScript()
	browser.Go("/login")
	browser.Fill("email", email)
	browser.Fill("password", "not the password")
	browser.Follow("Sign in")
	browser.Fill("password", password)
	browser.Follow("Sign in")
	browser.Back()
	browser.WaitForText("E-mail address")

	browser.Go("/payments/cards/pi_1")
	browser.Click("Flag for an admin")
	browser.Fill("reason", strings.Repeat("Far too long. ", 1000))
	browser.Follow("Flag for an admin")
	browser.Reload()
	browser.WaitFor(`document.querySelector("dialog[open] [aria-invalid]").value.startsWith("Far too long.")`)
	browser.Screenshot("refused-confirmation", browsertest.Desktop, browsertest.Light)
	browser.Screenshot("refused-confirmation-phone", browsertest.Phone, browsertest.Dark)
	browser.Click("Go back")
	browser.Click("Flag for an admin")
	browser.Fill("reason", "Short enough")
	browser.Follow("Flag for an admin")
	browser.WaitForText("Flagged.")
	browser.Back()
	browser.WaitForText("no longer kept")

	browser.Go("/sources?provider=custom")
	browser.Screenshot("source-form", browsertest.Desktop, browsertest.Light)
	browser.Follow("Paystack")
	browser.Follow("Add a rule")
	browser.Fill("setting.rule.1.types", "refund.reversed")
	browser.Fill("secret", inboxSecret)
	browser.Fill("name", "typed")
	server.Exec(`DELETE FROM sign_ins`)
	browser.Follow("Save source")
	browser.WaitForText("Nothing was done, because your sign-in had expired.")
	browser.Fill("email", email)
	browser.Fill("password", password)
	browser.Follow("Sign in")
	browser.WaitForText("Add a source: Paystack")
	browser.Follow("Save source")
	browser.WaitFor(`document.querySelector("[aria-invalid]").name === "setting.rule.1.record" && document.getElementsByName("setting.rule.1.types")[0].value === "refund.reversed"`)
	browser.Screenshot("source-form-mistake", browsertest.Phone, browsertest.Light)
}
