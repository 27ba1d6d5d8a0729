package deliveries_test

import (
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tallyhook/internal/app"
	. "tallyhook/internal/deliveries" //nolint:revive // The decisions read better unqualified.
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/payment"
	"tallyhook/internal/reconcile"
)

// brokenClock stands in for a bug: it panics once under each of the functions that it is given.
type brokenClock struct {
	mu    sync.Mutex
	under []string
}

func (c *brokenClock) breakUnder(functions ...string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.under = functions
}

func (c *brokenClock) hasPanickedUnderAll() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.under) == 0
}

func (c *brokenClock) now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	stack := string(debug.Stack())
	if i := slices.IndexFunc(c.under, func(function string) bool { return strings.Contains(stack, function+"(") }); i >= 0 {
		c.under = slices.Delete(c.under, i, i+1)
		panic("the clock is broken")
	}
	return time.Now()
}

func TestAPanicFailsOnePieceOfWorkWhichIsTriedAgain(t *testing.T) {
	t.Parallel()
	var clock brokenClock
	server := apptest.Start(t, func(_ *app.Config, environment *app.Environment) { environment.Now = clock.now })
	account := server.Connect("shop", "cryptomerchant")
	in := inbox{Server: server, t: t, name: account.Name}
	shop := server.OpenShop("app")

	clock.breakUnder("process.(*Service).answer", "process.(*Service).process", "notify.(*Service).post", "reconcile.(*Service).Run")
	account.Send(apptest.Paid("p", "o", "10.00", "USD"))
	in.expectDecisions(Applied)
	in.expectEntries("credit 10.00 USD")
	expect.Eventually(t, "the shop is notified", func() bool { return len(shop.Heard()) > 0 })
	expect.Eventually(t, "every panic has happened", clock.hasPanickedUnderAll)

	open := apptest.Paid("open", "", "5.00", "USD")
	open.State = payment.Confirming
	account.Send(open)
	clock.breakUnder("reconcile.(*job).answer")
	runs := &scripted{Server: server, t: t, name: account.Name}
	if run := runs.run(); run.Status != reconcile.Incomplete || !strings.Contains(run.Cause, "could not be looked up") {
		t.Errorf("the run that met a panic is %s: %s", run.Status, run.Cause)
	}
	if run := runs.run(); run.Status != reconcile.Complete {
		t.Errorf("the next run is %s: %s", run.Status, run.Cause)
	}
}
