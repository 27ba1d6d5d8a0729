package reconcile_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/simulator"
	"tallyhook/internal/sources"
)

func takingEvents(settings *notify.Settings) { settings.Events, settings.Payments = true, false }

// lose changes a payment at the provider, which keeps its events and delivers none.
func (r rig) lose(account *apptest.Provider, report payment.Report) []simulator.Webhook {
	r.t.Helper()
	webhooks := account.Change(report)
	expect.NoError(r.t, account.Keep(webhooks...))
	return webhooks
}

// expectForwarded checks that a shop has had these events, once each.
func (r rig) expectForwarded(shop *apptest.Shop, want ...simulator.Webhook) {
	r.t.Helper()
	r.Settle()
	r.SettleNotifications()
	heard := shop.Heard()
	equal(r.t, "events forwarded", len(heard), len(want))
	for _, webhook := range want {
		count := 0
		for _, event := range heard {
			count += strings.Count(string(event.Body), webhook.EventID)
		}
		equal(r.t, "forwards of "+webhook.Type, count, 1)
	}
}

func TestARunRecoversMissedEventsAndForwardsThemOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, shop := r.Connect("shop", "stripe", liveFor(2*day)), r.OpenShop("app", takingEvents)
	r.lose(account, oldSale("history", 3*day))
	arrived := r.lose(account, oldSale("arrived", 3*time.Hour))
	account.Deliver(arrived...)
	missed := r.lose(account, oldSale("missed", 2*time.Hour))

	equal(t, "a dry run's count", r.complete("shop", `"dry_run":true`).Recovered, int64(len(missed)))
	r.expectForwarded(shop, arrived...)
	run := r.complete("shop")
	r.expectFindings(run, "repaired missing_credit missed")
	r.expectForwarded(shop, append(arrived, missed...)...)
	recovered := r.History(deliveries.Filter{RecoveredBy: run.ID})
	equal(t, "recovered", fmt.Sprint(run.Recovered, len(recovered)), fmt.Sprint(len(missed), len(missed)))
	for i, delivery := range recovered {
		equal(t, "the order of the history", delivery.EventID, missed[i].EventID)
	}
	r.Admin.Get(fmt.Sprint("/deliveries/", recovered[0].ID)).Expect(http.StatusOK, `"recovered":true`, fmt.Sprint(`"recovered_by":`, run.ID))
	r.As(auth.RoleSupport).Get(fmt.Sprint("/deliveries/", recovered[0].ID)).Expect(http.StatusOK, "because no webhook had arrived")

	account.Deliver(missed...)
	equal(t, "a second run's count", r.complete("shop").Recovered, 0)
	r.expectForwarded(shop, append(arrived, missed...)...)
	equal(t, "a late webhook", r.History(deliveries.Filter{EventID: missed[0].EventID})[1].Reason, deliveries.RepeatReason)
	equal(t, "credits", len(r.credits("shop")), 3)
}

func TestARecoveredRefundIsForwardedAfterItsSale(t *testing.T) {
	t.Parallel()
	// A long list is stored in parts, and the newest part is read first.
	for name, between := range map[string]int{"in a short list": 0, "in a long list": 110} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			account := r.Connect("shop", "stripe", liveFor(5*day))
			r.OpenShop("app", takingEvents)
			sale := oldSale("1", 3*day)
			ofSale := len(r.lose(account, sale))
			for i := range between {
				id := fmt.Sprint("evt_large_", i)
				body := fmt.Appendf(nil, `{"id":%q,"type":"customer.updated","created":%d,"data":{"object":{"description":%q}}}`,
					id, time.Now().Add(-2*day).Unix(), strings.Repeat("x", 90_000))
				account.KeepEvent(id, time.Now().Add(-2*day), body)
			}
			sale.At, sale.Refunds = time.Now().Add(-day), payment.Refunds{{ID: "re_1", Money: usd("10.00")}}
			ofRefund := len(r.lose(account, sale))
			equal(t, "recovered", r.complete("shop").Recovered, int64(ofSale+between+ofRefund))
			r.Settle()
			var refunds []bool
			for _, n := range r.Notifications(notify.Filter{}) {
				if n.PaymentID == "1" {
					refunds = append(refunds, strings.Contains(n.Type, "refund"))
				}
			}
			equal(t, "which are of the refund", fmt.Sprint(refunds), fmt.Sprint(append(make([]bool, ofSale), slices.Repeat([]bool{true}, ofRefund)...)))
		})
	}
}

