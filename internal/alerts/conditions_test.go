package alerts_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/provider"
	"tallyhook/internal/simulator"
	"tallyhook/internal/sources"
)

type watched struct {
	*apptest.Server
	t *testing.T
}

func watch(t *testing.T, options ...apptest.Option) watched {
	t.Parallel()
	return watched{apptest.Start(t, options...), t}
}

// expectOpen evaluates, and returns the open alerts if they are of exactly these kinds.
func (w watched) expectOpen(want ...alerts.Kind) []alerts.Alert {
	w.t.Helper()
	if err := w.Alerts.Evaluate(w.t.Context()); err != nil {
		w.t.Fatal(err)
	}
	open := apptest.Must(alerts.ListOpen(w.t.Context(), w.Pool))(w.t)
	slices.SortFunc(open, func(a, b alerts.Alert) int { return strings.Compare(string(a.Kind), string(b.Kind)) })
	if !slices.EqualFunc(open, want, func(alert alerts.Alert, kind alerts.Kind) bool { return alert.Kind == kind }) {
		w.t.Fatalf("want %v open, got %+v", want, open)
	}
	return open
}

// expectEnded checks how the newest alert of a kind ended.
func (w watched) expectEnded(kind alerts.Kind, outcome alerts.Outcome, detail string) {
	w.t.Helper()
	alert := apptest.Must(alerts.List(w.t.Context(), w.Pool, alerts.Filter{Kind: kind}, listing.Request{}))(w.t).Rows[0]
	if alert.Outcome != outcome || !strings.Contains(alert.OutcomeDetail, detail) {
		w.t.Errorf("the %s alert ended as %+v, want %s with %q", kind, alert.Ending, outcome, detail)
	}
}

// expectRows follows an alert's link, as a page and as an API list.
func (w watched) expectRows(alert alerts.Alert, want int) {
	w.t.Helper()
	var list struct{ Data []struct{} }
	if w.Admin.Get(alert.Link).Expect(http.StatusOK).Decode(&list); len(list.Data) != want {
		w.t.Errorf("%s lists %d rows, want %d", alert.Link, len(list.Data), want)
	}
	w.As(auth.RoleSupport).Get(alert.Link).Expect(http.StatusOK)
}

func (w watched) wait(span time.Duration) { w.SetClock(w.Now().Add(span)) }

func (w watched) forge(source string, count int) {
	for range count {
		w.Post(source, provider.Request{Body: []byte("{}")})
	}
}

func TestARunOfRejections(t *testing.T) {
	w := watch(t)
	shop := w.Connect("shop", "stripe")
	w.forge("shop", 4)
	w.expectOpen()
	w.forge("shop", 1)
	first := w.expectOpen(alerts.Rejected)[0]
	w.expectRows(first, 5)

	w.wait(10 * time.Minute)
	w.forge("shop", 1)
	shop.Deliver(shop.Ping())
	w.Settle()
	w.wait(10 * time.Minute)
	if still := w.expectOpen(alerts.Rejected)[0]; still.ID != first.ID {
		t.Error("the alert flapped while rejections went on")
	}
	w.wait(10 * time.Minute)
	w.expectOpen()
	w.expectEnded(alerts.Rejected, alerts.Fixed, "The latest delivery was verified")

	w.forge("shop", 5)
	w.expectOpen(alerts.Rejected)
	w.wait(48 * time.Hour)
	apptest.Must(w.Intake.SendTest(t.Context(), audit.System, "shop"))(t)
	if still := w.expectOpen(alerts.Rejected)[0]; !strings.Contains(still.Detail, "none has been verified since") {
		t.Errorf("after two quiet days and a test, the alert says %q", still.Detail)
	}
	admin := w.As(auth.RoleAdmin)
	admin.Get("/sources").Expect(http.StatusOK, "The latest was rejected")
	expect.NoError(t, deliveries.EvictRejected(t.Context(), w.Pool, w.Now(), 100))
	w.expectOpen(alerts.Rejected)
	w.Admin.Send(http.MethodDelete, "/sources/shop", "")
	w.expectOpen()
	w.expectEnded(alerts.Rejected, alerts.Closed, "The source was removed")
	admin.Get("/alerts").Expect(http.StatusOK, "Resolved", "Closed", "The source was removed")
}

