package dashboard_test

import (
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/provider/catalog"
)

func expectInMarkup(t *testing.T, page dashboardtest.Page, want bool, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(page.Body, text) != want {
			t.Errorf("%s holds %q: %t", page.Address, text, !want)
		}
	}
}

func TestEveryProviderCanBeAddedTestedAndRemoved(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	admin := server.As(auth.RoleAdmin)
	server.As(auth.RoleSupport).Get("/sources").Expect(http.StatusForbidden)
	admin.Get("/sources?provider=nobody").Expect(http.StatusNotFound)
	const secret = "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0"
	for _, definition := range catalog.All() {
		name := definition.Name
		blank := admin.Get("/sources?provider="+name).Expect(http.StatusOK, definition.Title)
		form := url.Values{"provider": {name}, "name": {name}, "secret": {secret}, "api_base_url": {unusedAPI}, "reconcile_every_hours": {"0"}}
		for _, setting := range definition.Settings {
			expectInMarkup(t, blank, true, `name="setting.`+setting.Name+`"`)
			form.Set("setting."+setting.Name, setting.Default)
		}
		describesSignature := name == "custom" || name == "merxian"
		form.Set("setting.signature_header", "X-Signature")
		expectInMarkup(t, blank, describesSignature, `name="sample_body"`)
		expectInMarkup(t, blank, !describesSignature, `name="api_key"`)
		added := admin.Post("/sources", form).Expect(http.StatusOK, "is added", server.URL+"/webhooks/"+name)
		expectInMarkup(t, added, false, secret)
		admin.Post("/sources", form).Expect(http.StatusConflict, "There is already a source named")
		admin.Post("/sources/"+name+"/test", nil).Expect(http.StatusOK, "A test event was signed", "Passed with secret 1")
		server.Settle()
		admin.Post("/sources/"+name+"/remove", nil).Expect(http.StatusOK, "is removed").Lacks("/webhooks/" + name)
	}
	if credits := server.Credits(); len(credits) > 0 {
		t.Errorf("tests were credited: %v", credits)
	}
	admin.Get("/deliveries/1").Expect(http.StatusOK, "(no such source)")
}

func TestEditingASourceKeepsItsCredentialsUnseen(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	admin := server.As(auth.RoleAdmin)
	hidden := []string{"the-webhook-secret", "the-api-key", "the-password"}
	server.Admin.Send(http.MethodPut, "/sources/now", `{"provider":"nowpayments","secrets":["the-webhook-secret"],"api_key":"the-api-key",
		"api_base_url":"`+unusedAPI+`","reconcile_every_hours":0,"settings":{"email":"finance@example.com","password":"the-password"}}`).Expect(http.StatusOK)
	edit := func(changes url.Values) dashboardtest.Page {
		form := url.Values{"api_base_url": {unusedAPI}, "reconcile_every_hours": {"0"}, "setting.email": {"finance@example.com"}}
		maps.Copy(form, changes)
		page := admin.Post("/sources/now/edit", form)
		expectInMarkup(t, page, false, hidden...)
		return page
	}
	expectInMarkup(t, admin.Get("/sources/now/edit").Expect(http.StatusOK), false, hidden...)
	edit(url.Values{"orders": {"required"}, "repair": {"review"}, "lookback_days": {"30"}, "silence_minutes": {"90"}}).
		Expect(http.StatusOK, "Orders Required", "After review", "30 days", "After 90 minutes", "API key Stored", "Dashboard password Stored")

	refused := edit(url.Values{"lookback_days": {"1.5"}, "silence_minutes": {"77"}}).Expect(http.StatusUnprocessableEntity, "“Days to look back” must be a whole number")
	expectInMarkup(t, refused, true, `value="1.5"`, `value="77"`)
	edit(url.Values{"api_base_url": {"http://127.0.0.1:2"}}).Expect(http.StatusUnprocessableEntity, "never sent to a new API address")
	edit(url.Values{"api_base_url": {"http://127.0.0.1:2"}, "api_key": {"another"}}).Expect(http.StatusUnprocessableEntity, "never sent to a new API address")
	edit(url.Values{"forget": {"api_key", "password"}, "setting.email": {""}}).Expect(http.StatusOK, "API key None").Lacks("Dashboard password")
}

func TestAStaleSourceFormOverwritesNothingUnseen(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	admin := server.As(auth.RoleAdmin)
	const liveFrom = `"live_from":"2026-03-01T08:00:30.25Z"`
	put := func(orders string) {
		server.Admin.Send(http.MethodPut, "/sources/shop", `{"provider":"stripe","secrets":["whsec_1"],"api_base_url":"`+unusedAPI+`",`+liveFrom+`,"orders":"`+orders+`"}`).Expect(http.StatusOK)
	}
	formOf := func(page dashboardtest.Page) url.Values {
		form := url.Values{"orders": {"optional"}, "fulfil_within_minutes": {"45"}}
		for _, name := range []string{"etag", "live_from", "api_base_url"} {
			input := regexp.MustCompile(`<input[^>]* name="` + name + `"[^>]*>`).FindString(page.Body)
			form.Set(name, html.UnescapeString(regexp.MustCompile(`value="([^"]*)"`).FindStringSubmatch(input)[1]))
		}
		return form
	}
	put("optional")
	opened := admin.Get("/sources/shop/edit").Expect(http.StatusOK)
	put("required")
	stale := admin.Post("/sources/shop/edit", formOf(opened)).
		Expect(http.StatusPreconditionFailed, "shop has changed since you opened this form", "Orders Required Optional", "Minutes to fulfil 0 45")
	server.Admin.Get("/sources/shop").Expect(http.StatusOK, `"orders":"required"`)
	admin.Post("/sources/shop/edit", formOf(stale)).Expect(http.StatusOK, "is saved")
	server.Admin.Get("/sources/shop").Expect(http.StatusOK, `"orders":"optional"`, `"fulfil_within_minutes":45`, liveFrom)
}

