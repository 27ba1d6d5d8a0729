//go:build external

package reconcile_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/browsertest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/simulator"
)

func TestRunsInTheBrowser(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "cryptomerchant")
	r.Connect("wallet", "merxian")
	r.SetClock(time.Now().Add(-9 * day))
	shop.Send(invoice("inv_1", aged(9*day)))
	r.SetClock(time.Now())
	shop.Send(invoice("inv_2"))
	shop.Remove("inv_2")
	shop.Put(invoice("inv_3", aged(8*day)), apptest.Paid("inv_4", "order-4", "0.00412000", "BTC"))

	browser := browsertest.Start(t, r.URL)
	browser.SignIn(r.User(auth.RoleFinance))
	browser.Go("/reconciliations")
	browser.Follow("Reconcile")
	browser.WaitForText("No webhook arrived for 8 days")
	browser.Screenshots("run-form")
	shop.Fail(simulator.Fault{Kind: simulator.Stall})
	browser.Follow("Start the run")
	browser.WaitForText("Cancel the run")
	browser.Screenshot("run-running", browsertest.Desktop, browsertest.Light)
	browser.Click("Cancel the run")
	browser.Follow("#cancel button.danger")
	shop.Recover()
	browser.Follow("Run again")
	browser.WaitForText("2 repaired, 1 to decide")
	browser.Screenshots("run")

	uploadStatement(t, browser, "wallet", statement)
	browser.WaitForText("Paid in EUR")
	browser.Screenshots("statement")
	browser.Follow("Start the run")
	browser.WaitForText("3 to decide")
	browser.Go("/reconciliations")
	browser.Screenshots("runs")
}

func uploadStatement(t *testing.T, browser *browsertest.Browser, source, content string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "export.csv")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	browser.Go("/reconciliations/statement?source=" + source)
	browser.Upload("file", path)
	browser.Follow("Upload and preview")
}

func TestAKnownLayoutInTheBrowser(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.stripeShop("shop")
	browser := browsertest.Start(t, r.URL)
	browser.SignIn(r.User(auth.RoleFinance))
	uploadStatement(t, browser, "shop", marchBalance(balanceRow("03-20", "refund", "re_rug", "-5.00", "rug")))
	browser.WaitForText("This is Stripe's itemised balance report")
	browser.Screenshots("statement-known-layout")

	browser.Click("How the file is read")
	browser.Fill("amount_column", "fee")
	browser.Follow("Start the run")
	browser.WaitForText("your changes affected the preview")
	equal(t, "runs of what was not previewed", r.Scalar(`SELECT count(*) FROM statement_formats`), 0)

	browser.Fill("amount_column", "gross")
	browser.Fill("until", "2026-04-01T00:00")
	browser.Press("\r")
	browser.WaitForText("55.00")
	browser.Follow("Start the run")
	browser.WaitFor(`!location.pathname.endsWith("/confirm")`)
	r.expectFindings(r.await(1), "open refund pi_rug")

	browser.Back()
	browser.WaitFor(`document.querySelector("[name=until]").value === "2026-04-01T00:00"`)
}

func TestImportingHistoryInTheBrowser(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("shop", "stripe", liveFor(day))
	account.Put(weeklySales(20)...)
	r.lose(account, oldSale("missed", time.Hour))

	browser := browsertest.Start(t, r.URL)
	browser.SignIn(r.User(auth.RoleAdmin))
	browser.Go("/sources/shop")
	browser.Follow("a[href^='/reconciliations/history']")
	browser.Fill("requests_per_second", "1000")
	browser.Screenshots("history-form")
	account.Fail(simulator.Fault{Kind: simulator.Stall, After: 100})
	browser.Follow("Import history")
	browser.WaitForText("oldest first")
	expect.Eventually(t, "the import hangs", func() bool { return account.Requests() > 100 })
	browser.Screenshot("history-running", browsertest.Desktop, browsertest.Light)
	browser.Click("Cancel the run")
	browser.Follow("#cancel button.danger")
	browser.Screenshot("history-cancelled", browsertest.Desktop, browsertest.Light)
	account.Recover()
	browser.Follow("form[action='/reconciliations/history'] button")
	browser.WaitForText("Complete")
	browser.Screenshots("history")
	equal(t, "credits", len(r.credits("shop")), 20)

	browser.Go(fmt.Sprint("/reconciliations/", r.complete("shop").ID))
	browser.Screenshot("run-recovered", browsertest.Desktop, browsertest.Light)
	browser.Follow("a[href^='/deliveries?recovered_by']")
	browser.WaitForText("checkout.session.completed")
	browser.Screenshot("deliveries-recovered", browsertest.Desktop, browsertest.Light)
}

// The time-out is the real one, of 15 seconds.
func TestATimeOutEndsTheRunIncomplete(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "stripe")
	shop.Fail(simulator.Fault{Kind: simulator.Stall})
	run := r.await(r.start("shop"))
	equal(t, "outcome", string(run.Status)+": "+run.Summary(), "incomplete: The list could not be read in full: the provider's API timed out after 15s.")
	r.As(auth.RoleSupport).Get(fmt.Sprint("/reconciliations/", run.ID)).Expect(http.StatusOK, "timed out", "Not known", "Run again").Lacks("No mismatch")
}
