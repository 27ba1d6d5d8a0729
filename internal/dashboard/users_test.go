package dashboard_test

import (
	"net/url"
	"regexp"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/pgtest"
)

var invitationPattern = regexp.MustCompile(`/invitation\?token=\w+`)

func TestSetUpLinkWorksOnce(t *testing.T) {
	t.Parallel()
	site := dashboardtest.New(t, pgtest.New(t))
	link, err := site.Accounts.EnsureAdmin(t.Context(), "", "")
	if err != nil {
		t.Fatal(err)
	}
	visitor, form := site.Anonymous(), newPassword("a long password")
	visitor.Get("/login").Expect(200, "There is no admin yet")
	visitor.Get("/setup").Expect(404, "incomplete or has expired")
	visitor.Get(link).Expect(200, "Create the first admin")
	visitor.Post(link, form).Expect(422, "Enter an e-mail address")
	form.Set("email", "owner@example.com")
	visitor.Post("/setup?token=wrong", form).Expect(404)
	visitor.Post(link, form)
	visitor.Get("/users").Expect(200, "owner@example.com")

	form.Set("email", "second@example.com")
	site.Anonymous().Post(link, form).Expect(404, "already set up")
}

func TestInviteChangeRoleAndDisable(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	site := dashboardtest.New(t, pool, dashboard.AuditPages{DB: pool})
	admin, invitation := site.As(auth.RoleAdmin), url.Values{"email": {"new@example.com"}, "role": {"admin"}}
	lost := invitationPattern.FindString(admin.Post("/users", invitation).Expect(200, "Invited", site.URL+"/invitation").Text())
	admin.Post("/users", invitation).Expect(409, "already a user")
	admin.Post("/users/1/disable", nil).Expect(200, "last admin who can sign in")
	if _, err := pool.Exec(t.Context(), `UPDATE invitations SET expires_at = now()`); err != nil {
		t.Fatal(err)
	}
	admin.Get("/users").Expect(200, "Needs a new link", "New link").Lacks("Invited", "Open links")
	link := invitationPattern.FindString(admin.Post("/users/2/link", nil).Expect(200, "Invited", "Open links").Lacks("Needs a new link").Text())

	user := site.Anonymous()
	user.Post("/login", credentials("new@example.com", "")).Expect(422)
	user.Get(lost).Expect(404, "used or has expired")
	user.Get(link).Expect(200, "with the admin role")
	user.Post(link, url.Values{"password": {"a long password"}, "password_again": {"another"}}).Expect(422, "passwords do not match")
	user.Post(link, newPassword("a long password"))
	user.Get("/users").Expect(200, "Invite a user")
	site.Anonymous().Post(link, newPassword("a second password")).Expect(404)

	admin.Post("/users/2/role", url.Values{"role": {"orders"}}).Expect(200, "must be one of support, finance, admin")
	admin.Post("/users/2/role", url.Values{"role": {"finance"}}).Expect(200, "now has the finance role")
	user.Get("/users").Expect(403, "finance role may not manage users")

	admin.Post("/users/2/disable", nil).Expect(200, "is disabled")
	site.Anonymous().Post("/login", credentials("new@example.com", "a long password")).Expect(422)
	admin.Post("/users/2/enable", nil).Expect(200, "enabled again")
	expectSignedOut(t, user)
	user.SignIn("new@example.com", "a long password")

	page := admin.Get("/audit?action=user.change_role").Expect(200, "user new@example.com role: admin → finance").Lacks("method: password")
	admin.Get(regexp.MustCompile(`/audit/\d+`).FindString(page.Body)).Expect(200, "Differs admin finance")
	admin.Get("/audit?subject=absent").Expect(200, "No results")
	admin.Get("/audit?from=soon").Expect(422, "“From” must be a date")
}

func TestTokenIsShownOnceAndRevoked(t *testing.T) {
	t.Parallel()
	site := dashboardtest.New(t, pgtest.New(t))
	admin, form := site.As(auth.RoleAdmin), url.Values{"name": {"<script>shop"}, "role": {"orders"}, "once": {"a"}}
	page := admin.Post("/tokens", form).Expect(200, "Copy the token <script>shop")
	if strings.Contains(page.Body, "<script>shop") {
		t.Error("the name became markup")
	}
	secret := regexp.MustCompile(`thk_\w+`).FindString(page.Text())
	admin.Post("/tokens", form).Expect(200, secret)
	admin.Get("/tokens").Lacks(secret)
	form.Set("once", "b")
	admin.Post("/tokens", form).Expect(409, "already exists")

	if token, err := site.Accounts.Bearer(t.Context(), secret); err != nil || token.Role != auth.RoleOrders || token.Actor() != "token:<script>shop" {
		t.Fatalf("the token is %+v, %v", token, err)
	}
	admin.Post("/tokens/1/revoke", nil).Expect(200, "is revoked")
	if token, err := site.Accounts.Bearer(t.Context(), secret); err != nil || !token.IsZero() {
		t.Fatalf("the revoked token is %+v, %v", token, err)
	}
}
