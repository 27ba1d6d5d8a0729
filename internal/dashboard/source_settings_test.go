package dashboard_test

import (
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/provider/custom"
)

var (
	settingInput  = regexp.MustCompile(`<input [^>]*name="(setting\.[^"]+|etag)"[^>]*>`)
	settingSelect = regexp.MustCompile(`(?s)<select [^>]*name="(setting\.[^"]+)".*?</select>`)
	inputValue    = regexp.MustCompile(` value="([^"]*)"`)
	chosenValue   = regexp.MustCompile(` value="([^"]*)" selected`)
)

// settingsOn returns the settings that a browser would post from a page, after changes.
func settingsOn(page dashboardtest.Page, changes url.Values) url.Values {
	form := url.Values{"api_base_url": {unusedAPI}}
	for control, value := range map[*regexp.Regexp]*regexp.Regexp{settingInput: inputValue, settingSelect: chosenValue} {
		for _, match := range control.FindAllStringSubmatch(page.Body, -1) {
			form.Set(match[1], "")
			if found := value.FindStringSubmatch(match[0]); found != nil {
				form.Set(match[1], html.UnescapeString(found[1]))
			}
		}
	}
	maps.Copy(form, changes)
	return form
}

func expectSettings(t *testing.T, server *apptest.Server, name string, want map[string]string) {
	t.Helper()
	var source struct{ Settings map[string]string }
	reply := server.Admin.Get("/sources/" + name).Expect(http.StatusOK)
	server.Admin.Send(http.MethodPut, "/sources/"+name, reply.Body).Expect(http.StatusOK).Decode(&source)
	if !maps.Equal(source.Settings, want) {
		t.Errorf("the settings are %v, want %v", source.Settings, want)
	}
}

func TestAClearedFieldMeansNone(t *testing.T) {
	t.Parallel()
	server := startInbox(t)
	admin := server.As(auth.RoleAdmin)
	save := func(changes url.Values) dashboardtest.Page {
		return admin.Post("/sources/shop/edit", settingsOn(admin.Get("/sources/shop/edit"), changes))
	}
	refused := save(url.Values{"setting.order_id_path": {""}, "setting.tolerance_seconds": {" "}}).Expect(http.StatusUnprocessableEntity, "“Tolerance in seconds” cannot be blank")
	if kept := settingsOn(refused, nil).Get("setting.order_id_path"); kept != "" {
		t.Errorf("after an error, the cleared field holds %q", kept)
	}
	save(url.Values{"setting.payment_id_path": {""}}).Expect(http.StatusUnprocessableEntity, "“Payment id” is needed")
	save(url.Values{"setting.order_id_path": {""}, "setting.pending_values": {""}}).Expect(http.StatusOK, "is saved", "Order id None")
	save(nil).Expect(http.StatusOK, "is saved")
	expectSettings(t, server, "shop", map[string]string{"signature_header": "X-Signature", "order_id_path": "-", "pending_values": "-"})
	postToShop(server, inboxSecret, paidEvent("1", "A-1"))
	if orderID := server.Payment("shop", "pay_1").Facts.OrderID; orderID != "" {
		t.Errorf("the order id %q was read", orderID)
	}

	server.Admin.Send(http.MethodPut, "/sources/shop", `{"provider":"custom","api_base_url":"`+unusedAPI+`","settings":{"signature_header":"X-Signature","order_id_path":""}}`).Expect(http.StatusOK)
	postToShop(server, inboxSecret, paidEvent("2", "A-2"))
	if orderID := server.Payment("shop", "pay_2").Facts.OrderID; orderID != "A-2" {
		t.Errorf("a blank in the API is the default, but the order id is %q", orderID)
	}
}

