package dashboard_test

import (
	"net/url"
	"regexp"
	"testing"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
)

var shownLinkPattern = regexp.MustCompile(`name="link" value="([^"]+)"`)

func makeLink(visitor *dashboardtest.Visitor, path string, form url.Values) string {
	return invitationPattern.FindString(visitor.Post(path, form).Expect(200, "Send this link").Text())
}

func TestWhatAnAdminMadeEndsWithTheirRights(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	site := dashboardtest.New(t, pool, dashboard.AuditPages{DB: pool})
	ann, bob := site.As(auth.RoleAdmin), site.Anonymous()
	const bobEmail = "bob@example.com"
	if _, err := site.Accounts.CreateUser(t.Context(), audit.System, bobEmail, authtest.Password, auth.RoleAdmin); err != nil {
		t.Fatal(err)
	}
	bob.SignIn(bobEmail, authtest.Password)
	reset := makeLink(bob, "/users/1/link", nil)
	invitation := makeLink(bob, "/users", url.Values{"email": {"friend@example.com"}, "role": {"admin"}})
	anns := makeLink(ann, "/users", url.Values{"email": {"new@example.com"}, "role": {"support"}})
	for _, name := range []string{"private", "shop"} {
		bob.Post("/tokens", url.Values{"name": {name}, "role": {"admin"}}).Expect(200)
	}
	ann.Get("/users").Expect(200, "admin@example.com Reset bob@example.com", "friend@example.com Invitation bob@example.com", "Also revoke the API tokens")

	ann.Post("/users/2/role", url.Values{"role": {"admin"}, "revoke": {"1", "2"}}).Expect(200, "Has a reset link")
	ann.Post("/users/2/disable", url.Values{"revoke": {"1"}}).Expect(200, "1 API token that they created still works").Lacks("Has a reset link")
	ann.Get("/tokens").Expect(200, "No longer an admin", "Revoked")
	// A request that was authorised before its sender was disabled.
	_, inviteErr := site.Accounts.Invite(t.Context(), bobEmail, "late@example.com", auth.RoleAdmin)
	_, tokenErr := site.Accounts.CreateToken(t.Context(), bobEmail, "late", auth.RoleAdmin)
	for _, err := range []error{inviteErr, tokenErr, site.Accounts.SetDisabled(t.Context(), bobEmail, 2, false)} {
		expect.Error(t, err, "no longer an admin")
	}
	ann.Post("/users/2/enable", nil).Expect(200)
	for _, link := range []string{reset, invitation} {
		site.Anonymous().Post(link, newPassword("a long password")).Expect(404, "cancelled")
	}
	site.Anonymous().Get(anns).Expect(200)
	ann.Get("/audit?action=user.cancel_link").Expect(200, "user admin@example.com bob@example.com made the link, and is no longer an admin", "user friend@example.com")

	bob.SignIn(bobEmail, authtest.Password)
	reset = makeLink(bob, "/users/1/link", nil)
	ann.Post("/users/2/role", url.Values{"role": {"finance"}}).Expect(200)
	site.Anonymous().Get(reset).Expect(404)
	ann.Post("/users/2/role", url.Values{"role": {"admin"}}).Expect(200)

	// A server of the first release disables an admin without deleting their links.
	reset = makeLink(bob, "/users/1/link", nil)
	if _, err := pool.Exec(t.Context(), `UPDATE users SET disabled = true WHERE id = 2`); err != nil {
		t.Fatal(err)
	}
	site.Anonymous().Get(reset).Expect(404)
}

func TestResetLinksAreShownCancelledAndKeepTwoStep(t *testing.T) {
	t.Parallel()
	site := dashboardtest.New(t, pgtest.New(t))
	admin, user := site.As(auth.RoleAdmin), site.As(auth.RoleSupport)
	shown := func(page dashboardtest.Page) url.Values {
		return url.Values{"link": {shownLinkPattern.FindStringSubmatch(page.Body)[1]}}
	}
	makeLink(admin, "/users/2/link", nil)
	stale := shown(admin.Get("/users"))
	link := makeLink(admin, "/users/2/link", nil)
	admin.Post("/users/2/cancel-link", stale).Expect(200, "Nothing was changed", "Open links")
	admin.Post("/users/2/cancel-link", shown(admin.Get("/users"))).Expect(200, "is cancelled").Lacks("Open links")
	site.Anonymous().Get(link).Expect(404)

	link = makeLink(admin, "/users/2/link", nil)
	page := user.Get("/account").Expect(200, "There is a reset link for your account", "admin@example.com made it")
	user.Post("/users/2/cancel-link", shown(page)).Expect(403)
	user.Post("/account/cancel-link", shown(page)).Expect(200, "is cancelled").Lacks("There is a reset link")
	site.Anonymous().Get(link).Expect(404)

	link = makeLink(admin, "/users/2/link", nil)
	key, used, _ := turnOnTwoStep(t, user)
	site.Anonymous().Get(link).Expect(404)

	holder := site.Anonymous()
	holder.Post(makeLink(admin, "/users/2/link", url.Values{"two_step": {"keep"}}), newPassword("a long password")).Expect(200, "Enter your code")
	expectSignedOut(t, holder)
	holder.Post("/login/code", codeAt(t, key, used.Add(30*time.Second))).Expect(200, "8 recovery codes left")

	link = makeLink(admin, "/users/2/link", url.Values{"two_step": {"off"}})
	admin.Get("/users").Expect(200, "Reset, turns two-step off")
	holder = site.Anonymous()
	holder.Post(link, newPassword("another long password"))
	holder.Get("/account").Expect(200, "Turn on")
}
