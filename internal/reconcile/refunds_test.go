package reconcile_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

func usd(amount string) payment.Money {
	return payment.Money{Amount: payment.MustAmount(amount), Currency: "USD"}
}

// sendLongAgo delivers the webhooks of payments as if that were some time ago.
func (r rig) sendLongAgo(account *apptest.Provider, age time.Duration, reports ...payment.Report) {
	r.SetClock(time.Now().Add(-age))
	account.Send(reports...)
	r.SetClock(time.Now())
}

func TestARunFindsRefundsAndDisputesByTheirOwnDates(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("shop", "stripe")
	refunded, disputed, unknown := invoice("refunded"), invoice("disputed"), invoice("unknown", aged(400*day))
	r.sendLongAgo(account, 60*day, refunded, disputed)

	refundedAt := time.Now().Add(-2 * day).Truncate(time.Second)
	refunded.Refunds = payment.Refunds{{ID: "re_1", Money: usd("4.00"), Dates: payment.Dates{CreatedAt: refundedAt}}}
	disputed.Disputes = payment.Disputes{{ID: "dp_1", Money: usd("2.50"), Status: payment.DisputeLost}}
	unknown.RefundedTotal = payment.MustAmount("1.00")
	account.Put(refunded, disputed, unknown)

	run := r.complete("shop")
	r.expectFindings(run, "repaired refund refunded", "open dispute_lost disputed", "unchecked unknown")
	equal(t, "listed", run.RefundsListed, true)
	entry := r.Entries(ledger.EntryFilter{Kind: rules.EntryRefund})[0]
	equal(t, "the refund", entry.Money.String(), "-4.00 USD")
	equal(t, "its date", entry.EffectiveAt.Equal(refundedAt), true)
	r.Admin.Get("/disputes?status=lost").Expect(http.StatusOK, `"dispute_id":"dp_1"`, `"amount":"2.50"`)
	equal(t, "credits", len(r.credits("shop")), 2)
}

func TestARunTakesBackARefundWhoseFailureNeverArrived(t *testing.T) {
	t.Parallel()
	for name, age := range map[string]time.Duration{"in the window": day, "before the window": 20 * day} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			account, shop := r.Connect("shop", "stripe"), r.OpenShop("app")
			sale := invoice("1")
			r.sendLongAgo(account, age, sale)
			sale.Refunds = payment.Refunds{{ID: "re_1", Money: usd("4.00")}}
			r.sendLongAgo(account, age, sale)
			sale.Refunds[0].Status = payment.RefundFailed
			account.Put(sale)

			r.expectFindings(r.complete("shop"), "repaired refund 1")
			r.Admin.Get("/payments/shop/1").Expect(http.StatusOK, `"refunded_amount":"0`, `"state":"paid"`)
			r.SettleNotifications()
			heard := shop.Heard()
			equal(t, "the last notification's total", heard[len(heard)-1].Payment.RefundedAmount.Sign(), 0)
			r.expectFindings(r.complete("shop"))
		})
	}
}

func TestARunAsksHowAnOldOpenDisputeEnded(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, sale := r.Connect("shop", "stripe"), invoice("1")
	sale.Disputes = payment.Disputes{{ID: "dp_1", Status: payment.DisputeOpen}}
	r.sendLongAgo(account, 70*day, sale)
	sale.Disputes[0].Status = payment.DisputeLost
	account.Put(sale)
	r.expectFindings(r.complete("shop"), "open dispute_lost 1")
}

func TestOlderPaymentsAreAskedForInTurnWhereRefundsCannotBeListed(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, old := r.Connect("shop", "cryptomerchant"), invoices(510)
	for i := range old {
		old[i].CreatedAt = old[i].CreatedAt.Add(-60 * day)
	}
	tooOld := invoice("too-old", aged(200*day))
	account.Put(append(old, tooOld)...)
	r.SetClock(time.Now().Add(-50 * day))
	r.complete("shop", `"since":"2000-01-01T00:00:00Z"`)
	r.SetClock(time.Now())

	oldest, newest := old[0], old[len(old)-1]
	for _, sale := range []payment.Report{oldest, newest, tooOld} {
		sale.RefundedTotal = payment.MustAmount("3.00")
		account.Put(sale)
	}
	account.Remove(old[1].PaymentID)

	r.expectFindings(r.complete("shop", `"dry_run":true`), "repaired refund "+newest.PaymentID)
	first := r.complete("shop")
	r.expectFindings(first, "repaired refund "+newest.PaymentID)
	if notes := strings.Join(first.Notes(), " "); !strings.Contains(notes, "back to 180 days ago. This run checked 500 of 510") {
		t.Errorf("the run's notes are %q", notes)
	}
	r.expectFindings(r.complete("shop"), "repaired refund "+oldest.PaymentID, "unchecked "+old[1].PaymentID)
	equal(t, "the next turn", r.complete("shop").Recheck.Payments, 500)
}
