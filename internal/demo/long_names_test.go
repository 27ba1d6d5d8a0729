//go:build external

package demo_test

import (
	"net/http"
	"strings"
	"testing"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
	"tallyhook/internal/notify"
	"tallyhook/internal/provider"
	"tallyhook/web/templates"
)

// visitWithLongNames gives every kind of name a length that nothing can break, and opens the pages that list them.
func visitWithLongNames(t *testing.T, server *apptest.Server, browser *browsertest.Browser) {
	t.Helper()
	long := func(start string) string { return start + strings.Repeat("w", 63-len(start)) }
	email, order := long("accounts")+"@"+long("company")+".example.com", long("order")+long("")
	shop := server.OpenShop(long("shop"), func(settings *notify.Settings) { settings.Events = true })
	shop.Answer(http.StatusInternalServerError, long("error"))
	source := server.Connect(long("source"), "stripe")
	server.Order(order, "1234567.89", "USD")
	source.Send(apptest.PaidBy(apptest.Paid(long("pi_"), order, "1234567.89", "USD"), long("cus_"), email, long("Name"), "4242"))
	server.Order(long("short"), "9.00", "USD")
	source.Send(apptest.Paid(long("pi_2"), long("short"), "5.00", "USD"))
	server.Post(source.Name, provider.Request{Body: []byte(`{"id":"` + long("evt_") + `","type":"` + long("type") + `"}`)})
	apptest.Must(server.Accounts.CreateToken(t.Context(), audit.Actor(email), long("token"), auth.RoleSupport))(t)
	apptest.Must(server.Accounts.Invite(t.Context(), audit.Actor(email), email, auth.RoleSupport))(t)

	for _, address := range []string{
		"/", "/deliveries", "/payments", "/orders", "/notifications", "/credits", "/reconciliations", "/mismatches", "/reports",
		"/month-end?month=" + server.Now().Format("2006-01"), "/sources", "/destinations", "/users", "/tokens", "/audit",
		templates.SourceAddress(source.Name), templates.PaymentAddress(source.Name, long("pi_")),
	} {
		browser.Go(address)
		if !strings.Contains(browser.Text(), "wwwwwwww") {
			t.Errorf("%s shows no long name", address)
		}
		name := "long" + notLetters.ReplaceAllString(strings.ReplaceAll(address, "ww", ""), "-")
		browser.Screenshot(name, browsertest.Desktop, browsertest.Light)
		browser.Screenshot(name+"-phone", browsertest.Phone, browsertest.Light)
	}
}
