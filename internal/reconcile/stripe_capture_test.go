package reconcile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/sources"
)

// The objects of a payment of which 60.00 USD were captured out of 100.00.

func capturedIntent(charge string) string {
	return fmt.Sprintf(`{"id":"pi_1","status":"succeeded","amount":10000,"amount_received":6000,"currency":"usd","created":%d,"latest_charge":%s}`,
		time.Now().Add(-time.Hour).Unix(), charge)
}

func capturedCharge(refundedCents int) string {
	return fmt.Sprintf(`{"id":"ch_1","status":"succeeded","payment_intent":"pi_1","amount":10000,"amount_captured":6000,"amount_refunded":%d,"captured":true,"refunded":false,"currency":"usd"}`, refundedCents)
}

func refundOf(id string, cents int, more ...string) string {
	return "{" + strings.Join(append(more, fmt.Sprintf(`"id":%q,"payment_intent":"pi_1","amount":%d,"currency":"usd","status":"succeeded"`, id, cents)), ",") + "}"
}

func capturedAPI(t *testing.T, refundedCents int, refunds ...string) func(*sources.Spec) {
	intent := capturedIntent(capturedCharge(refundedCents))
	return servedBy(t, map[string]string{"/v1/payment_intents/pi_1": intent, "/v1/payment_intents": stripeList(intent), "/v1/refunds": stripeList(refunds...)})
}

func inCategory(category string) string {
	return fmt.Sprintf(`"balance_transaction":{"reporting_category":%q}`, category)
}

// expectRefunded checks the credit, the refunded total, and that the list of refunds adds up to it.
func (r rig) expectRefunded(source, want string) {
	r.t.Helper()
	p := r.Payment(source, "pi_1")
	listed := r.Scalar(`SELECT coalesce(sum(amount), 0)::bigint FROM refunds WHERE source = $1`, source)
	equal(r.t, source, fmt.Sprint(p.Credit, " less ", p.Refunded().Decimal(), ", listed ", listed), fmt.Sprintf("60.00 USD less %[1]s, listed %[1]s", want))
}

func TestAReleasedRemainderIsNoRefundInAnyOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.OpenShop("shop")
	events := []string{
		r.stripeEvent("evt_paid", beforeBasil, "payment_intent.succeeded", capturedIntent("null")),
		r.stripeEvent("evt_total", beforeBasil, "charge.refunded", capturedCharge(4000)),
		r.stripeEvent("evt_release", beforeBasil, "refund.created", refundOf("re_rest", 4000, `"reason":null`)),
	}
	orders := [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}}
	var accounts []*apptest.Provider
	for i := range orders {
		accounts = append(accounts, r.Connect(fmt.Sprint("order-", i), "stripe", apptest.WithoutKey))
	}
	for step := range events {
		for i, order := range orders {
			r.postStripeOnly(accounts[i], events[order[step]])
		}
		r.Settle()
	}
	for _, account := range accounts {
		r.expectRefunded(account.Name, "0")
		equal(t, account.Name+" told", r.notified(account.Name), "credited")
	}
	contains(t, "the reason", r.lastDelivery("order-0").Reason, "It releases the 40.00 USD that was not captured")
	equal(t, "the decision", string(r.lastDelivery("order-0").Decision), "applied")

	// A real refund of the remainder's size counts by either of its events.
	r.postStripe(accounts[0], r.stripeEvent("evt_real", beforeBasil, "refund.created", refundOf("re_second", 4000)))
	r.postStripe(accounts[1], r.stripeEvent("evt_real", beforeBasil, "charge.refunded", capturedCharge(8000)))
	for _, account := range accounts[:2] {
		r.expectRefunded(account.Name, "40")
		equal(t, account.Name+" told", r.notified(account.Name), "credited refunded")
	}
}

func TestARealRefundOfAPartialCaptureCounts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	later := fmt.Sprintf(`"created":%d`, time.Now().Add(time.Hour).Unix())
	for name, c := range map[string]struct{ version, eventType, object, want string }{
		"another-size":   {beforeBasil, "refund.created", refundOf("re_1", 1000), "10"},
		"with-a-reason":  {beforeBasil, "refund.created", refundOf("re_1", 4000, `"reason":"duplicate"`), "40"},
		"an-hour-later":  {beforeBasil, "refund.created", refundOf("re_1", 4000, later), "40"},
		"since-basil":    {sinceBasil, "refund.created", refundOf("re_1", 4000), "40"},
		"total-in-basil": {sinceBasil, "charge.refunded", capturedCharge(4000), "40"},
		"total-too-high": {sinceBasil, "charge.refunded", capturedCharge(7000), "30"},
		"reversal":       {sinceBasil, "refund.created", refundOf("re_1", 4000, `"destination_details":{"card":{"type":"reversal"}}`), "0"},
	} {
		stripe := r.Connect(name, "stripe", apptest.WithoutKey)
		r.postStripe(stripe, r.stripeEvent("evt_refund", c.version, c.eventType, c.object), r.stripeEvent("evt_paid", c.version, "payment_intent.succeeded", capturedIntent("null")))
		r.expectRefunded(name, c.want)
	}
}

