//go:build external

package dashboard_test

import (
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/browsertest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/web/templates"
)

func TestAccountsInBrowser(t *testing.T) {
	pool := pgtest.New(t)
	site := dashboardtest.NewWith(t, dashboard.Config{
		Accounts:    authtest.New(t, pool, auth.Config{}),
		Zone:        time.FixedZone("+03", 3*60*60),
		DemoSignIns: []templates.DemoSignIn{{Email: "admin@example.com", Password: authtest.Password, Role: auth.RoleAdmin}},
	}, dashboard.AuditPages{DB: pool})
	site.User(auth.RoleAdmin)
	site.User(auth.RoleSupport)
	browser := browsertest.Start(t, site.URL)

	browser.Go("/users")
	browser.Screenshots("sign-in")
	browser.Follow("Admin")
	browser.Fill("email", "finance@example.com")
	browser.Click(`form[action="/users"] [value="finance"]`)
	browser.Follow("Invite")
	link := invitationPattern.FindString(browser.Text())
	browser.Screenshots("users")
	browser.Click(`[popovertarget="role-2"]`)
	browser.Click(`[value="finance"]`)
	browser.Screenshot("users-dialog", browsertest.Desktop, browsertest.Light)
	browser.Follow("Change role")
	browser.WaitForText("support@example.com now has the finance role")

	browser.Follow("Users")
	browser.Follow("API tokens")
	browser.Fill("name", "Web shop")
	browser.Follow("Create token")
	browser.WaitForText("thk_")
	browser.Screenshots("tokens")

	browser.Follow("Audit log")
	browser.WaitForText("UTC+03")
	browser.Screenshots("audit")
	browser.Fill("action", "user.change_role")
	browser.Follow("Filter")
	browser.Follow("tbody a")
	browser.WaitForText("Differs")
	browser.Screenshots("audit-entry")

	browser.Follow("Sign out")
	browser.Go(link)
	browser.Screenshots("invitation")
	browser.Fill("password", authtest.Password)
	browser.Fill("password_again", authtest.Password)
	browser.Follow("Set password and sign in")
	browser.Go("/account")
	browser.Click("Turn on")
	browser.Fill("current_password", authtest.Password)
	browser.Follow("Turn on")
	browser.Screenshots("two-step")
	browser.Fill("code", codeAt(t, totpKeyPattern.FindString(browser.Text()), time.Now()).Get("code"))
	browser.Follow("Confirm")
	browser.WaitForText("8 recovery codes left")
	browser.Screenshots("account")
}
