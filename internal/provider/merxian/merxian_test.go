package merxian

import (
	"strings"
	"testing"

	"tallyhook/internal/dev/providertest"
)

func TestVerifyNeedsAScheme(t *testing.T) {
	request := providertest.Request(`{}`, "X-Sig", "77325902caca812dc259733aacd046b73817372c777b8d95b402647474516e13")
	_, err := providertest.Adapter(t, Definition(), nil).Verify(request, []string{"secret"}, providertest.Now())
	if err == nil || !strings.Contains(err.Error(), "not set yet") {
		t.Errorf("with no scheme: %v", err)
	}
	adapter := providertest.Adapter(t, Definition(), map[string]string{"signature_header": "X-Sig"})
	if _, err := adapter.Verify(request, []string{"secret"}, providertest.Now()); err != nil {
		t.Error(err)
	}
}

func TestParse(t *testing.T) {
	event := func(eventType, object string) string {
		return `{"id":"e","type":"` + eventType + `","data":{"object":` + object + `}}`
	}
	succeeded := event("payment.succeeded", `{"id":"pay_1","transaction_id":"txn_1","amount":1250,"currency":"eur"}`)
	const paid = `{"payment_id":"txn_1","details":[{"kind":"charge","value":"pay_1"}],"state":"paid","price":{"amount":"12.50","currency":"EUR"}}`
	providertest.CheckParse(t, providertest.Adapter(t, Definition(), map[string]string{"amount_unit": "minor", "currency": "eur"}), []providertest.Case{
		{Name: "payment", Body: succeeded, Want: paid},
		{Name: "its transaction", Body: event("transaction.completed", `{"id":"txn_1","amount":"1250"}`), Want: `{"payment_id":"txn_1","state":"paid","price":{"amount":"12.50","currency":"EUR"}}`},
		{Name: "refund", Body: event("refund.succeeded", `{"id":"re_1","transaction_id":"txn_1","amount":200}`), Want: `{"payment_id":"txn_1","refunds":[{"id":"re_1","amount":"2.00","status":"succeeded"}]}`},
		{Name: "no transaction", Body: event("payment.succeeded", `{"id":"pay_1"}`), Want: "malformed: which payment"},
		{Name: "wrong unit", Body: event("transaction.completed", `{"id":"txn_1","amount":12.5}`), Want: "malformed: minor units"},
	})
	providertest.CheckParse(t, providertest.Adapter(t, Definition(), nil), []providertest.Case{
		{Name: "unit not chosen", Body: succeeded, Want: `{"payment_id":"txn_1","details":[{"kind":"charge","value":"pay_1"}],"state":"paid","price":{"currency":"EUR"}}`},
	})
}
