package reconcile_test

import (
	"net/http/httptest"
	"strings"
	"testing"

	"tallyhook/internal/dev/providertest"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

// answering points a source at an API that knows only these paths.
func answering(t *testing.T, replies map[string]string) func(*sources.Spec) {
	t.Helper()
	api := httptest.NewServer(providertest.Replies(replies))
	t.Cleanup(api.Close)
	return func(spec *sources.Spec) { spec.APIBaseURL = api.URL }
}

func TestAnUnreadablePaymentHidesNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("main", "cryptomerchant", answering(t, map[string]string{
		"/deposits": `{"has_more":false,"data":[]}`,
		"/invoices": `{"has_more":false,"data":[
			{"id":"a","status":"paid","amount":"1","currency":"USD"},
			{"id":"b","status":"paid","amount":"-5.00","currency":"USD"},
			{"id":"c","status":"paid","amount":"3","currency":"USD"}]}`,
	}))
	run := r.await(r.start("main"))
	equal(t, "status", run.Status, reconcile.Incomplete)
	equal(t, "the cause names it: "+run.Cause, strings.Contains(run.Cause, `(payment "b")`), true)
	r.expectFindings(run, "repaired missing_credit a", "repaired missing_credit c")
}

func TestBTCPayLearnsItsStoreFromItsWebhooks(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const settled = `{"id":"a","status":"Settled","amount":"10.00","currency":"USD"}`
	replies := map[string]string{}
	account := r.Connect("main", "btcpay", withoutSettings, answering(t, replies))
	webhooks := account.Change(invoice("a"))
	request, _ := webhooks[0].Request(r.Now())
	event, _ := r.Sources.Cached().Find("main").Adapter.Parse(request)
	store := "/api/v1/stores/" + event.Report.Store
	replies[store+"/invoices/a"], replies[store+"/invoices"] = settled, `[]`

	account.Deliver(webhooks...)
	r.Settle()
	equal(t, "credits", len(r.credits("main")), 1)
	r.expectFindings(r.complete("main"))
}
