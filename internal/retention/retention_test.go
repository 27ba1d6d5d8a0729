package retention_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/notify"
	"tallyhook/internal/provider"
	"tallyhook/internal/retention"
	"tallyhook/internal/simulator"
	"tallyhook/internal/verify"
)

const day = 24 * time.Hour

func keep(bodyDays, deliveryDays int) apptest.Option {
	return func(config *app.Config, _ *app.Environment) {
		config.KeepBodiesDays, config.KeepDeliveriesDays = bodyDays, deliveryDays
	}
}

// start waits out the purge that every start makes, so that a test sees only its own.
func start(t *testing.T, options ...apptest.Option) *apptest.Server {
	t.Parallel()
	server := apptest.Start(t, options...)
	expect.Eventually(t, "the first purge is over", func() bool {
		return server.Scalar(`SELECT count(*) FROM river_job WHERE kind = 'retention_purge' AND state = 'completed'`) > 0
	})
	return server
}

func purgeAfter(t *testing.T, server *apptest.Server, span time.Duration, want retention.Purged) {
	t.Helper()
	server.SetClock(server.Now().Add(span))
	if got := apptest.Must(server.Retention.Purge(t.Context()))(t); got != want {
		t.Fatalf("purged %+v, want %+v", got, want)
	}
}

func TestCreditPurgeAndSendAgain(t *testing.T) {
	server := start(t, keep(7, 30))
	shopApp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer shopApp.Close()
	settings := notify.Settings{URL: shopApp.URL, Payments: true, Events: true}
	apptest.Must(server.Notify.Save(t.Context(), audit.System, notify.Change{Name: "app", Settings: settings}))(t)
	shop := server.Connect("shop", "mercanpay", apptest.WithoutKey)
	webhooks := shop.Change(apptest.Paid("inv_1", "order-1", "10.00", "USD"))
	shop.Deliver(webhooks...)
	expect.Eventually(t, "the app has been told", func() bool {
		return server.Scalar(`SELECT count(*) FROM notifications WHERE status = 'delivered'`) == 2
	})
	page, support := fmt.Sprint("/deliveries/", server.History(deliveries.Filter{})[0].ID), server.As(auth.RoleSupport)
	audited := server.Scalar(`SELECT count(*) FROM audit_entries`)

	purgeAfter(t, server, 6*day, retention.Purged{})
	purgeAfter(t, server, 2*day, retention.Purged{Bodies: 1, NotificationBodies: 1})
	support.Get(page).Expect(http.StatusOK, "order-1")
	server.Admin.Send(http.MethodPost, page+"/replay", "").Expect(http.StatusNotFound, "no longer stored")
	purgeAfter(t, server, 23*day, retention.Purged{Deliveries: 1})
	support.Get(page).Expect(http.StatusNotFound)
	if server.Scalar(`SELECT count(*) FROM delivery_terms`) != 0 || server.Scalar(`SELECT count(*) FROM audit_entries`) != audited {
		t.Error("search keys were left behind, or audit entries lost")
	}

	shop.Deliver(webhooks...)
	server.Settle()
	history := server.History(deliveries.Filter{})
	if len(history) != 1 || history[0].Decision != deliveries.Repeat || len(server.Credits()) != 1 {
		t.Fatalf("there are %d credits after %+v", len(server.Credits()), history)
	}
	support.Get(fmt.Sprint("/deliveries/", history[0].ID)).Expect(http.StatusOK)
	if report := apptest.Must(verify.Run(t.Context(), server.Pool))(t); report.Failed() > 0 || report.Credits != 1 {
		t.Errorf("verify found %+v", report)
	}
}

func TestUnfinishedDeliveriesAreKeptWhole(t *testing.T) {
	server := start(t, keep(1, 2))
	shop := server.Connect("shop", "mercanpay")
	shop.Fail(simulator.Fault{Kind: simulator.BadKey})
	for _, id := range []string{"failed", "pending", "malformed"} {
		shop.Send(apptest.Paid("inv_"+id, id, "10.00", "USD"))
	}
	shop.Recover()
	shop.Send(apptest.Paid("inv_replayed", "replayed", "10.00", "USD"), apptest.Paid("inv_done", "done", "10.00", "USD"))
	server.Post("shop", provider.Request{Body: []byte("{}")})
	server.Exec(`UPDATE deliveries SET status = 'pending' WHERE order_id = 'pending'`)
	server.Exec(`
		WITH malformed AS (UPDATE deliveries SET decision = 'malformed' WHERE order_id = 'malformed' RETURNING id)
		DELETE FROM event_queue WHERE delivery_id = (SELECT id FROM malformed)`)
	server.Exec(`INSERT INTO event_queue SELECT id, 'infinity', 0, false, true, '' FROM deliveries WHERE order_id = 'replayed'`)

	purgeAfter(t, server, 36*time.Hour, retention.Purged{Bodies: 2})
	purgeAfter(t, server, 400*day, retention.Purged{Deliveries: 2})
	if kept := server.Scalar(`SELECT count(*) FROM deliveries JOIN delivery_requests ON delivery_id = id`); kept != 4 {
		t.Fatalf("%d deliveries were kept with their bodies", kept)
	}
	apptest.Must(server.Deliveries.Replay(t.Context(), audit.System, server.History(deliveries.Filter{OrderID: "failed"})[0].ID))(t)
	server.Settle()
	if credits := server.Credits(); len(credits) != 3 {
		t.Errorf("after replaying the failed event the credits are %+v", credits)
	}
}

func TestNothingIsPurgedByDefaultButExpiredSignIns(t *testing.T) {
	server := start(t)
	server.Connect("shop", "stripe").Send(apptest.Paid("pi_1", "order-1", "10.00", "USD"))
	server.As(auth.RoleSupport)
	server.Exec(`UPDATE sign_ins SET expires_at = now()`)
	server.As(auth.RoleFinance)
	purgeAfter(t, server, 10_000*day, retention.Purged{})
	if left := server.Scalar(`SELECT count(*) FROM sign_ins`); left != 1 {
		t.Errorf("%d sign-ins are left", left)
	}
}

func TestTheScheduleWorksThroughManyBatches(t *testing.T) {
	t.Parallel()
	first := apptest.Start(t)
	first.Exec(`
		WITH made AS (
			INSERT INTO deliveries SELECT n, now() - (7500 - n + 0.1) * interval '24 hours' / 1000, 'shop' || n % 3, 'paid', 'processed', 'applied',
				200, 1, 1, 1, '', n, '', '', '', '{}' FROM generate_series(1, 7500) n RETURNING id)
		INSERT INTO delivery_requests SELECT id, '', '', '{}' FROM made`)
	first.Stop()
	server := first.Another(keep(2, 5))
	first.Another(keep(2, 5))
	expect.Eventually(t, "the old rows are gone", func() bool {
		return server.Scalar(`SELECT count(*) FROM deliveries`) == 5000 && server.Scalar(`SELECT count(*) FROM delivery_requests`) == 2000
	})
}
