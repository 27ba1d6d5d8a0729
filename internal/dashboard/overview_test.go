package dashboard_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

func TestOverviewFromFirstStepsToTraffic(t *testing.T) {
	t.Parallel()
	server := startInbox(t, func(config *app.Config, _ *app.Environment) { config.TimeZone = "Asia/Kathmandu" })
	admin := server.As(auth.RoleAdmin)
	admin.Get("/").Expect(http.StatusOK, "Add a source Done", "Open shop").Lacks("latency")

	today := time.Date(2026, 3, 10, 9, 5, 0, 0, server.Zone)
	for i, at := range []time.Time{today.AddDate(0, 0, -20), today.AddDate(0, 0, -3), today.Add(-10 * time.Minute), today} {
		server.SetClock(at)
		postToShop(server, inboxSecret, paidEvent(fmt.Sprint(i), fmt.Sprint("A-", i)))
	}
	postToShop(server, "forged", paidEvent("9", "A-9"))
	day := admin.Get("/").Expect(http.StatusOK, "3 Total", "08:00: Applied 1", "09:00: Applied 1; Rejected 1", "Recent latency").
		Lacks("First steps", "None yet")
	bars := addressesIn(day, `href="(/deliveries\?from=[^"]+to=[^"]+)"[^>]*>\s*<title>`)
	if got := listedDeliveries(admin.Get(bars[len(bars)-1])); len(bars) != 24 || got != "5 4" {
		t.Errorf("the last of %d bars leads to the deliveries %s", len(bars), got)
	}
	admin.Get("/?range=7d").Expect(http.StatusOK, "4 Total", "Mar 7: Applied 1")
	admin.Get("/?range=30d").Expect(http.StatusOK, "5 Total", "4 Applied", "1 Bad signature")

	// The first payment belongs to February.
	day.Expect(http.StatusOK, "Credited today 25.00 USD 2 payments", "Report 37.50 USD 3 payments", "Needs a decision No mismatch is open.",
		"1 source is not fully reconciled.", "Upload a statement")
	admin.Get("/?range=1y").Expect(http.StatusUnprocessableEntity, "range must be one of 24h, 7d, 30d.")
}

func TestOverviewCountsWhatItsListsHold(t *testing.T) {
	t.Parallel()
	server := startInbox(t)
	admin := server.As(auth.RoleAdmin)
	expectPage := func(texts ...string) {
		t.Helper()
		if checked := admin.CheckCounts(admin.Get("/").Expect(http.StatusOK, texts...).Lacks("check the webhook URL")); checked < 8 {
			t.Errorf("only %d counts were followed", checked)
		}
	}

	down := server.Connect("down", "mercanpay", func(spec *sources.Spec) { spec.APIBaseURL = unusedAPI })
	for i := range 3 {
		report := apptest.Paid(fmt.Sprint("inv", i), "", "10.00", "USD")
		report.At = server.Now()
		down.Deliver(down.Change(report)...)
	}
	expectPage("3 Total", "3 Undecided")

	expect.Eventually(t, "their retries run out", func() bool { return server.Scalar(`SELECT count(*) FROM deliveries WHERE status = 'failed'`) == 3 })
	server.Order("A-2", "20.00", "USD")
	postToShop(server, inboxSecret, "not JSON", "nor this", paidEvent("1", "A-1"), paidEvent("2", "A-2"))
	postToShop(server, "forged", paidEvent("3", "A-3"), paidEvent("4", "A-4"))
	expectPage("Something needs your attention. 1 mismatch needs a decision. 3 events keep failing.", "Events that keep failing 3", "2 Malformed", "9 Total")

	expect.NoError(t, deliveries.EvictRejected(t.Context(), server.Pool, time.Now(), 1))
	expectPage("8 Total", "1 Bad signature", "also counts 1 request that is not in the history")
}

func TestOverviewVouchesOnlyForWhatRunsHaveChecked(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	server.OpenShop("app")
	server.Connect("shop", "mercanpay").Send(apptest.Paid("inv1", "A-1", "234.50", "USD"))
	support := server.As(auth.RoleSupport)
	support.Get("/").Expect(http.StatusOK, "not every payment is confirmed yet", "shop Not yet", "234.50 USD 1 payment")

	server.SettleNotifications()
	server.Exec(`UPDATE notifications SET status = 'failed'`)
	support.CheckCounts(support.Get("/").Expect(http.StatusOK, "Failed notifications to app 1"))
	server.Admin.Send(http.MethodDelete, "/destinations/app", "").Expect(http.StatusNoContent)
	support.Get("/").Lacks("Failed notifications")

	server.Admin.Send(http.MethodPost, "/reconciliations", `{"source":"shop"}`).Expect(http.StatusAccepted)
	expect.Eventually(t, "the run completes", func() bool {
		return server.Scalar(`SELECT count(*) FROM runs WHERE status = $1`, reconcile.Complete) == 1
	})
	support.Get("/").Expect(http.StatusOK, "The books agree with your providers.", "shop Up to date as of")

	server.Exec(`UPDATE runs SET status = 'incomplete', cause = 'The provider did not answer.'`)
	support.Get("/").Expect(http.StatusOK, "shop Last run incomplete The provider did not answer.").Lacks("The books agree")
}

func TestSideBarStaysShort(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	admin := server.As(auth.RoleAdmin)
	for _, path := range []string{"/", "/disputes", "/bank", "/exports", "/tokens"} {
		_, bar, _ := strings.Cut(admin.Get(path).Body, `class="nav-group"`)
		bar, _, _ = strings.Cut(bar, `class="nav-account"`)
		if links := strings.Count(bar, "<a "); links > 16 || !strings.Contains(bar, `href="`+path+`"`) {
			t.Errorf("the side bar of %s has %d links: %s", path, links, bar)
		}
	}
	server.As(auth.RoleSupport).Get("/").Expect(http.StatusOK, "Payouts Exports").Lacks("Reports")
}
