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

	path := filepath.Join(t.TempDir(), "january.csv")
	if err := os.WriteFile(path, []byte(statement), 0o600); err != nil {
		t.Fatal(err)
	}
	browser.Go("/reconciliations/statement?source=wallet")
	browser.Upload("file", path)
	browser.Follow("Upload and preview")
	browser.WaitForText("Paid in EUR")
	browser.Screenshots("statement")
	browser.Follow("Start the run")
	browser.WaitForText("3 to decide")
	browser.Go("/reconciliations")
	browser.Screenshots("runs")
}

// The time-out is the real one, of 15 seconds.
func TestATimeOutEndsTheRunIncomplete(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "stripe")
	shop.Fail(simulator.Fault{Kind: simulator.Stall})
	run := r.await(r.start("shop"))
	equal(t, "outcome", string(run.Status)+": "+run.Summary(), "incomplete: The list could not be read to its end: the provider's API timed out after 15s.")
	r.As(auth.RoleSupport).Get(fmt.Sprint("/reconciliations/", run.ID)).Expect(http.StatusOK, "timed out", "Not known", "Run again").Lacks("No mismatch")
}
