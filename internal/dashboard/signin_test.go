package dashboard_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"

	"tallyhook/internal/auth"
	"tallyhook/internal/dashboard"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/keyring"
)

var (
	totpKeyPattern      = regexp.MustCompile(`\b[A-Z2-7]{32}\b`)
	recoveryCodePattern = regexp.MustCompile(`(?:[a-z2-7]{4}-){3}[a-z2-7]{4}`)
)

func credentials(email, password string) url.Values {
	return url.Values{"email": {email}, "password": {password}, "next": {"/account"}}
}

func newPassword(password string) url.Values {
	return url.Values{"current_password": {authtest.Password}, "password": {password}, "password_again": {password}}
}

func expectSignedOut(t *testing.T, visitor *dashboardtest.Visitor) {
	t.Helper()
	if address := visitor.Get("/account").Address; address != "/login?next=%2Faccount" {
		t.Fatalf("a visitor who should be signed out reached %s", address)
	}
}

// copyOfBrowser holds the same cookies as visitor.
func copyOfBrowser(t *testing.T, site *dashboardtest.Site, visitor *dashboardtest.Visitor) *dashboardtest.Visitor {
	t.Helper()
	address, _ := url.Parse(site.URL)
	other := site.Anonymous()
	other.Client.Jar.SetCookies(address, visitor.Client.Jar.Cookies(address))
	other.Get("/account").Expect(200, "Your account")
	return other
}

func TestSignInAndOut(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	site := dashboardtest.New(t, pool)
	email, password := site.User(auth.RoleFinance)
	visitor := site.Anonymous()
	visitor.Post("/login", credentials(email, "wrong")).Expect(422, "address or the password is wrong")
	visitor.Post("/login", credentials("nobody@example.com", "")).Expect(422, "address or the password is wrong")
	expectSignedOut(t, visitor)

	visitor.SignIn(" Finance@Example.com ", password)
	copied := copyOfBrowser(t, site, visitor)
	visitor.Post("/logout", nil).Expect(200, "You are signed out.")
	expectSignedOut(t, copied)

	visitor.SignIn(email, password)
	if _, err := pool.Exec(t.Context(), `UPDATE sign_ins SET expires_at = now()`); err != nil {
		t.Fatal(err)
	}
	expectSignedOut(t, visitor)
}

func TestSignInLeadsOnlyToThisSiteAndSecuresCookies(t *testing.T) {
	t.Parallel()
	site := dashboardtest.New(t, pgtest.New(t))
	form := credentials(site.User(auth.RoleSupport))
	for next, want := range map[string]string{
		"/payments?state=paid": "/payments?state=paid", "//other.example": "/", `/\other.example`: "/", "https://other.example": "/", "/\t/other.example": "/",
	} {
		form.Set("next", next)
		request, reply := httptest.NewRequest(http.MethodPost, "https://tallyhook.example/login", strings.NewReader(form.Encode())), httptest.NewRecorder()
		request.Header = formHeader()
		site.Shell.ServeHTTP(reply, request)
		if got := reply.Header().Get("Location"); got != want {
			t.Errorf("next=%q led to %q", next, got)
		}
		for _, cookie := range reply.Result().Cookies() {
			if !cookie.Secure || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
				t.Errorf("weak cookie: %s", cookie)
			}
		}
	}
}

func TestThrottleIsSharedAndSparesTheOwnersBrowser(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	site, otherCopy := dashboardtest.New(t, pool, dashboard.AuditPages{DB: pool}), dashboardtest.New(t, pool)
	email, password := site.User(auth.RoleAdmin)
	owner := site.As(auth.RoleAdmin)
	owner.Post("/logout", nil)

	for range 10 {
		site.Anonymous().Post("/login", credentials(email, "wrong")).Expect(422)
	}
	refused := otherCopy.Anonymous().Post("/login", credentials(email, password)).Expect(429, "Too many attempts")
	if refused.Header.Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
	owner.SignIn(email, password)
	site.As(auth.RoleSupport)
	// The owner's sign-in has the six failures that were only counted written before it.
	owner.Get("/audit?action=user.sign_in_failed").Expect(200, "6 more failures after the first 5 in one hour", "failures: 6")
	owner.Get("/users").Expect(200, "admin@example.com 11")

	if _, err := pool.Exec(t.Context(), `UPDATE sign_in_attempts SET expires_at = now()`); err != nil {
		t.Fatal(err)
	}
	site.Anonymous().SignIn(email, password)
}

