//go:build external

package alerts_test

import (
	"testing"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/browsertest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/simulator"
	"tallyhook/internal/sources"
)

func TestAlertsInBrowser(t *testing.T) {
	slack, _, channels := bothChannels(t)
	w := watch(t, channels)
	shop := w.Connect("shop", "mercanpay", func(spec *sources.Spec) { spec.SilenceMinutes = 60 })
	w.forge("nobody", 5)
	w.expectOpen(alerts.UnknownSource)
	w.wait(3 * time.Hour)
	w.forge("shop", 7)
	shop.Fail(simulator.Fault{Kind: simulator.BadKey})
	w.reconcile("shop")
	w.expectOpen(alerts.Rejected, alerts.RunIncomplete, alerts.Silent)
	expect.Eventually(t, "Slack has been told", func() bool { return len(slack.holding("")) == 5 })

	browser := browsertest.Start(t, w.URL)
	browser.SignIn(w.User(auth.RoleAdmin))
	browser.Go("/alerts")
	slack.refuse(1)
	browser.Follow("Send a test")
	browser.WaitForText("The test did not reach Slack")
	browser.Screenshots("alerts")
	browser.Follow("View details")
	browser.WaitForText("Bad signature")
}
