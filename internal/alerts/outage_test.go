package alerts_test

import (
	"math"
	"net/http"
	"testing"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
)

func TestChannelsAreToldWhileCommitsHang(t *testing.T) {
	t.Parallel()
	slack, letters, channels := bothChannels(t)
	url := pgtest.OwnServerURL(t)
	s := apptest.StartOn(t, url, channels, func(config *app.Config, _ *app.Environment) { config.AlertPatience = time.Second })
	admin, outside := s.As(auth.RoleAdmin), pgtest.Open(t, url)
	told := func(text string) func() bool {
		return func() bool { return len(slack.holding(text)) > 0 && len(letters.holding(text)) > 0 }
	}
	regain := pgtest.LoseStandby(t, outside)
	expect.Eventually(t, "both channels hear of the outage", told("A synchronous standby may be gone"))
	pgtest.Expect(t, outside, `SELECT (count(*) <= 2)::text FROM pg_stat_activity WHERE query LIKE '%_probe%' AND pid <> pg_backend_pid()`, "true")

	regain()
	expect.Eventually(t, "both channels hear of the recovery", told("Resolved: Server "))
	expect.Eventually(t, "the alert is stored", func() bool { return s.Scalar(`SELECT count(*) FROM alerts`) == 1 })
	s.Admin.Get("/alerts?kind=database").Expect(http.StatusOK, `"outcome":"fixed"`, "do not finish")
	admin.Get("/alerts").Expect(http.StatusOK, "cannot store webhooks")
	if sent := slack.holding("cannot store webhooks"); len(sent) != 2 {
		t.Errorf("Slack got %q", sent)
	}
}

func TestADiskThatIsNearlyFull(t *testing.T) {
	needing := func(mib uint32) apptest.Option {
		return func(config *app.Config, environment *app.Environment) {
			config.AlertFreeMiB, environment.DatabaseDir = mib, t.TempDir()
		}
	}
	w := watch(t, needing(math.MaxUint32))
	w.expectOpen(alerts.DiskLow)
	w.Stop()
	w.Server = w.Another(needing(1))
	w.expectOpen()
	w.expectEnded(alerts.DiskLow, alerts.Fixed, "The disk has ")
}
