package alerts_test

import (
	"net/http"
	"testing"
	"time"

	"tallyhook/internal/alerts"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/simulator"
	"tallyhook/internal/sources"
)

func (w watched) reconcile(source string) {
	id := apptest.Must(w.Runs.Start(w.t.Context(), audit.System, reconcile.Request{Source: source}))(w.t).ID
	expect.Eventually(w.t, "the run ends", func() bool { return apptest.Must(reconcile.Get(w.t.Context(), w.Pool, id))(w.t).Finished() })
}

func TestAnIncompleteRunAndThenARepair(t *testing.T) {
	w := watch(t)
	shop := w.Connect("shop", "mercanpay")
	shop.Put(apptest.Paid("inv_1", "order-1", "10.00", "USD"))
	w.wait(time.Hour)
	shop.Fail(simulator.Fault{Kind: simulator.BadKey})
	w.reconcile("shop")
	alert := w.expectOpen(alerts.RunIncomplete)[0]
	w.As(auth.RoleSupport).Get(alert.Link).Expect(http.StatusOK, alert.Cause)

	shop.Recover()
	w.reconcile("shop")
	w.expectRows(w.expectOpen(alerts.Repaired)[0], 1)
	w.expectEnded(alerts.RunIncomplete, alerts.Fixed, "Run 2 is complete")
	w.wait(61 * time.Minute)
	w.expectOpen()
	w.expectEnded(alerts.Repaired, alerts.Closed, "for an hour")

	w.Exec(`UPDATE runs SET status = 'incomplete', since = since - interval '1 year' WHERE id = 2`)
	w.expectOpen(alerts.RunIncomplete)
	w.reconcile("shop")
	w.expectOpen()
	w.expectEnded(alerts.RunIncomplete, alerts.Closed, "part of the period of run 2 has still not been read")
}

func TestAnOverdueRun(t *testing.T) {
	w := watch(t)
	daily := func(spec *sources.Spec) { spec.ReconcileEveryHours = 24 }
	w.Connect("shop", "mercanpay", daily)
	w.Connect("keyless", "mercanpay", daily, apptest.WithoutKey)
	// A run whose server holds it and never ends stands in the way of the scheduled ones.
	w.Exec(`
		WITH held AS (
			INSERT INTO tasks (internal, kind, title, actor, params, fingerprint, status, heartbeat_at)
			VALUES (true, 'run', 'run 1', 'system', '{}', '', 'running', 'infinity') RETURNING id)
		INSERT INTO runs (source, method, since, until, dry_run, actor, status, task_id, created_at)
		SELECT 'shop', 'list', now() - interval '1 day', now(), false, 'system', 'running', id, now() + interval '24 hours' FROM held`)
	w.wait(25 * time.Hour)
	w.expectOpen()
	w.wait(2 * time.Hour)
	w.expectRows(w.expectOpen(alerts.RunOverdue)[0], 1)
	w.Exec(`UPDATE runs SET status = 'complete', finished_at = $1`, w.Now())
	w.expectOpen()
	w.expectEnded(alerts.RunOverdue, alerts.Fixed, "Run 1 is complete")
}