func TestASourceThatWasStoredWithABadPathKeepsWorking(t *testing.T) {
	t.Parallel()
	server := startInbox(t)
	admin := server.As(auth.RoleAdmin)
	server.Exec(`UPDATE sources SET settings = settings || '{"customer_path":"data. buyer"}'`)
	server.Exec(`UPDATE sources_version SET version = version + 1`)
	admin.Post("/sources/shop/secrets", url.Values{"secret": {"next-secret"}}).Expect(http.StatusOK, "Secret 2 is accepted")
	postToShop(server, "next-secret", paidEvent("1", "A-1"))
	if len(server.Credits()) != 1 {
		t.Error("the payment was not credited")
	}
	expectSettings(t, server, "shop", map[string]string{"signature_header": "X-Signature", "customer_path": "data. buyer"})
	admin.Post("/sources/shop/edit", settingsOn(admin.Get("/sources/shop/edit"), url.Values{"setting.name_path": {"data. name"}})).
		Expect(http.StatusUnprocessableEntity, "name” can never match: it has a space beside a dot.")
}

func TestRulesAreEditedOnTheForm(t *testing.T) {
	t.Parallel()
	server := startInbox(t)
	admin := server.As(auth.RoleAdmin)
	page := admin.Get("/sources/shop/edit")
	press := func(changes url.Values) dashboardtest.Page {
		page = admin.Post("/sources/shop/edit", settingsOn(page, changes))
		return page
	}
	opened := page
	press(url.Values{"rules": {"add 0"}}).Expect(http.StatusOK, "Rule 1")
	press(url.Values{"rules": {"add 0"}, "setting.rule.1.types": {"noise"}, "setting.rule.1.record": {"ignored"}})
	press(url.Values{"rules": {"raise 2"}, "setting.rule.2.types": {"refund.created"}, "setting.rule.2.record": {"refund"}, "setting.rule.2.record_id_path": {"data.id"}})
	press(nil).Expect(http.StatusUnprocessableEntity, "“Rule 1: Payment id” is data.id, which is the id of the refund")
	const body = `{"id":"e","type":"refund.created","data":{"id":"re_1","payment":"pay_1","amount":"2.50","currency":"USD"}}`
	press(url.Values{"try": {"on"}, "sample_body": {body}, "setting.rule.1.payment_id_path": {"data.payment"}, "setting.rule.1.amount_path": {"data.amount"}}).
		Expect(http.StatusOK, "Matched by Rule 1 (Refund: one that succeeded)", "Payment id pay_1", "Refund id re_1", "2.50 USD succeeded")
	press(url.Values{"rules": {"remove 2"}}).Lacks("Rule 2")
	press(url.Values{"rules": {"add 0"}})
	press(nil).Expect(http.StatusOK, "is saved", "Payment id: data.payment")
	expectSettings(t, server, "shop", map[string]string{
		"signature_header": "X-Signature", "rule.1.types": "refund.created", "rule.1.record": "refund",
		"rule.1.payment_id_path": "data.payment", "rule.1.record_id_path": "data.id", "rule.1.amount_path": "data.amount",
	})
	admin.Post("/sources/shop/edit", settingsOn(opened, nil)).Expect(http.StatusPreconditionFailed, "Rule 1: Event types refund.created")
}

func TestTheFormOffersEveryPreset(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	admin := server.As(auth.RoleAdmin)
	for _, preset := range custom.Presets() {
		address := "/sources?preset=" + preset.Name + "&provider=custom"
		expectInMarkup(t, admin.Get("/sources"), true, html.EscapeString(address))
		form := admin.Get(address).Expect(http.StatusOK, "Add a source: "+preset.Title, preset.Setup)
		admin.Post("/sources", settingsOn(form, url.Values{"provider": {"custom"}, "name": {preset.Name}, "secret": {inboxSecret}})).Expect(http.StatusOK, "is added", preset.Setup)
		expectSettings(t, server, preset.Name, map[string]string{"preset": preset.Name})
		admin.Post("/sources/"+preset.Name+"/test", nil).Expect(http.StatusOK, "Passed with secret 1")
	}
	if server.Settle(); server.Scalar(`SELECT count(*) FROM deliveries WHERE decision <> 'ignored'`) > 0 {
		t.Error("a test event was not ignored")
	}
}
