package dashboard_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
)

func fields(pairs ...string) url.Values {
	values := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		values.Set(pair[0], pair[1])
	}
	return values
}

func TestFormsKeepTheUsersWork(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	server.Connect("cards", "stripe").Send(apptest.Paid("pi_1", "A-1", "25.00", "USD"), apptest.Paid("pi_2", "A-2", "9.00", "USD"))
	server.OpenShop("shop")
	admin := server.As(auth.RoleAdmin)
	admin.Submit(admin.Get("/payments/cards/pi_2"), "/payments/flag", fields("reason", "Look at this")).Expect(http.StatusOK, "Flagged")
	id := fmt.Sprint(server.Mismatches(mismatches.Filter{})[0].ID)

	expectMistakesBesideTheirFields(t, admin, "/mismatches/"+id)
	expectStaleFormsToBeRefused(server, admin)

	ticked := admin.Submit(admin.Get("/mismatches"), "/mismatches/review", url.Values{"verb": {"dismiss"}, "selected": {id, "999"}})
	if !strings.Contains(ticked.Body, `value="`+id+`" checked`) {
		t.Errorf("a refused selection is no longer ticked: %s", ticked.Text())
	}
	all := admin.Submit(admin.Get("/mismatches/dismiss-all?source=cards"), "/mismatches/bulk", fields("reason", " "))
	if !strings.Contains(all.Body, `<a href="/mismatches?source=cards" class="button`) {
		t.Errorf("a refused review does not lead back to its list: %s", all.Body)
	}
	review := admin.Submit(admin.Get("/mismatches"), "/mismatches/review", fields("verb", "dismiss", "selected", id))
	refused := admin.Submit(review, "/mismatches/bulk", fields("reason", strings.Repeat("long ", 4000))).Expect(http.StatusUnprocessableEntity, "long long")
	server.Exec(`UPDATE confirmations SET created_at = created_at - interval '1 hour'`)
	refused = admin.Submit(refused, "/mismatches/bulk", fields("reason", "After lunch")).
		Expect(http.StatusPreconditionFailed, "has expired", "Dismiss 1 mismatch?", "After lunch")
	if done := admin.Submit(refused, "/mismatches/bulk", fields("reason", "Nothing is wrong")); !strings.HasPrefix(done.Address, "/mismatches/bulk/") {
		t.Errorf("the second try at the same selection led to %s: %s", done.Address, done.Text())
	}
}

