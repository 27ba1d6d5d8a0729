//go:build external

package dashboard_test

import (
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
)

func TestFromOutageToRunToApprovalInBrowser(t *testing.T) {
	s := apptest.Start(t, twoAdminsAbove1000)
	shop := s.Connect("shop", "cryptomerchant", func(spec *sources.Spec) { spec.Repair = sources.RepairReview })
	// Three days of payments whose webhooks were lost.
	for day, id := range []string{"inv_8841", "inv_8857", "inv_8902"} {
		lost := apptest.Paid(id, "order-"+id, []string{"49.90", "120.00", "2400.00"}[day], "USD")
		lost.CreatedAt = time.Now().AddDate(0, 0, day-3)
		shop.Put(lost)
	}
	held := holdPayment(s, shop, "inv_9010", "35.00", "EUR")
	s.Order("order-2231", "35.00", "EUR")

	browser := browsertest.Start(t, s.URL)
	browser.SignIn(s.User(auth.RoleAdmin))
	browser.Go("/reconciliations")
	browser.Follow(`[aria-label="Reconcile shop"]`)
	browser.Follow("Start the run")
	browser.WaitForText("View this source's open mismatches")
	browser.Follow("View this source's open mismatches")
	browser.WaitForText("2,569.90")
	browser.Screenshots("mismatches")
	if credits := s.Credits(); len(credits) != 0 {
		t.Fatalf("%d credits before any approval", len(credits))
	}

	first := s.Mismatches(mismatches.Filter{PaymentID: "inv_8841"})[0]
	browser.Follow(`a[href="` + templates.MismatchAddress(first.ID) + `"]`)
	browser.WaitForText("It never arrived.")
	browser.WaitForText("Credit 49.90 USD for payment inv_8841.")
	browser.Screenshots("mismatch")
	browser.Fill("reason", "Paid during the outage.")
	browser.Follow("Approve")
	browser.WaitForText("Approved by admin@example.com: Paid during the outage.")
	browser.Screenshot("mismatch-approved", browsertest.Desktop, browsertest.Light)

	browser.Go(held)
	browser.Click(".disclosure summary")
	browser.Fill("order_id", "order-2231")
	browser.Follow("Preview the effect")
	browser.WaitForText("Link the payment to order order-2231.")
	browser.Screenshot("mismatch-link", browsertest.Desktop, browsertest.Light)
	browser.Fill("reason", "The payer used an old link.")
	browser.Follow("Approve")

	browser.Go("/mismatches")
	browser.Click("[data-select-all]")
	browser.Follow("Approve…")
	browser.Screenshots("mismatches-review")
	browser.Fill("reason", "Paid during the outage.")
	browser.Follow("Approve 2 mismatches")
	browser.WaitForText("1 approved, 1 waiting for a second admin.")
	browser.Screenshots("mismatches-report")
	if credits := s.Credits(); len(credits) != 3 || credits[0].RunID == 0 || credits[1].OrderID != "order-2231" {
		t.Errorf("the credits are %+v", credits)
	}
	resendAnOverdueOrder(t, s, browser)
}

func resendAnOverdueOrder(t *testing.T, s *apptest.Server, browser *browsertest.Browser) {
	awaitMismatch := func(kind rules.MismatchKind) string {
		filter := mismatches.Filter{Kind: kind}
		expect.Eventually(t, "the mismatch opens", func() bool { return len(s.Mismatches(filter)) > 0 })
		return templates.MismatchAddress(s.Mismatches(filter)[0].ID)
	}
	app := s.OpenShop("storefront")
	s.Order("A-1042", "49.90", "EUR")
	s.Connect("cards", "stripe", func(spec *sources.Spec) { spec.FulfilWithinMinutes = 30 }).Send(apptest.Paid("pi_3PqL8x", "A-1042", "49.90", "EUR"))
	app.Await(1)
	s.SetClock(s.Now().Add(31 * time.Minute))
	awaitMismatch(rules.NotFulfilled)
	browser.Go("/orders/A-1042")
	browser.Screenshot("order-not-fulfilled", browsertest.Desktop, browsertest.Light)
	browser.Follow("Open the mismatch")
	browser.Screenshots("mismatch-not-fulfilled")
	browser.Follow("Resend to the shop")
	browser.WaitForText("Delivered after 2 attempts.")

	browser.Go("/orders/edit?id=A-1042")
	browser.Fill("status", "cancelled")
	browser.Screenshot("order-cancel", browsertest.Desktop, browsertest.Light)
	browser.Follow("Save order")
	browser.WaitForText("but order A-1042 is cancelled.")
	browser.Go(awaitMismatch(rules.CancelledOrder))
	browser.WaitForText("Accept that you keep the money")
	browser.Screenshot("mismatch-cancelled-order", browsertest.Desktop, browsertest.Light)
	browser.Go(templates.PaymentAddress("cards", "pi_3PqL8x"))
	browser.Screenshot("payment-cancelled-order", browsertest.Desktop, browsertest.Light)
}

func TestAWarningOfADoubleCreditInBrowser(t *testing.T) {
	s := apptest.Start(t)
	shop := s.Connect("shop", "stripe", apptest.WithoutKey)
	sale := apptest.Paid("pi_3QkT8vLm2aXc91Zr0Hn5", "", "64.00", "EUR")
	shop.Send(sale)
	comparison := rules.Comparison{Source: "shop", Via: rules.ViaStatement}
	for id, amount := range map[string]string{"txn_7Yb2": "64.00", "ch_9Wd4": "12.50"} {
		row := apptest.Paid(id, "", amount, "EUR")
		row.PaidAt = s.Now()
		comparison.Records = append(comparison.Records, rules.Record{PaymentID: id, Report: &row, ReadAt: s.Now()})
	}
	expect.NoError(t, pgx.BeginFunc(t.Context(), s.Pool, func(tx pgx.Tx) error {
		_, err := s.Ledger.Compare(t.Context(), tx, comparison)
		return err
	}))
	address := func(id string) string {
		return templates.MismatchAddress(s.Mismatches(mismatches.Filter{PaymentID: id})[0].ID)
	}

	browser := browsertest.Start(t, s.URL)
	browser.SignIn(s.User(auth.RoleAdmin))
	browser.Go("/mismatches")
	browser.Follow("Approve all…")
	browser.WaitForText("1 mismatch is left out")
	browser.Screenshots("mismatch-bulk-warning")
	browser.Fill("reason", "Seen in the statement.")
	browser.Follow("Approve 1 mismatch")
	browser.WaitForText("1 approved.")

	browser.Go(address("txn_7Yb2"))
	browser.Screenshots("mismatch-warning")
	browser.Follow(`.callout a[href="` + templates.PaymentAddress("shop", sale.PaymentID) + `"]`)
	browser.Go(address("txn_7Yb2"))
	browser.Click(`input[name="different"]`)
	browser.Fill("reason", "Two customers bought one each.")
	browser.Follow("Approve")
	browser.WaitForText("Approved by admin@example.com")

	shop.SendStripeEvent("evt_late", "payment_intent.succeeded", `{"id":"pi_9Wd4","latest_charge":"ch_9Wd4","amount":1250,"currency":"eur"}`)
	browser.Go(address("pi_9Wd4"))
	browser.WaitForText("This is the same payment as ch_9Wd4")
	browser.Screenshots("mismatch-double")
}
