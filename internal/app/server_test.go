package app_test

import (
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/provider"
)

var wildcard = regexp.MustCompile(`\{\w+(\.\.\.)?\}`)

// concrete turns a route's pattern into a request for something that does not exist.
func concrete(pattern string) (method, path string) {
	method, path, _ = strings.Cut(strings.TrimSuffix(pattern, "{$}"), " ")
	return method, wildcard.ReplaceAllString(strings.ReplaceAll(path, "{file}", "deliveries.csv"), "999999")
}

func TestEveryRouteWithEveryRoleAndWithNone(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	for _, role := range auth.TokenRoles() {
		client := server.Client(role)
		for _, route := range server.API.Routes() {
			method, path := concrete(route.Pattern)
			expectAccess(t, role, route.Permission, route.Pattern, client.Send(method, path, "").Status)
		}
	}
	for _, route := range server.API.Routes() {
		method, path := concrete(route.Pattern)
		if status := apitest.NewClient(t, server.URL, "").Send(method, path, "").Status; status != http.StatusUnauthorized {
			t.Errorf("%s answers %d without a token", route.Pattern, status)
		}
	}

	stranger := dashboardtest.NewVisitor(t, server.URL)
	visitors := map[auth.Role]*dashboardtest.Visitor{}
	for _, role := range auth.UserRoles() {
		visitors[role] = server.As(role)
	}
	open := regexp.MustCompile(`^/(login|logout|setup|invitation|static|favicon)`)
	for _, route := range server.Pages.Routes() {
		method, path := concrete(route.Pattern)
		if route.Permission == auth.Anyone {
			if !open.MatchString(path) {
				t.Errorf("%s is open to anyone", route.Pattern)
			}
			continue
		}
		if page := stranger.Send(method, path, nil, nil); !strings.HasPrefix(page.Address, "/login") {
			t.Errorf("%s took a stranger to %s (%d)", route.Pattern, page.Address, page.Status)
		}
		for role, visitor := range visitors {
			page := visitor.Send(method, path, nil, nil)
			if strings.HasPrefix(page.Address, "/login") {
				t.Fatalf("%s signed %s out", route.Pattern, role)
			}
			expectAccess(t, role, route.Permission, route.Pattern, page.Status)
		}
	}
}

func expectAccess(t *testing.T, role auth.Role, needed auth.Permission, pattern string, status int) {
	t.Helper()
	if (status == http.StatusForbidden) == role.Can(needed) || status >= http.StatusInternalServerError {
		t.Errorf("%s answers %d to %s, and needs leave to %s", pattern, status, role, needed)
	}
}

func TestTheSecretKeyCanBeRotatedButNotMistaken(t *testing.T) {
	t.Parallel()
	first := apptest.Start(t)
	account := first.Connect("shop", "stripe", apptest.WithoutKey)
	first.Stop()

	oldKey, newKey := strings.Repeat("5e", 32), strings.Repeat("77", 32)
	withKeys := func(current string, previous ...string) apptest.Option {
		return func(_ *app.Config, environment *app.Environment) {
			environment.Keys = apptest.Must(keyring.New(current, previous...))(t)
		}
	}
	expectRefusal := func(key string) {
		t.Helper()
		environment := app.Environment{DatabaseURL: first.DatabaseURL, Logger: slog.New(slog.DiscardHandler)}
		withKeys(key)(nil, &environment)
		if _, err := app.New(t.Context(), first.Config, environment); err == nil || !strings.Contains(err.Error(), "TALLYHOOK_SECRET_KEY") {
			t.Errorf("starting with the wrong key: %v", err)
		}
	}
	expectRefusal(newKey)
	first.Another(withKeys(newKey, oldKey)).Stop()
	expectRefusal(oldKey)
	if code := first.Another(withKeys(newKey)).Post("shop", apptest.Must(account.Ping().Request(time.Now()))(t)); code != http.StatusOK {
		t.Errorf("after the rotation a webhook is answered %d", code)
	}
}

func TestForwardedHeadersAreBelievedOnlyFromTrustedProxies(t *testing.T) {
	t.Parallel()
	direct := apptest.Start(t)
	proxied := direct.Another(func(config *app.Config, _ *app.Environment) {
		config.TrustedProxies = []string{"127.0.0.1", "10.0.0.0/8"}
	})
	for server, want := range map[*apptest.Server]string{direct: "127.0.0.1:", proxied: "198.51.100.7:"} {
		server.Post("nobody", provider.Request{Header: http.Header{"X-Forwarded-For": {"192.0.2.1, 198.51.100.7, 10.1.1.1"}}})
		history := server.History(deliveries.Filter{})
		request := apptest.Must(deliveries.GetRequest(t.Context(), server.Pool, history[len(history)-1].ID))(t)
		if !strings.HasPrefix(request.RemoteAddr, want) {
			t.Errorf("the client is %s, want %s", request.RemoteAddr, want)
		}
	}
}