func expectMistakesBesideTheirFields(t *testing.T, admin *dashboardtest.Visitor, mismatch string) {
	long := strings.Repeat("long ", 4000)
	const newSource, newDestination = "/sources?provider=custom", "/destinations/-/new"
	source := fields("name", "new", "secret", inboxSecret, "api_base_url", unusedAPI)
	paypal := fields("name", "new", "secret", "WH1", "api_base_url", unusedAPI)
	destination := fields("name", "new", "url", unusedAPI, "secret", notify.NewSecret(), "headers", "X-Key: typed")
	for _, test := range []struct {
		page, action, field, value, message string
		others                              url.Values
	}{
		{newSource, "/sources", "name", "cards", "already a source", source},
		{newSource, "/sources", "lookback_days", "0", "“Days to look back” must be from 1", source},
		{newSource, "/sources", "setting.minor_places", "x", "“Places in a minor unit” must be a whole number", source},
		{newSource, "/sources", "setting.signed_text", "{id}.{body}", "when “Signed id header” is set", fields("name", "new", "secret", inboxSecret, "api_base_url", unusedAPI, "setting.signature_header", "X-Sign")},
		{"/sources?provider=paypal", "/sources", "api_key", "half", "PayPal's API key is", paypal},
		{"/sources/cards/edit", "/sources/cards/edit", "api_base_url", "ftp://127.0.0.1", "“API address” must start", fields("api_key", "sk_typed")},
		{"/sources/cards", "/sources/cards/secrets", "secret", long, "one line of at most", nil},
		{newDestination, newDestination, "url", "shop", "full http or https address", destination},
		{newDestination, newDestination, "secret", "short", "must be whsec_", destination},
		{newDestination, newDestination, "payments", "", "must receive", destination},
		{newDestination, newDestination, "types", "payment.nothing", "not a type", destination},
		{newDestination, newDestination, "rate_limit", "-1", "rate limit must be", destination},
		{newDestination, newDestination, "headers", "Host: typed", "is reserved", destination},
		{"/users", "/users", "email", "admin@example.com", "already a user", fields("role", "finance")},
		{"/tokens", "/tokens", "name", long, "needs a name", nil},
		{"/journal/settings", "/journal/settings", "xero_lines", "1", "line limit for Xero", fields("base_currency", "EUR")},
		{"/journal/settings", "/journal/settings", "code:sales:", long, "may have at most", nil},
		{"/payments/cards/pi_1", "/payments/note", "text", long, "the limit is", nil},
		{"/payments/cards/pi_1", "/payments/flag", "reason", long, "the limit is", nil},
		{mismatch, mismatch + "/notes", "text", long, "the limit is", nil},
		{"/search?q=lost", "/payments/check", "payment_id", "A-1", "A-1 is an order id", fields("source", "cards")},
		{"/search?q=lost", "/payments/check", "payment_id", long, "Enter a payment id", fields("source", "cards")},
		{"/customers/erase?source=cards&payment_id=pi_1", "/customers/erase", "reason", long, "the limit is", nil},
		{"/bank/upload", "/bank/upload", "file", "", "Choose a file", fields("new_account", "Main")},
		{"/account", "/account/two-step/begin", "current_password", "", "password is wrong", nil},
		{"/account", "/account/password", "password", "", "A password must have", nil},
	} {
		typed := url.Values{}
		maps.Copy(typed, test.others)
		typed.Set(test.field, test.value)
		page := admin.Get(admin.Submit(admin.Get(test.page), test.action, typed).Address)
		if got := page.Mistakes(); !slices.Equal(got, []string{test.field}) || !strings.Contains(page.Text(), test.message) {
			t.Errorf("%s of %s: the mistake is shown at %v in: %.600s", test.field, test.action, got, page.Text())
			continue
		}
		_, kept := page.Form(test.action)
		for name := range typed {
			if got := kept.Get(name); kept.Has(name) && strings.TrimSpace(got) != strings.TrimSpace(typed.Get(name)) {
				t.Errorf("%s of %s: %s now holds %.50q", test.field, test.action, name, got)
			}
		}
	}
}

func expectStaleFormsToBeRefused(server *apptest.Server, admin *dashboardtest.Visitor) {
	const source, destination = "/sources/cards", "/destinations/shop"
	put := func(path, old, changed string) func() {
		return func() {
			server.Admin.Send(http.MethodPut, path, strings.Replace(server.Admin.Get(path).Body, old, changed, 1)).Expect(http.StatusOK)
		}
	}
	put(destination, `"headers":{}`, `"headers":{"X-Key":"one"}`)()
	post := func(path string, form url.Values) func() { return func() { admin.Post(path, form) } }
	for _, test := range []struct {
		address string
		change  func()
	}{
		{source, put(source, `"lookback_days":7`, `"lookback_days":8`)},
		{source, post(source+"/secrets", fields("secret", "whsec_second"))},
		{source, post(source+"/secrets/1/retire", nil)},
		{destination, put(destination, `"rate_limit":0`, `"rate_limit":5`)},
		{destination, put(destination, `"X-Key":null`, `"X-Key":"two"`)},
		{destination, post(destination+"/pause", nil)},
		{destination, post(destination+"/rotate", nil)},
	} {
		opened := admin.Get(test.address + "/edit")
		test.change()
		told := admin.Submit(opened, test.address+"/edit", nil).Expect(http.StatusPreconditionFailed, "has changed since you opened this form")
		admin.Submit(told, test.address+"/edit", nil).Expect(http.StatusOK).Lacks("Nothing was saved")
	}
	server.Admin.Send(http.MethodPut, destination, `{"url":"`+unusedAPI+`","headers":{"X":5}}`).Expect(http.StatusUnprocessableEntity, "Each value in headers must be a string")

	opened := admin.Get(source + "/edit")
	server.Admin.Send(http.MethodDelete, source, "")
	offer := admin.Submit(opened, source+"/edit", fields("lookback_days", "31")).Expect(http.StatusPreconditionFailed, "You can add it again")
	admin.Submit(offer, "/sources", fields("secret", "whsec_third")).Expect(http.StatusOK, "cards is added", "31 days")
}
