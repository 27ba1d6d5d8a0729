//go:build external

package dashboard_test

import (
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
)

func TestAPresetGetsARuleInABrowserWithoutScript(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	browser := browsertest.Start(t, server.URL)
	browser.SignIn(server.User(auth.RoleAdmin))
	browser.DisableScript()
	browser.Go("/sources")
	browser.Screenshots("source-presets")
	browser.Follow(`a[href*="preset=paystack"]`)
	browser.Follow("Add a rule")
	if focused := browsertest.Evaluate[string](browser, `document.querySelector("[autofocus]").name`); focused != "setting.rule.1.types" {
		t.Errorf("the browser goes to %q", focused)
	}
	browser.Click("Try these settings on a sample request")
	for name, value := range map[string]string{
		"name": "shop", "secret": inboxSecret, "setting.rule.1.types": "refund.reversed", "setting.rule.1.record": "refund_failed",
		"setting.rule.1.payment_id_path": "data.transaction_reference",
		"sample_body":                    `{"event":"refund.reversed","data":{"id":"88","transaction_reference":"lamp-1","amount":150000,"currency":"NGN","domain":"test"}}`,
	} {
		browser.Fill(name, value)
	}
	// Nothing that was typed is lost on the way through another preset.
	browser.Follow("No preset")
	browser.Follow("Paystack")
	browser.Follow("Try the sample")
	browser.WaitForText("Rule 1 (Refund: one that failed)")
	browser.Click("See the 10 rules of Paystack, which are tried after yours")
	browser.Screenshots("source-rules")
	// Enter saves, although there is a sample.
	browser.Fill("name", "shop")
	browser.Press("\r")
	browser.WaitForText("The source shop is added")
	browser.WaitForText("Payment id: data.transaction_reference")
	browser.Screenshots("source-with-rules")
	expectSettings(t, server, "shop", map[string]string{
		"preset": "paystack", "rule.1.types": "refund.reversed", "rule.1.record": "refund_failed", "rule.1.payment_id_path": "data.transaction_reference",
	})
	browser.Go("/sources/shop/edit")
	browser.Follow("No preset")
	browser.WaitForText("Saving changes this source's preset")
	browser.Screenshots("source-fields")
}
