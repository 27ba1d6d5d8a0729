package reconcile_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/simulator"
	"tallyhook/internal/sources"
)

func TestRequestsAreChecked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("shop", "stripe")
	r.Connect("wallet", "merxian")
	for body, cause := range map[string]string{
		`{}`:                                     "source is missing",
		`{"source":"wallet"}`:                    "upload a statement",
		`{"source":"shop","since":"soon"}`:       "since must be a date",
		`{"source":"shop","since":"2999-01-01"}`: "in the future",
		`{"source":"shop","since":"2026-01-02","until":"2026-01-01"}`: "later than its start",
	} {
		r.Admin.Send(http.MethodPost, "/reconciliations", body).Expect(http.StatusUnprocessableEntity, cause)
	}
	r.Admin.Send(http.MethodPost, "/reconciliations", `{"source":"nobody"}`).Expect(http.StatusNotFound)
	r.Client(auth.RoleOrders).Send(http.MethodPost, "/reconciliations", `{"source":"shop"}`).Expect(http.StatusForbidden)
	r.Admin.Get("/reconciliations/7/findings").Expect(http.StatusNotFound)
}

func TestOneRunASourceUntilItIsCancelled(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "cryptomerchant")
	r.Connect("other", "stripe")
	shop.Put(invoices(150)...)
	shop.Fail(simulator.Fault{Kind: simulator.Stall, After: 1})
	id := r.start("shop")
	expect.Eventually(t, "the first page is staged", func() bool { return r.get(id).Done == 100 })
	r.Admin.Send(http.MethodPost, "/reconciliations", `{"source":"shop"}`).Expect(http.StatusConflict, fmt.Sprintf("Run %d ", id))
	r.As(auth.RoleSupport).Post("/reconciliations", url.Values{"source": {"shop"}}).Expect(http.StatusOK, "still under way", "100 so far")
	done := r.complete("other")

	for range 2 {
		r.Admin.Send(http.MethodPost, fmt.Sprintf("/reconciliations/%d/cancel", id), "").Expect(http.StatusOK, `"status":"cancelled"`)
	}
	r.Admin.Send(http.MethodPost, fmt.Sprintf("/reconciliations/%d/cancel", done.ID), "").Expect(http.StatusConflict, "already ended")
	equal(t, "audit entries", r.Scalar(`SELECT count(*) FROM audit_entries WHERE action = 'run.cancel'`), 1)
	equal(t, "staged records", r.Scalar(`SELECT count(*) FROM run_records`), 0)
	shop.Recover()
	run := r.complete("shop")
	equal(t, "repaired", run.Repaired, 150)

	seen := 0
	for cursor := new(""); cursor != nil; {
		var page struct {
			Data       []struct{ Outcome string }
			NextCursor *string `json:"next_cursor"`
		}
		r.Admin.Get(fmt.Sprintf("/reconciliations/%d/findings?limit=70&cursor=%s", run.ID, *cursor)).Expect(http.StatusOK).Decode(&page)
		seen, cursor = seen+len(page.Data), page.NextCursor
	}
	equal(t, "findings listed", seen, 150)
}

func TestARunGoesOnAfterARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "cryptomerchant")
	shop.Put(append(invoices(600), invoice("old", aged(9*day)))...)
	r.putOrder(rules.Order{ID: "order-old", Source: "shop", PaymentID: "old"})
	restart := func(fault simulator.Fault) {
		r.Stop()
		shop.Fail(fault)
		r = rig{r.Another(), t}
	}
	shop.Fail(simulator.Fault{Kind: simulator.Stall, After: 2})
	id := r.start("shop")
	expect.Eventually(t, "two pages are staged", func() bool { return r.get(id).Done == 200 })
	// Seven pages of invoices and one of deposits come before the look-up.
	restart(simulator.Fault{Kind: simulator.Stall, After: 8})
	expect.Eventually(t, "the look-up hangs", func() bool { return r.get(id).Stage == reconcile.Asking })
	restart(simulator.Fault{})
	equal(t, "summary", r.await(id).Summary(), "Compared 601 records. 601 repaired.")
	equal(t, "credits", len(r.credits("shop")), 601)
}

func TestAServerThatLostItsRunCommitsNoMore(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "cryptomerchant")
	shop.Put(invoices(3)...)
	var id int64
	// The lock on the books holds the run in the middle of its batch.
	err := pgx.BeginFunc(t.Context(), r.Pool, func(tx pgx.Tx) error {
		err := ledger.Lock(t.Context(), tx)
		id = r.start("shop")
		expect.Eventually(t, "the run waits for the books", func() bool {
			return r.get(id).Stage == reconcile.Comparing && r.Scalar(`
				SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
				WHERE datname = current_database() AND wait_event = 'advisory'`) > 0
		})
		return err
	})
	equal(t, "error", err, nil)
	expect.Eventually(t, "the run is taken up again", func() bool {
		r.Exec(`UPDATE tasks SET heartbeat_at = '-infinity' WHERE turn = 1`)
		return r.get(id).Finished()
	})
	equal(t, "summary", r.get(id).Summary(), "Compared 3 records. 3 repaired.")
	equal(t, "credits", len(r.credits("shop")), 3)
}

func TestARunIsNotAmongTheTasksThatPeopleSee(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("shop", "stripe")
	task := r.Scalar(`SELECT task_id FROM runs WHERE id = $1`, r.complete("shop").ID)
	r.Admin.Get("/tasks").Expect(http.StatusOK, `"data":[]`)
	r.Admin.Get(fmt.Sprint("/tasks/", task)).Expect(http.StatusNotFound)
	r.Admin.Send(http.MethodPost, fmt.Sprintf("/tasks/%d/cancel", task), "").Expect(http.StatusNotFound)
}