func TestRotatingASecret(t *testing.T) {
	t.Parallel()
	server := startInbox(t)
	admin := server.As(auth.RoleAdmin)
	expectCodes := func(old, fresh int) {
		t.Helper()
		for secret, want := range map[string]int{inboxSecret: old, "next-secret": fresh} {
			if code := server.Post("shop", signedWebhook(secret, paidEvent("1", "A-1"))); code != want {
				t.Errorf("%s was answered %d, want %d", secret, code, want)
			}
		}
	}
	postToShop(server, inboxSecret, paidEvent("1", "A-1"))
	admin.Post("/sources/shop/secrets/1/retire", nil).Expect(http.StatusOK, "Secret 1 is the only one.")
	admin.Post("/sources/shop/secrets", url.Values{"secret": {" "}}).Expect(http.StatusOK, "cannot be empty")
	admin.Post("/sources/shop/secrets", url.Values{"secret": {inboxSecret}}).Expect(http.StatusOK, "already has this secret")
	expectInMarkup(t, admin.Post("/sources/shop/secrets", url.Values{"secret": {"next-secret"}}).Expect(http.StatusOK, "Secret 2 is accepted"), false, "next-secret")
	expectCodes(http.StatusOK, http.StatusOK)
	admin.Post("/sources/shop/secrets/1/retire", nil).Expect(http.StatusOK, "Secret 1 is retired.")
	expectCodes(http.StatusBadRequest, http.StatusOK)
	admin.Get("/deliveries/1").Expect(http.StatusOK, "Passed with secret 1, since retired")
}

func TestTryingASampleSavesNothing(t *testing.T) {
	t.Parallel()
	server := startInbox(t)
	admin := server.As(auth.RoleAdmin)
	body := "{\n  \"id\": \"e1\", \"type\": \"paid\",\n  \"data\": {\"id\": 9007199254740993, \"amount\": 1250, \"currency\": \"USD\"}\n}\n"
	signature := signedWebhook(inboxSecret, body).Header.Get("X-Signature")
	try := func(address string, changes url.Values) dashboardtest.Page {
		form := url.Values{
			"try": {"on"}, "provider": {"custom"}, "name": {"acme"}, "secret": {inboxSecret}, "api_base_url": {unusedAPI},
			"setting.signature_header": {"X-Signature"}, "setting.amount_unit": {"minor"},
			"sample_headers": {"POST /hook HTTP/1.1\r\nx-signature: " + signature},
			// As a browser sends it.
			"sample_body": {strings.ReplaceAll(strings.TrimSpace(body), "\n", "\r\n")},
		}
		maps.Copy(form, changes)
		return admin.Post(address, form)
	}
	passed := try("/sources", nil).Expect(http.StatusOK, "The signature is valid.", "Payment id 9007199254740993", "Amount 12.50 USD", "Treated as Paid", signature)
	expectInMarkup(t, passed, true, `value="acme"`, `value="X-Signature"`, `value="minor" selected`)
	try("/sources", url.Values{"secret": {"wrong"}}).Expect(http.StatusOK, "It would be rejected.", "Amount 12.50 USD")
	try("/sources", url.Values{"setting.payment_id_path": {"data.nothing"}}).Expect(http.StatusOK, "The body would be malformed.")
	try("/sources", url.Values{"setting.paid_values": {"settled"}}).Expect(http.StatusOK, "The event would be ignored.")
	try("/sources", url.Values{"sample_headers": {"no colon"}}).Expect(http.StatusUnprocessableEntity, "Line 1 of the sample's headers", "no colon")
	try("/sources", url.Values{"setting.signed_text": {"{timestamp}"}}).Expect(http.StatusUnprocessableEntity, "“Signed text” must contain {body}", signature)
	try("/sources", url.Values{
		"setting.timestamp_header": {"X-Time"}, "setting.signed_text": {"{timestamp}.{body}"},
		"sample_headers": {"X-Time: 1700000000\nX-Signature: " + signedWebhook(inboxSecret, "1700000000."+body).Header.Get("X-Signature")},
	}).Expect(http.StatusOK, "The signature is valid.", "normal for a saved sample")
	try("/sources/shop/edit", url.Values{"secret": nil}).Expect(http.StatusOK, "The signature is valid.", "Amount 12.50 USD")

	admin.Get("/sources/acme").Expect(http.StatusNotFound)
	admin.Get("/sources/shop").Expect(http.StatusOK, "No deliveries yet").Lacks("minor")
	postToShop(server, inboxSecret, body)
	admin.Get("/sources/shop/edit?sample=1").Expect(http.StatusOK, "X-Signature: "+signature, `"amount": 1250`)
}
