//go:build external

package dashboard_test

import (
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
)

func TestFromAPaymentToItsBankLineInBrowser(t *testing.T) {
	s := apptest.Start(t)
	arrival := payOutAndRun(t, s)
	s.UploadStatement("Checking", arrival.Format(time.DateOnly)+",184.43,USD,STRIPE TRANSFER ST-K4M2P9 ACME LTD",
		arrival.AddDate(0, 0, 6).Format(time.DateOnly)+",199.43,USD,Invoice 2231 Northwind", arrival.Format(time.DateOnly)+",-1200.00,USD,Office rent")

	browser := browsertest.Start(t, s.URL)
	browser.SignIn(s.User(auth.RoleAdmin))
	browser.Go("/payments/shop/pi_3")
	browser.Screenshots("payment-fees")
	browser.Follow("po_1Qx7RtLk")
	browser.Screenshots("payout-short")
	browser.Follow("View mismatch 4")
	browser.Screenshots("mismatch-payout")
	browser.Follow("Open the payout")

	browser.Click("Search for another line")
	browser.Fill("line", "stripe")
	browser.Follow("Find lines")
	browser.Click(`[name="line_id"]`)
	browser.Follow("Match")
	browser.WaitForText("an explanation is required")
	browser.WaitForText("Lines found")
	browser.Fill("explanation", "The bank's fee for an incoming wire.")
	browser.Follow("Match")
	browser.WaitForText("This payout reached the bank, 15.00 USD short.")
	browser.Screenshots("payout-matched")

	browser.Click("Unmatch")
	browser.Follow("Unmatch")
	browser.WaitForText("Earlier matches")
	browser.Follow("Payouts")
	browser.WaitForText("Not matched")
	browser.Screenshots("payouts")
}