func TestARunWhoseTaskHasEndedGetsAnother(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "cryptomerchant")
	shop.Put(invoices(3)...)
	shop.Fail(simulator.Fault{Kind: simulator.Stall, After: 1, Times: 1})
	id := r.start("shop")
	expect.Eventually(t, "the first page is staged", func() bool { return r.get(id).Done == 3 })
	r.Exec(`UPDATE tasks SET status = 'cancelled', finished_at = now()`)
	expect.Eventually(t, "the run has another task", func() bool { return r.Scalar(`SELECT count(*) FROM tasks`) == 2 })
	shop.Recover()
	equal(t, "summary", r.await(id).Summary(), "Compared 3 records. 3 repaired.")
}

func TestARunThatKeepsBeingInterruptedEndsIncomplete(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "cryptomerchant")
	shop.Fail(simulator.Fault{Kind: simulator.Stall})
	id := r.start("shop")
	expect.Eventually(t, "the run hangs", func() bool { return r.get(id).Status == reconcile.Running })
	r.Exec(`UPDATE tasks SET tries = 21`)
	r.Stop()
	r = rig{r.Another(), t}
	run := r.await(id)
	equal(t, "status", run.Status, reconcile.Incomplete)
	equal(t, "cause", run.Cause, "The run was interrupted 20 times. The server's log has the cause.")
}

func TestAPassingFaultIsRiddenOut(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "mercanpay")
	shop.Put(invoices(150)...)
	shop.Fail(simulator.Fault{Kind: simulator.RateLimit, After: 1, Times: 1, RetryAfter: time.Second})
	equal(t, "repaired", r.complete("shop").Repaired, 150)
}

func TestTheScheduleRunsOnceAcrossCopies(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Another()
	shop := r.Connect("shop", "stripe", func(spec *sources.Spec) { spec.ReconcileEveryHours = 24 })
	r.Connect("by-hand", "stripe")
	source := apptest.Must(r.Sources.Get(t.Context(), "shop"))(t)
	equal(t, "the first turn", reconcile.NextDue(source, time.Now()).Sub(source.CreatedAt), day)
	shop.Put(invoice("1"))
	turn := func(after time.Duration) reconcile.Run {
		r.SetClock(source.CreatedAt.Add(after))
		var run reconcile.Run
		expect.Eventually(t, "a scheduled run has ended", func() bool {
			run = apptest.Must(reconcile.Latest(t.Context(), r.Pool))(t)["shop"]
			return run.Scheduled && run.Until.Sub(source.CreatedAt) >= after
		})
		return run
	}
	first := turn(25 * time.Hour)
	equal(t, "the window", first.Until.Sub(first.Since), 7*day)
	equal(t, "repaired", first.Repaired, 1)
	afterOutage := turn(20*day + time.Hour)
	equal(t, "the start after an outage", afterOutage.Since.Equal(first.Until), true)
	equal(t, "runs", r.Scalar(`SELECT count(*) FROM runs`), 2)
}

func TestAShortRunByHandDoesNotHideAnOutageFromTheSchedule(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "stripe", func(spec *sources.Spec) { spec.ReconcileEveryHours = 20 * 24 })
	created := apptest.Must(r.Sources.Get(t.Context(), "shop"))(t).CreatedAt
	shop.Put(invoice("missed", aged(-2*day)))
	r.SetClock(created.Add(19 * day))
	equal(t, "repaired by hand", r.complete("shop").Repaired, 0)
	r.SetClock(created.Add(21 * day))
	var run reconcile.Run
	expect.Eventually(t, "a scheduled run has ended", func() bool {
		run = apptest.Must(reconcile.Latest(t.Context(), r.Pool))(t)["shop"]
		return run.Scheduled
	})
	equal(t, "it starts with the source", run.Since.Equal(created), true)
	equal(t, "repaired", run.Repaired, 1)
}

func TestCoverageAndTheSuggestedWindow(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "stripe")
	source := apptest.Must(r.Sources.Get(t.Context(), "shop"))(t)
	now := time.Now().Truncate(time.Hour)
	for _, age := range []time.Duration{12*day + time.Hour, 12 * day, time.Hour, 0} {
		r.SetClock(now.Add(-age))
		shop.Deliver(shop.Ping())
	}
	r.Settle()
	suggestion := apptest.Must(r.Runs.Suggest(t.Context(), source))(t)
	equal(t, "the gap's end", now.Sub(suggestion.Gap.To), time.Hour)
	equal(t, "the suggested start", now.Sub(suggestion.Since), 13*day-15*time.Minute)

	window := func(from, to int) []string {
		return []string{fmt.Sprintf(`"since":%q,"until":%q`, now.Add(-time.Duration(from)*day).Format(time.RFC3339), now.Add(-time.Duration(to)*day).Format(time.RFC3339))}
	}
	r.complete("shop", window(30, 20)...)
	r.complete("shop", append(window(20, 13), `"dry_run":true`)...)
	r.complete("shop", window(13, 5)...)
	r.complete("shop", window(6, 0)...)
	var covered []time.Duration
	for _, span := range apptest.Must(reconcile.Coverage(t.Context(), r.Pool, "shop", listing.Range{From: now.Add(-25 * day)}))(t) {
		covered = append(covered, now.Sub(span.From), now.Sub(span.To))
	}
	equal(t, "coverage", fmt.Sprint(covered), fmt.Sprint([]time.Duration{25 * day, 20 * day, 13 * day, 0}))
	equal(t, "a gap once it is covered", apptest.Must(r.Runs.Suggest(t.Context(), source))(t).Gap, listing.Range{})
}
