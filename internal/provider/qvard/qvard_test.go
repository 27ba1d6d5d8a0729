package qvard

import (
	"errors"
	"strings"
	"testing"

	"tallyhook/internal/dev/providertest"
	"tallyhook/internal/provider"
)

func TestVerifyTakesHexOrBase64(t *testing.T) {
	const inHex = "e513c1b1b4a70ee9aad4ae27ffc720d76036b7ff563556a92c49884ac5e36066"
	const inBase64 = "5RPBsbSnDumq1K4n/8cg12A2t/9WNVapLEmISsXjYGY="
	for _, header := range []string{inHex, strings.ToUpper(inHex), "sha256=" + inHex, inBase64} {
		request := providertest.Request(`{"id":"A-1","status":"completed"}`, "X-Qvard-Signature", header)
		if _, err := providertest.Adapter(t, Definition(), nil).Verify(request, []string{"qvard_sk_1"}, providertest.Now()); err != nil {
			t.Errorf("%s gave %v", header, err)
		}
	}
}

func TestParse(t *testing.T) {
	providertest.CheckParse(t, providertest.Adapter(t, Definition(), nil), []providertest.Case{
		{Name: "completed", Body: `{"id":9007199254740993,"status":"completed"}`,
			Want: `{"payment_id":"9007199254740993","order_id":"9007199254740993","state":"paid","status":"completed"}`},
		{Name: "unknown status", Body: `{"id":"A-1","status":"frozen"}`, Want: "ignored"},
		{Name: "no id", Body: `{"status":"completed"}`, Want: "malformed: no id"},
	})
}

func TestFetchNeedsTheIDFromTheOrder(t *testing.T) {
	fetcher := providertest.Served(t, Definition(), nil, providertest.Replies(map[string]string{
		"/api/v1/payment/q_1": `{"id":"q_1","status":"completed","price":20,"currency":"usd","paidAmount":"20.1","token":"USDT"}`,
	})).(provider.Fetcher)
	report, err := fetcher.Fetch(t.Context(), provider.Lookup{PaymentID: "A-1", OrderID: "A-1", OrderPaymentID: "q_1"})
	if err != nil {
		t.Fatal(err)
	}
	providertest.CheckReport(t, report, `{"payment_id":"A-1","order_id":"A-1","state":"paid","status":"completed",
		"price":{"amount":"20","currency":"USD"},"coin":"USDT","received":"20.1"}`)
	if _, err := fetcher.Fetch(t.Context(), provider.Lookup{PaymentID: "A-1"}); !errors.Is(err, provider.ErrCannotLookUp) {
		t.Errorf("a miss with the webhook's id gave %v", err)
	}
}
