package app_test

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/notify"
	"tallyhook/internal/provider"
	"tallyhook/internal/simulator"
)

func TestTheLogHasRequestIDsAndNoSecretsOrBodies(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "log")
	file := apptest.Must(os.Create(path))(t)
	defer file.Close()
	server := apptest.Start(t, func(config *app.Config, environment *app.Environment) {
		config.AlertSlackURL = "http://127.0.0.1:1/slack-secret"
		environment.Logger = slog.New(slog.NewJSONHandler(file, &slog.HandlerOptions{Level: slog.LevelDebug}))
	})
	signingSecret := notify.NewSecret()
	server.Admin.Send(http.MethodPut, "/destinations/app", `{"url":"http://127.0.0.1:1/","secret":"`+signingSecret+`"}`).Expect(http.StatusOK)
	shop := server.Connect("shop", "mercanpay")
	report := apptest.Paid("inv_1", "order-1", "10.00", "USD")
	report.Customer = "payer@example.com"
	shop.Send(report)
	shop.Fail(simulator.Fault{Kind: simulator.BadKey})
	report.PaymentID = "inv_2"
	shop.Send(report)
	server.Post("shop", provider.Request{Body: []byte(`{"customer":"payer@example.com"}`)})

	email, password := server.User(auth.RoleAdmin)
	admin := server.As(auth.RoleAdmin)
	dashboardtest.NewVisitor(t, server.URL).Post("/login", url.Values{"email": {email}, "password": {"mistyped-password"}})
	admin.Get("/search?q=payer@example.com")
	admin.Post("/alerts/test", nil)
	invited := admin.Post("/users", url.Values{"email": {"finance@example.com"}, "role": {"finance"}}).Text()
	invitation := regexp.MustCompile(`/invitation\S*?(\w{20,})`).FindStringSubmatch(invited)
	dashboardtest.NewVisitor(t, server.URL).Get(invitation[0]).Expect(http.StatusOK)
	server.Exec(`ALTER TABLE alerts RENAME TO misplaced`)
	failedID := server.Admin.Get("/alerts").Expect(http.StatusInternalServerError).Header.Get("X-Request-Id")
	server.Stop()

	log := string(apptest.Must(os.ReadFile(path))(t))
	for _, secret := range []string{
		apptest.AdminToken, shop.Secret, shop.APIKey, signingSecret, password, invitation[1], "mistyped-password", "slack-secret", "payer@example.com",
	} {
		if strings.Contains(log, secret) {
			t.Errorf("the log holds %q", secret)
		}
	}
	var aboutFailure []string
	for line := range strings.Lines(log) {
		var record struct {
			Msg string
			ID  string `json:"request_id"`
		}
		if err := json.Unmarshal([]byte(line), &record); err != nil || record.Msg == "request" && record.ID == "" {
			t.Errorf("a line lacks its request id: %s", line)
		}
		if record.ID == failedID {
			aboutFailure = append(aboutFailure, record.Msg)
		}
	}
	if got := strings.Join(aboutFailure, ", "); got != "request failed, request" {
		t.Errorf("the id of a failed request finds %q", got)
	}
}

func TestTwoCopiesShareSignInsAndSources(t *testing.T) {
	t.Parallel()
	first := apptest.Start(t)
	second := first.Another()
	atFirst, atSecond := first.As(auth.RoleSupport), dashboardtest.NewVisitor(t, second.URL)
	atSecond.Client.Jar = atFirst.Client.Jar // Cookies ignore ports, so this is one browser behind a load balancer.
	if page := atSecond.Get("/alerts"); page.Address != "/alerts" {
		t.Fatalf("the other copy led to %s", page.Address)
	}
	site := apptest.Must(url.Parse(first.URL))(t)
	cookies := atFirst.Client.Jar.Cookies(site)
	atSecond.Post("/logout", nil)
	atFirst.Client.Jar.SetCookies(site, cookies)
	if page := atFirst.Get("/alerts"); !strings.HasPrefix(page.Address, "/login") {
		t.Error("the sign-in outlived signing out at the other copy")
	}

	shop := first.Connect("shop", "stripe")
	expectAtSecond := func(want int) {
		t.Helper()
		if code := second.Post("shop", apptest.Must(shop.Ping().Request(first.Now()))(t)); code != want {
			t.Errorf("the other copy answered %d, want %d", code, want)
		}
	}
	expectAtSecond(http.StatusOK)
	first.Admin.Send(http.MethodPut, "/sources/shop", `{"provider":"stripe","secrets":["whsec_new"],"api_base_url":"http://127.0.0.1:1"}`).Expect(http.StatusOK)
	expectAtSecond(http.StatusBadRequest)
}