func TestAQuietSourceWhoseEveryDeliveryIsRejected(t *testing.T) {
	w := watch(t)
	shop := w.Connect("shop", "stripe")
	for range 5 {
		w.expectOpen()
		w.forge("shop", 1)
		w.wait(time.Hour)
	}
	w.expectOpen(alerts.Rejected)
	shop.Deliver(shop.Ping())
	w.expectOpen()
}

func TestRejectionsThatWereOnlyCounted(t *testing.T) {
	w := watch(t, func(config *app.Config, _ *app.Environment) { config.RejectedMiB, config.AlertRunLength = 1, 3 })
	for i := range 3 {
		w.Post(fmt.Sprint("stranger", i), provider.Request{Body: make([]byte, 1<<20)})
	}
	expect.Eventually(t, "they are counted", func() bool { return w.Scalar(`SELECT coalesce(sum(unstored), 0) FROM delivery_counts`) == 3 })
	w.expectRows(w.expectOpen(alerts.UnknownSource)[0], 0)
	w.wait(31 * time.Minute)
	w.expectOpen()
	w.expectEnded(alerts.UnknownSource, alerts.Closed, "3 deliveries remain rejected")
}

func TestARunOfMalformedDeliveries(t *testing.T) {
	w := watch(t)
	shop := w.Connect("shop", "stripe")
	for range 5 {
		shop.Deliver(shop.Ping())
	}
	w.Settle()
	w.Exec(`UPDATE deliveries SET status = 'failed', decision = 'malformed'`)
	w.expectRows(w.expectOpen(alerts.Malformed)[0], 5)
	w.wait(16 * time.Minute)
	w.expectOpen(alerts.Malformed)
	shop.Deliver(shop.Ping())
	w.expectOpen()
	w.expectEnded(alerts.Malformed, alerts.Fixed, "could be read")
}

func TestFailedEvents(t *testing.T) {
	w := watch(t)
	shop := w.Connect("shop", "mercanpay")
	shop.Fail(simulator.Fault{Kind: simulator.BadKey})
	shop.Send(apptest.Paid("inv_1", "order-1", "10.00", "USD"))
	w.expectRows(w.expectOpen(alerts.Failed)[0], 1)
	w.Exec(`UPDATE deliveries SET status = 'pending' WHERE status = 'failed'`)
	w.expectOpen(alerts.Failed)
	w.Exec(`UPDATE deliveries SET status = 'failed' WHERE status = 'pending'`)
	shop.Recover()
	apptest.Must(w.Deliveries.Replay(t.Context(), audit.System, w.History(deliveries.Filter{Status: deliveries.Failed})[0].ID))(t)
	w.Settle()
	w.expectOpen()
	w.expectEnded(alerts.Failed, alerts.Fixed, "has been processed")
}

func TestEventsLeftUnprocessed(t *testing.T) {
	w := watch(t)
	shop := w.Connect("shop", "stripe", apptest.WithoutKey)
	stall := apptest.Must(w.Pool.Begin(t.Context()))(t)
	defer stall.Rollback(t.Context())
	apptest.Must(stall.Exec(t.Context(), `LOCK entries IN EXCLUSIVE MODE`))(t)
	shop.Deliver(shop.Change(apptest.Paid("pi_1", "order-1", "10.00", "USD"))...)
	w.expectOpen()
	w.wait(6 * time.Minute)
	w.expectRows(w.expectOpen(alerts.Unprocessed)[0], len(w.History(deliveries.Filter{Status: deliveries.Pending})))
	_ = stall.Rollback(t.Context())
	w.Settle()
	w.expectOpen()
	w.expectEnded(alerts.Unprocessed, alerts.Fixed, "have been processed")

	w.Exec(`UPDATE deliveries SET status = 'pending', decision = ''`)
	w.expectOpen(alerts.Unprocessed)
	w.Exec(`UPDATE deliveries SET status = 'failed'`)
	w.expectOpen(alerts.Failed)
	w.expectEnded(alerts.Unprocessed, alerts.Closed, "failing")
}