func TestWithoutLiveFromARecoveredRefundDoesNotMakeAnOldSaleNews(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, shop := r.Connect("shop", "stripe"), r.OpenShop("app")
	sale := oldSale("old", 400*day)
	account.Put(sale)
	sale.At, sale.Refunds = time.Now().Add(-time.Minute), payment.Refunds{{ID: "re_1", Money: usd("4.00")}}
	missed := r.lose(account, sale)
	for range 2 {
		equal(t, "the refund and its events are named", r.complete("shop").Unchecked, int64(1+len(missed)))
		r.Settle()
	}
	equal(t, "told", r.told(shop), "")
}

func TestARecoveredEventCanBeReplayed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("shop", "stripe")
	r.lose(account, oldSale("1", time.Hour))
	recovered := r.History(deliveries.Filter{RecoveredBy: r.complete("shop").ID})[0]
	r.Settle()
	r.Admin.Send(http.MethodPost, fmt.Sprintf("/deliveries/%d/replay", recovered.ID), "").Expect(http.StatusAccepted)
	r.Settle()
	after := r.History(deliveries.Filter{IDs: []int64{recovered.ID}})[0]
	equal(t, "the replay", fmt.Sprint(after.Status, " ", after.ReplayedAt != nil), "processed true")
	equal(t, "credits", len(r.credits("shop")), 1)
}

func TestARecoveredEventBooksNothingThatIsLeftToAnAdmin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, shop := r.Connect("shop", "stripe", byReview), r.OpenShop("app", takingEvents)
	missed := r.lose(account, oldSale("1", time.Hour))
	run := r.complete("shop")
	equal(t, "counts", fmt.Sprint(run.Open, run.Unchecked, run.Recovered), fmt.Sprint(1, len(missed), 0))
	r.expectForwarded(shop)
	equal(t, "credits", len(r.credits("shop")), 0)

	r.Admin.Send(http.MethodPost, fmt.Sprintf("/mismatches/%d/approve", r.Mismatches(mismatches.Filter{})[0].ID), `{"reason":"It is paid."}`).Expect(http.StatusOK)
	r.expectFindings(r.complete("shop"))
	r.expectForwarded(shop, missed...)
}

func TestAnEventThatIsLeftToAnAdminSaysHowToGetItsMismatch(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("shop", "stripe", byReview)
	debit := oldSale("1", time.Hour)
	debit.CreatedAt = time.Now().Add(-10 * day)
	r.lose(account, debit)
	run := r.complete("shop")
	equal(t, "mismatches of a payment begun before the window", run.Open, 0)
	r.Admin.Get(fmt.Sprintf("/reconciliations/%d/findings", run.ID)).Expect(http.StatusOK, "start a run whose window includes the payment")
}

func TestOnePaymentThatIsPassedOverKeepsNoEventFromTheShop(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("shop", "stripe", func(spec *sources.Spec) { spec.Mode = sources.LiveOnly })
	shop := r.OpenShop("app", takingEvents)
	account.Put(invoice("of-the-other-mode", func(sale *payment.Report) { sale.Test = true }))
	missed := r.lose(account, oldSale("1", time.Hour))
	run := r.await(r.start("shop"))
	equal(t, run.Summary(), run.Status, reconcile.Incomplete)
	r.expectForwarded(shop, missed...)
}

func TestARunWhoseListOfEventsBreaksOffIsIncomplete(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("shop", "stripe")
	account.Fail(simulator.Fault{Kind: simulator.HTMLPage, Path: "/v1/events"})
	run := r.await(r.start("shop"))
	equal(t, run.Summary(), strings.HasPrefix(run.Cause, "The events could not be read in full"), true)

	account.Fail(simulator.Fault{Kind: simulator.BadKey, Path: "/v1/events"})
	equal(t, "a key that may not read events", r.complete("shop").EventsRefused, true)
}
