package cryptomerchant

import (
	"errors"
	"fmt"
	"net/http"
	"testing"

	"tallyhook/internal/dev/providertest"
	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
)

func TestVerifyKeysWithTheWholeSecret(t *testing.T) {
	request := providertest.Request(`{}`, "CM-Signature", "t=1700000000 , v1=364c5930136b64e55f7f7a0228b53cdcdcfe48ee68e73fa94d7a3e529cec1c38")
	if _, err := providertest.Adapter(t, Definition(), nil).Verify(request, []string{"whsec_c2VjcmV0"}, providertest.Now()); err != nil {
		t.Error(err)
	}
}

func event(eventType, fields string) string {
	return `{"id":"e","type":"` + eventType + `","data":{"id":"i",` + fields + `}}`
}

func TestParse(t *testing.T) {
	providertest.CheckParse(t, providertest.Adapter(t, Definition(), nil), []providertest.Case{
		{Name: "the credit is the price", Body: event("invoice.paid", `"status":"paid","order_id":"A-1","amount":"49.00","currency":"eur","amount_usd":53,
			"coin":"USDT","requested_coin":"BTC","pay_amount":"54","network_fee_amount":1,"received_amount":"60","overpaid_amount":"6"`),
			Want: `{"payment_id":"i","order_id":"A-1","state":"paid","status":"paid","price":{"amount":"49.00","currency":"EUR"},
			"coin":"USDT","requested_coin":"BTC","due":"54","network_fee":"1","received":"60","overpaid":"6"}`},
		{Name: "dollars only", Body: event("invoice.paid", `"amount_usd":5,"network_fee_amount":[]`), Want: `{"payment_id":"i","state":"paid","price":{"amount":"5","currency":"USD"}}`},
		{Name: "the type decides", Body: event("invoice.confirming", `"status":"paid"`), Want: `{"payment_id":"i","state":"confirming","status":"paid"}`},
		{Name: "partial refund", Body: event("invoice.refunded", `"status":"paid","refunded_amount":2`), Want: `{"payment_id":"i","state":"paid","status":"paid","refunded_total":"2"}`},
		{Name: "a full refund proves no payment", Body: event("invoice.refunded", `"status":"refunded"`), Want: `{"payment_id":"i","status":"refunded","fully_refunded":true}`},
		{Name: "deposit", Body: event("deposit.confirmed", `"amount":"100","net_amount":"99","coin":"usdt"`),
			Want: `{"payment_id":"i","kind":"deposit","state":"paid","price":{"amount":"100","currency":"USDT"},"coin":"USDT","received":"100","provider_fee":{"amount":"1","currency":"USDT"}}`},
		{Name: "dropped deposit", Body: event("deposit.dropped", `"status":"dropped"`), Want: `{"payment_id":"i","kind":"deposit","state":"failed","status":"dropped"}`},
	})
}

func TestSettings(t *testing.T) {
	adapter := providertest.Adapter(t, Definition(), map[string]string{"deposit_amount": "net_amount", "refund_unit": "coin"})
	deposit, _ := adapter.Parse(providertest.Request(event("deposit.confirmed", `"amount":"100","net_amount":"99","coin":"USDT"`)))
	if got := deposit.Report.Price.String(); got != "99 USDT" {
		t.Errorf("the deposit credits %s", got)
	}
	refund, _ := adapter.Parse(providertest.Request(event("invoice.refunded",
		`"amount":"90.00","currency":"USD","coin":"ETH","pay_amount":"0.031","network_fee_amount":"0.001","refunded_amount":"0.01"`)))
	if got := refund.Report.RefundedTotal.String(); got != "30.00" {
		t.Errorf("a third of 90.00 is refunded as %s", got)
	}
}

func TestFetchFindsADepositInTheList(t *testing.T) {
	fetcher := providertest.Served(t, Definition(), nil, providertest.Replies(map[string]string{
		"/deposits": `{"data":[{"id":"d0","status":"confirmed"},{"id":"d1","status":"confirmed"}],"has_more":false}`,
	})).(provider.Fetcher)
	for _, kind := range []payment.Kind{"", payment.Deposit} {
		report, err := fetcher.Fetch(t.Context(), provider.Lookup{PaymentID: "d1", Kind: kind})
		if err != nil {
			t.Fatal(err)
		}
		providertest.CheckReport(t, report, `{"payment_id":"d1","kind":"deposit","state":"paid","status":"confirmed"}`)
	}
}

func TestTheSearchForADepositIsBounded(t *testing.T) {
	fetcher := providertest.Served(t, Definition(), nil, func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"data":[{"id":"%sx","status":"confirmed"}],"has_more":true}`, r.FormValue("starting_after"))
	}).(provider.Fetcher)
	if _, err := fetcher.Fetch(t.Context(), provider.Lookup{PaymentID: "d1", Kind: payment.Deposit}); !errors.Is(err, provider.ErrOutOfReach) {
		t.Error(err)
	}
}