func TestFailedSignInsAreAuditedWithinABound(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	site := dashboardtest.New(t, pool, dashboard.AuditPages{DB: pool})
	admin := site.As(auth.RoleAdmin)
	email, _ := site.User(auth.RoleFinance)
	const typed = "a password in the wrong field"
	site.Anonymous().Post("/login", credentials(typed, typed)).Expect(422)
	// From here on this address is throttled, which spares the test the hashing.
	if _, err := pool.Exec(t.Context(), `UPDATE sign_in_attempts SET attempts = 100`); err != nil {
		t.Fatal(err)
	}
	var flood sync.WaitGroup
	for i := range 4 {
		flood.Go(func() {
			for j := range 10 {
				site.Anonymous().Post("/login", credentials(fmt.Sprint(typed, i, j), typed)).Expect(429)
			}
			site.Anonymous().Post("/login", credentials(email, typed)).Expect(429)
		})
	}
	flood.Wait()

	expectLog := func(want string) {
		t.Helper()
		var got string
		err := pool.QueryRow(t.Context(), `
			SELECT string_agg(concat(subject, ' ', after->>'failures'), ', ' ORDER BY subject, id) FROM audit_entries entry
			WHERE action = 'user.sign_in_failed' AND entry::text NOT LIKE '%wrong field%'`).Scan(&got)
		if got != strings.TrimSuffix(want, ", ") || err != nil {
			t.Errorf("the log has %s, %v", got, err)
		}
		admin.Get("/users").Expect(200, "No known user 41", "finance@example.com 4")
	}
	unknown, known := strings.Repeat("unknown user 1, ", 5), strings.Repeat("user finance@example.com 1, ", 4)
	expectLog(unknown + known)
	if _, err := pool.Exec(t.Context(), `UPDATE failed_sign_ins SET started_at = started_at - interval '1 hour'`); err != nil {
		t.Fatal(err)
	}
	if err := site.Accounts.Sweep(t.Context()); err != nil {
		t.Fatal(err)
	}
	expectLog(unknown + "unknown user 36, " + known)
	admin.Get("/audit?actor=anonymous").Expect(200, "127.0.0.1", "address or the password is wrong")
}

func TestPasswordChangeEndsOtherSignIns(t *testing.T) {
	t.Parallel()
	site := dashboardtest.New(t, pgtest.New(t))
	here, elsewhere := site.As(auth.RoleSupport), site.As(auth.RoleSupport)
	here.Post("/account/password", newPassword("short")).Expect(422, "from 8 to 1000 characters")
	here.Post("/account/password", newPassword("caf\u00e9 au lait")).Expect(200, "password is changed", "signed in on 1 browser.")
	here.Post("/account/password", newPassword("a third password")).Expect(422, "current password is wrong")
	expectSignedOut(t, elsewhere)
	elsewhere.SignIn("support@example.com", "cafe\u0301 au lait")

	here.Post("/account/sign-out-elsewhere", nil).Expect(200, "Every other browser")
	expectSignedOut(t, elsewhere)
}

func codeAt(t *testing.T, key string, moment time.Time) url.Values {
	code, err := totp.GenerateCode(key, moment)
	if err != nil {
		t.Fatal(err)
	}
	return url.Values{"code": {code[:3] + " " + code[3:]}, "next": {"/account"}}
}

// turnOnTwoStep uses up the code of the moment that it returns.
func turnOnTwoStep(t *testing.T, visitor *dashboardtest.Visitor) (key string, used time.Time, recoveryCodes []string) {
	t.Helper()
	key = totpKeyPattern.FindString(visitor.Post("/account/two-step/begin", newPassword("")).Expect(200, "Scan this").Text())
	used = time.Now()
	page := visitor.Post("/account/two-step", codeAt(t, key, used)).Expect(200, "Two-step sign-in is on", "8 recovery codes")
	return key, used, recoveryCodePattern.FindAllString(page.Text(), -1)
}