func TestASilentSource(t *testing.T) {
	w := watch(t)
	w.Connect("unwatched", "stripe")
	shop := w.Connect("shop", "stripe", func(spec *sources.Spec) { spec.SilenceMinutes = 3 * 24 * 60 })
	w.expectOpen()
	w.wait(73 * time.Hour)
	w.forge("shop", 1)
	if alert := w.expectOpen(alerts.Silent)[0]; alert.Source != "shop" {
		t.Errorf("the alert is about %q", alert.Source)
	}
	apptest.Must(w.Intake.SendTest(t.Context(), audit.System, "shop"))(t)
	w.expectOpen(alerts.Silent)
	shop.Deliver(shop.Ping())
	w.Settle()
	w.expectOpen()
	w.expectEnded(alerts.Silent, alerts.Fixed, "A verified delivery arrived")

	w.wait(48 * time.Hour)
	apptest.Must(deliveries.Purge(t.Context(), w.Pool, w.Now(), 10))(t)
	w.expectOpen()
	w.wait(25 * time.Hour)
	w.expectOpen(alerts.Silent)
	w.Admin.Send(http.MethodPut, "/sources/shop", `{"provider": "stripe", "silence_minutes": 0, "reconcile_every_hours": 0, "api_base_url": "http://127.0.0.1:1", "api_key": "sk_test_1"}`).Expect(http.StatusOK)
	w.expectOpen()
	w.expectEnded(alerts.Silent, alerts.Closed, "silence limit")
}

