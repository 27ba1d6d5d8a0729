package chaos

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"tallyhook/internal/dev/testbed"
)

// heal lets the product finish its work, has staff start one run per source and decide what it finds, and waits again.
func (w *world) heal(ctx context.Context) error {
	w.shop.flaky.Store(false)
	if err := w.drain(ctx); err != nil {
		return err
	}
	w.printf("drained")
	var runs errgroup.Group
	for _, g := range w.keyedGateways() {
		runs.Go(func() error { return w.reconcile(ctx, g.name) })
	}
	if err := runs.Wait(); err != nil {
		return err
	}
	w.printf("reconciled")
	// Approving a missing credit can uncover an order that disagrees, and only a credit can lose a dispute, so the order of these matters.
	for _, c := range append(approvals(), resending("failed")) {
		if err := w.clear(ctx, c); err != nil {
			return err
		}
	}
	return w.drain(ctx)
}

// drain waits until every queue is empty, for as long as they keep getting shorter.
func (w *world) drain(ctx context.Context) error {
	least, shrankAt := -1, time.Now()
	return testbed.WaitUntil(ctx, retryEvery, func() (bool, error) {
		var events, orders, notifications, runs int
		err := w.pool.QueryRow(ctx, `
			SELECT (SELECT count(*) FROM event_queue), (SELECT count(*) FROM payments_to_settle),
			       (SELECT count(*) FROM notifications WHERE next_attempt_at IS NOT NULL),
			       (SELECT count(*) FROM runs WHERE status IN ('queued', 'running'))`).Scan(&events, &orders, &notifications, &runs)
		left := events + orders + notifications + runs
		if err == nil && (least < 0 || left < least) {
			least, shrankAt = left, time.Now()
		}
		if time.Since(shrankAt) > patience {
			return false, errors.Join(err, fmt.Errorf("%d events, %d orders, %d notifications and %d runs were still waiting after %s without progress",
				events, orders, notifications, runs, patience))
		}
		// The harness's own connections may date from before a crash.
		return err == nil && left == 0, nil
	})
}

func (w *world) reconcile(ctx context.Context, source string) error {
	var run item
	if err := w.insist(ctx, http.MethodPost, "/reconciliations", `{"source":"`+source+`"}`, &run); err != nil {
		return err
	}
	err := persist(ctx, "the last run of "+source, func() error {
		err := w.anyNode().call(ctx, http.MethodGet, "/reconciliations/"+run.id(), "", &run)
		if err == nil && (run.Status == "queued" || run.Status == "running") {
			return errors.New("it is " + run.Status)
		}
		return err
	})
	if err == nil && run.Status != "complete" {
		return fmt.Errorf("the last run of %s is %s", source, run.Status)
	}
	return err
}

// clear does a chore until its list is empty.
func (w *world) clear(ctx context.Context, c chore) error {
	return persist(ctx, c.name, func() error {
		rows, err := w.list(ctx, c, "1000")
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, row := range rows {
			w.doubleClick(ctx, c, row)
		}
		return fmt.Errorf("%s?%s still lists %s", c.collection, c.filter, rows[0].id())
	})
}