func awaitingCode(t *testing.T, site *dashboardtest.Site) *dashboardtest.Visitor {
	t.Helper()
	visitor := site.Anonymous()
	visitor.Post("/login", credentials("admin@example.com", authtest.Password)).Expect(200, "Enter your code")
	expectSignedOut(t, visitor)
	return visitor
}

func TestTwoStepSignIn(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	site := dashboardtest.New(t, pool, dashboard.AuditPages{DB: pool})
	owner := site.As(auth.RoleAdmin)
	key, used, recoveryCodes := turnOnTwoStep(t, owner)
	owner.Get("/account/two-step").Lacks(key)

	site.Anonymous().Post("/login/code", codeAt(t, key, used.Add(30*time.Second))).Expect(422, "Start again")
	visitor := awaitingCode(t, site)
	visitor.Post("/login/code", codeAt(t, key, used)).Expect(422, "wrong or has been used")
	visitor.Post("/login/code", codeAt(t, key, used.Add(30*time.Second))).Expect(200, "Your account")

	recovery := url.Values{"code": {strings.ToUpper(recoveryCodes[0])}, "next": {"/account"}}
	awaitingCode(t, site).Post("/login/code", recovery).Expect(200, "7 recovery codes left")
	visitor = awaitingCode(t, site)
	visitor.Post("/login/code", recovery).Expect(422, "wrong or has been used")

	owner.Post("/account/recovery-codes", newPassword("")).Expect(200, "8 recovery codes left")
	for _, code := range recoveryCodes[1:4] {
		visitor.Post("/login/code", url.Values{"code": {code}}).Expect(422)
	}
	visitor.Post("/login/code", recovery).Expect(429)

	owner.Post("/account/two-step/disable", nil).Expect(422, "current password is wrong")
	owner.Post("/account/two-step/disable", newPassword("")).Expect(200, "Two-step sign-in is off")
	site.As(auth.RoleAdmin).Get("/audit?action=user.sign_in_failed").
		Expect(200, "method: two-step code", "method: recovery code", "method: current password", "Too many attempts").Lacks(recoveryCodes[1])
}

func TestTwoStepSurvivesKeyRotationAndYieldsToReset(t *testing.T) {
	t.Parallel()
	pool := pgtest.New(t)
	siteWithKeys := func(current string, previous ...string) *dashboardtest.Site {
		keys, err := keyring.New(current, previous...)
		if err != nil {
			t.Fatal(err)
		}
		accounts, err := auth.New(pool, keys, auth.Config{})
		if err != nil {
			t.Fatal(err)
		}
		return siteOf(t, accounts)
	}
	oldKey, newKey := strings.Repeat("01", 32), strings.Repeat("02", 32)
	key, used, _ := turnOnTwoStep(t, siteWithKeys(oldKey).As(auth.RoleAdmin))

	site := siteWithKeys(newKey)
	if err := site.Accounts.Reseal(t.Context()); !errors.Is(err, keyring.ErrWrongKey) {
		t.Fatalf("resealing without the old key gave %v", err)
	}
	if err := siteWithKeys(newKey, oldKey).Accounts.Reseal(t.Context()); err != nil {
		t.Fatal(err)
	}
	visitor := awaitingCode(t, site)
	visitor.Post("/login/code", codeAt(t, key, used.Add(30*time.Second))).Expect(200, "Your account")

	password, err := site.Accounts.ResetAdmin(t.Context(), "admin@example.com")
	if err != nil {
		t.Fatal(err)
	}
	expectSignedOut(t, visitor)
	visitor.SignIn("admin@example.com", password)
}

func siteOf(t *testing.T, accounts *auth.Accounts) *dashboardtest.Site {
	return dashboardtest.NewWith(t, dashboard.Config{Accounts: accounts})
}