func TestAFailingDestination(t *testing.T) {
	slack, url := startSlack(t)
	w := watch(t, func(config *app.Config, _ *app.Environment) { config.AlertSlackURL = url })
	var mended atomic.Bool
	shopApp := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !mended.Load() {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer shopApp.Close()
	apptest.Must(w.Notify.Save(t.Context(), audit.System, notify.Change{Name: "app", Settings: notify.Settings{URL: shopApp.URL, Payments: true}}))(t)
	w.Connect("shop", "stripe").Send(apptest.Paid("pi_1", "order-1", "10.00", "USD"))
	with := func(status notify.Status) []notify.Notification {
		return apptest.Must(notify.List(t.Context(), w.Pool, notify.Filter{Status: status}, listing.Request{}))(t).Rows
	}
	expect.Eventually(t, "the notification has failed", func() bool { return len(with(notify.Failed)) == 1 })
	w.expectRows(w.expectOpen(alerts.Undelivered)[0], 1)
	w.wait(6 * time.Minute)
	if alert := w.expectOpen(alerts.DestinationFailing, alerts.Undelivered)[0]; alert.Destination != "app" || !strings.Contains(alert.Cause, "500") {
		t.Errorf("the alert is %+v", alert)
	}

	expect.NoError(t, w.Notify.SetPaused(t.Context(), audit.System, "app", true))
	w.expectOpen(alerts.Undelivered)
	expect.Eventually(t, "Slack is told of the pause", func() bool {
		return len(slack.holding("*Closed: Destination app is failing*\nThe destination was paused while it was still failing.")) == 1
	})
	w.wait(8 * 24 * time.Hour)
	w.expectOpen()
	w.expectEnded(alerts.Undelivered, alerts.Closed, "1 notification is still not delivered")

	w.SetClock(time.Now().Add(9 * 24 * time.Hour))
	w.Exec(`UPDATE notifications SET created_at = $1`, w.Now())
	expect.NoError(t, w.Notify.SetPaused(t.Context(), audit.System, "app", false))
	w.expectOpen(alerts.DestinationFailing, alerts.Undelivered)
	w.Exec(`UPDATE destinations SET paused = true`)
	apptest.Must(w.Notify.Resend(t.Context(), audit.System, with(notify.Failed)[0].ID))(t)
	w.expectOpen(alerts.Undelivered)
	if told := slack.holding("Resolved"); len(told) > 0 {
		t.Errorf("nothing has been delivered, and Slack has %q", told)
	}

	mended.Store(true)
	expect.NoError(t, w.Notify.SetPaused(t.Context(), audit.System, "app", false))
	expect.Eventually(t, "it is delivered", func() bool { return len(with(notify.Delivered)) == 1 })
	w.expectOpen()
	w.expectEnded(alerts.Undelivered, alerts.Fixed, "resent and delivered")

	w.Exec(`UPDATE destinations SET failures = 2, failing_since = now()`)
	w.expectOpen(alerts.DestinationFailing)
	apptest.Must(w.Notify.Ping(t.Context(), audit.System, "app"))(t)
	w.expectOpen()
	expect.Eventually(t, "Slack is told of the recovery", func() bool { return len(slack.holding("*Resolved: Destination app is failing*")) == 1 })
}

func TestADestinationThatIsGone(t *testing.T) {
	w := watch(t)
	shop := w.OpenShop("app")
	shop.Answer(http.StatusGone, "")
	w.Connect("shop", "stripe").Send(apptest.Paid("pi_1", "order-1", "10.00", "USD"))
	expect.Eventually(t, "it is paused", func() bool { return apptest.Must(notify.GetDestination(t.Context(), w.Pool, "app"))(t).Paused })
	w.expectRows(w.expectOpen(alerts.DestinationGone)[0], 1)
	w.Exec(`UPDATE notifications SET next_attempt_at = now() + interval '1 hour'`)
	expect.NoError(t, w.Notify.SetPaused(t.Context(), audit.System, "app", false))
	w.expectOpen()
	w.expectEnded(alerts.DestinationGone, alerts.Closed, "has not accepted a request yet")

	w.Exec(`UPDATE destinations SET paused = true, gone_at = now()`)
	w.expectOpen(alerts.DestinationGone)
	expect.NoError(t, w.Notify.Remove(t.Context(), audit.System, "app"))
	w.expectOpen()
	w.expectEnded(alerts.DestinationGone, alerts.Closed, "The destination was removed")
}

func TestNewMismatchesAreNewsWhileOldOnesStayOpen(t *testing.T) {
	slack, url := startSlack(t)
	w := watch(t, func(config *app.Config, _ *app.Environment) { config.AlertSlackURL = url })
	shop := w.Connect("shop", "stripe")
	underpay := func(id string) {
		w.Order(id, "20.00", "USD")
		shop.Send(apptest.Paid("pi_"+id, id, "10.00", "USD"))
		w.expectOpen(alerts.Mismatches)
	}
	underpay("first")
	underpay("second")
	w.expectQueued(1)
	for range 2 {
		w.wait(16 * time.Minute)
		w.expectOpen(alerts.Mismatches)
		w.expectQueued(2)
	}
	expect.Eventually(t, "the update arrives", func() bool {
		return len(slack.holding("Update: Mismatches need a decision*\n2 mismatches are open")) == 1
	})
	w.expectRows(w.expectOpen(alerts.Mismatches)[0], 2)
	for _, m := range w.Mismatches(mismatches.Filter{}) {
		apptest.Must(w.Decisions.Dismiss(t.Context(), mismatches.Decision{MismatchID: m.ID, Actor: audit.System, Reason: "Refunded by hand."}))(t)
	}
	w.expectOpen()
	w.expectEnded(alerts.Mismatches, alerts.Fixed, "No mismatch is open")
}

func TestLaterFailuresAreNewsWhileOldOnesStayOpen(t *testing.T) {
	t.Parallel()
	for kind, breakIt := range map[alerts.Kind]func(watched, *apptest.Provider){
		alerts.Failed: func(_ watched, shop *apptest.Provider) { shop.Fail(simulator.Fault{Kind: simulator.BadKey}) },
		alerts.Undelivered: func(w watched, _ *apptest.Provider) {
			shopApp := httptest.NewServer(http.NotFoundHandler())
			w.t.Cleanup(shopApp.Close)
			apptest.Must(w.Notify.Save(w.t.Context(), audit.System, notify.Change{Name: "app", Settings: notify.Settings{URL: shopApp.URL, Payments: true}}))(w.t)
		},
	} {
		t.Run(string(kind), func(t *testing.T) {
			slack, url := startSlack(t)
			w := watch(t, func(config *app.Config, _ *app.Environment) {
				config.AlertSlackURL, config.AlertPatience = url, 24*time.Hour
			})
			shop := w.Connect("shop", "mercanpay")
			breakIt(w, shop)
			for _, id := range []string{"first", "second"} {
				shop.Send(apptest.Paid("inv_"+id, id, "10.00", "USD"))
				expect.Eventually(t, "no notification is pending", func() bool {
					return w.Scalar(`SELECT count(*) FROM notifications WHERE status = 'pending'`) == 0
				})
				w.expectOpen(kind)
				w.expectQueued(1)
			}
			for range 2 {
				w.wait(16 * time.Minute)
				w.expectOpen(kind)
				w.expectQueued(2)
			}
			expect.Eventually(t, "the update arrives", func() bool { return len(slack.holding("Update: ")) == 1 })
		})
	}
}
