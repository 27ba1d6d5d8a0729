//go:build external

package dashboard_test

import (
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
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
	browser.WaitForText("Go to the mismatches")
	browser.Follow("Go to the mismatches")
	browser.WaitForText("2569.90")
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
	browser.Follow("Show what that would do")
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
}