func TestTheAPITellsAReleaseFromARefund(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.OpenShop("shop")
	release := refundOf("re_rest", 4000, inCategory("partial_capture_reversal"))
	cases := map[string]struct {
		total   int
		refunds []string
		want    string
	}{
		"no-list":       {4000, nil, "0"},
		"no-category":   {4000, []string{refundOf("re_rest", 4000)}, "0"},
		"release":       {4000, []string{release}, "0"},
		"real":          {4000, []string{refundOf("re_1", 4000, inCategory("refund"))}, "40"},
		"both":          {8000, []string{refundOf("re_1", 4000, inCategory("refund")), release}, "40"},
		"both-unmarked": {8000, []string{refundOf("re_1", 4000, `"created":2`), refundOf("re_rest", 4000, `"created":1`)}, "40"},
		"small":         {5000, []string{refundOf("re_1", 1000), refundOf("re_rest", 4000)}, "10"},
	}
	runs := map[string]int64{}
	for name, c := range cases {
		api := capturedAPI(t, c.total, c.refunds...)
		stripe := r.Connect(name, "stripe", api)
		r.postStripe(stripe, r.stripeEvent("evt_paid", sinceBasil, "payment_intent.succeeded", capturedIntent("null")))
		r.expectRefunded(name, c.want)
		r.postStripe(stripe, r.stripeEvent("evt_total", sinceBasil, "charge.refunded", capturedCharge(c.total)))
		r.expectRefunded(name, c.want)
		equal(t, name+" told of a refund", strings.Contains(r.notified(name), "refunded"), c.want != "0")

		r.Connect(name+"-by-run", "stripe", api)
		runs[name], runs[name+"-by-run"] = r.start(name), r.start(name+"-by-run")
	}
	for name, c := range cases {
		r.expectFindings(r.await(runs[name]))
		r.expectFindings(r.await(runs[name+"-by-run"]), "repaired missing_credit pi_1")
		r.expectRefunded(name+"-by-run", c.want)
	}
}

func TestARunPutsAReleaseThatWasBookedToAnAdmin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var withKey sources.Spec
	api := capturedAPI(t, 4000, refundOf("re_rest", 4000, inCategory("partial_capture_reversal")))
	// The endpoint's version is newer than the capture's, and without a key nothing shows that.
	r.postStripe(r.Connect("shop", "stripe", api, func(spec *sources.Spec) { withKey = *spec }, apptest.WithoutKey),
		r.stripeEvent("evt_paid", sinceBasil, "payment_intent.succeeded", capturedIntent("null")),
		r.stripeEvent("evt_total", sinceBasil, "charge.refunded", capturedCharge(4000)),
		r.stripeEvent("evt_release", sinceBasil, "refund.created", refundOf("re_rest", 4000)))
	apptest.Must(r.Sources.Put(t.Context(), audit.System, "shop", withKey))(t)
	r.expectFindings(r.complete("shop"), "open refund pi_1")
	r.expectRefunded("shop", "40")
	r.approveAll("shop")
	r.expectRefunded("shop", "0")
	r.expectFindings(r.complete("shop"))
}

func TestDisputesAndFailedRefundsTakeOnlyTheirOwnAmounts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	const intent = `{"id":"pi_1","status":"succeeded","amount":8000,"amount_received":8000,"currency":"usd","latest_charge":{"id":"ch_1","disputed":%t}}`
	paid := r.stripeEvent("evt_paid", sinceBasil, "payment_intent.succeeded", fmt.Sprintf(intent, false))
	record := func(id, status string, cents int) string {
		return fmt.Sprintf(`{"id":%q,"payment_intent":"pi_1","amount":%d,"currency":"usd","status":%q}`, id, cents, status)
	}
	event := func(eventType, id, status string, cents int) string {
		return r.stripeEvent("evt_"+id+status, sinceBasil, eventType, record(id, status, cents))
	}

	r.postStripe(r.Connect("part", "stripe", apptest.WithoutKey), paid, event("charge.dispute.closed", "du_1", "lost", 3000))
	r.approveAll("part")
	p := r.Payment("part", "pi_1")
	equal(t, "a partial dispute", fmt.Sprint(p.Standing, " ", p.Credit, " less ", p.Reversed()), "credited 80.00 USD less 30.00")

	r.postStripe(r.Connect("redone", "stripe", apptest.WithoutKey), paid,
		event("refund.created", "re_1", "succeeded", 4000), event("refund.failed", "re_1", "failed", 4000), event("refund.created", "re_2", "succeeded", 4000),
		r.stripeEvent("evt_total", sinceBasil, "charge.refunded", `{"id":"ch_1","payment_intent":"pi_1","amount":8000,"amount_captured":8000,"amount_refunded":4000,"currency":"usd"}`))
	p = r.Payment("redone", "pi_1")
	equal(t, "a refund that was made again", fmt.Sprint(p.State(), " ", p.Refunded()), "paid 40.00")

	r.postStripe(r.Connect("twice", "stripe", servedBy(t, map[string]string{
		"/v1/payment_intents/pi_1": fmt.Sprintf(intent, false), "/v1/payment_intents": stripeList(fmt.Sprintf(intent, true)),
		"/v1/disputes": stripeList(record("du_2", "lost", 8000), record("du_1", "warning_closed", 8000)),
	})), paid, event("charge.dispute.closed", "du_1", "warning_closed", 8000),
		event("charge.dispute.created", "du_2", "needs_response", 8000), event("charge.dispute.closed", "du_2", "lost", 8000))
	r.complete("twice")
	open := r.openMismatches("twice")
	equal(t, "mismatches of a second dispute", len(open), 1)
	equal(t, "its kind", open[0].Kind, rules.DisputeLost)
}
