package custom

import (
	"strings"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"tallyhook/internal/dev/providertest"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
)

func TestTheDefaultAgreesWithTheStandardWebhooksLibrary(t *testing.T) {
	const secret, body = "whsec_c2VjcmV0LW9mLXR3ZW50eS1mb3VyLWJ5", `{"type":"payment.succeeded","data":{"id":"p","amount":"5.00","currency":"usd"}}`
	library, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	signature, _ := library.Sign("msg_1", providertest.Now(), []byte(body))
	request := providertest.Request(body, "webhook-id", "msg_1", "webhook-timestamp", "1700000000", "webhook-signature", "v1a,AAAA v1,AAAA "+signature)
	adapter := providertest.Adapter(t, Definition(), nil)
	if _, err := adapter.Verify(request, []string{secret}, providertest.Now()); err != nil {
		t.Error(err)
	}
	if event, _ := adapter.Parse(request); event.Key != "msg_1" || event.Report.Price.String() != "5.00 USD" {
		t.Errorf("read %+v", event)
	}
	sample, _ := adapter.Sample(provider.Sample{}, secret, time.Now())
	if err := library.Verify(sample.Body, sample.Header); err != nil {
		t.Error(err)
	}
	if providertest.Adapter(t, Definition(), map[string]string{"signature_scheme": "standard-webhooks"}).CheckSecret("not base64!") == nil {
		t.Error("a secret that is not base64 was accepted")
	}
}

func TestDescribedSchemes(t *testing.T) {
	for _, c := range []struct {
		settings map[string]string
		secret   string
		headers  []string
	}{
		{map[string]string{"signature_separator": "semicolon", "signature_prefix": "h1=", "timestamp_prefix": "ts=", "signed_text": "{timestamp}:{body}"},
			"secret", []string{"X-Sig", "ts=1700000000;h1=90d1dfc305363e56438c2a03dac8b91f27a9842b7e361afe3743831bca23c856"}},
		{map[string]string{"signature_digest": "sha1", "signature_encoding": "base64", "secret_encoding": "hex"},
			"736563726574", []string{"X-Sig", "XWFgXD/uqXmSEN3LcTB9S6JkIl8="}},
		{map[string]string{"signature_digest": "sha384", "timestamp_header": "X-At", "timestamp_format": "milliseconds", "signed_text": "v0:{timestamp}{body}"},
			"secret", []string{"X-At", "1700000000123", "X-Sig", "9811ab7dba1082182a9e7d7da28db55188d390f52d01b81d53d69e9a788f4a8fb7c08f5ddaa65353e619855733043426"}},
	} {
		c.settings["signature_header"] = "X-Sig"
		adapter := providertest.Adapter(t, Definition(), c.settings)
		sample, _ := adapter.Sample(provider.Sample{}, c.secret, providertest.Now())
		for _, request := range []provider.Request{providertest.Request(`{}`, c.headers...), sample} {
			if _, err := adapter.Verify(request, []string{c.secret}, providertest.Now()); err != nil {
				t.Errorf("%v gave %v", request.Header, err)
			}
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	for name, value := range map[string]string{
		"signature_header": "X Sig", "signed_text": "{timestamp}", "signature_digest": "md5", "tolerance_seconds": "-1",
		"timestamp_header": "X-Unsigned", "amount_path": "data.#(a>1)", "payment_id_path": "-", "type_path": "header:", "minor_places": "99",
		"failed_values": "ok",
	} {
		settings := map[string]string{"signature_header": "X-Sig", "paid_values": "ok"}
		settings[name] = value
		if _, err := Definition().New(provider.Config{Settings: settings}); fault.KindOf(err) != fault.Invalid || !strings.Contains(err.Error(), name) {
			t.Errorf("%s = %q gave %v", name, value, err)
		}
	}
}

func TestDefaultMapping(t *testing.T) {
	providertest.CheckParse(t, providertest.Adapter(t, Definition(), nil), []providertest.Case{
		{Name: "a payout is not a payment", Body: `{"type":"payout.sent","data":{"id":"p","status":"paid"}}`, Want: "ignored"},
		{Name: "no type", Body: `{"data":{"id":"p","status":"PAID"}}`, Want: `{"payment_id":"p","state":"paid","status":"PAID"}`},
		{Name: "full refund", Body: `{"type":"payment.refunded","data":{"id":"p"}}`, Want: `{"payment_id":"p","fully_refunded":true}`},
		{Name: "refund total", Body: `{"type":"payment.refunded","data":{"id":"p","refunded_amount":2}}`, Want: `{"payment_id":"p","refunded_total":"2"}`},
		{Name: "partial refund of nothing", Body: `{"type":"payment.partially_refunded","data":{"id":"p"}}`, Want: "malformed: no amount"},
	})
}

func TestOwnMapping(t *testing.T) {
	adapter := providertest.Adapter(t, Definition(), map[string]string{
		"signature_header": "X-Sig", "event_id_path": "header:X-Event", "type_path": "header:X-Topic", "status_path": "state",
		"payment_id_path": "items.0.ref", "amount_path": "sats", "amount_unit": "minor", "minor_places": "8", "currency": "btc",
		"decide_by": "status", "event_types": "charge", "paid_values": "Done", "confirming_values": "completed",
	})
	parse := func(topic, state string) provider.Event {
		event, err := adapter.Parse(providertest.Request(`{"state":"`+state+`","items":[{"ref":7}],"sats":1500}`, "X-Event", "e\"\xff", "X-Topic", topic))
		if err != nil {
			t.Fatal(err)
		}
		return event
	}
	event := parse("charge", "done")
	providertest.CheckReport(t, event.Report, `{"payment_id":"7","state":"paid","status":"done","price":{"amount":"0.00001500","currency":"BTC"}}`)
	if event.Key != "e\"\uFFFDFF" || parse("payout", "done").Ignored == "" || parse("charge", "completed").Report.State != payment.Confirming {
		t.Errorf("the key is %q, or a payout or a completed charge was misread", event.Key)
	}
	if got := strings.Join(adapter.SignatureHeaders(), " "); got != "X-Event X-Sig X-Topic" {
		t.Errorf("the headers read are %s", got)
	}
	sample, _ := adapter.Sample(provider.Sample{Report: event.Report}, "secret", providertest.Now())
	if again, err := adapter.Parse(sample); err != nil || again.Report.PaymentID != "7" || !again.Report.Price.Equal(event.Report.Price) {
		t.Errorf("the sample %s gave %v", sample.Body, err)
	}
}
