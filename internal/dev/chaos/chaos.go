// Package chaos runs two servers under injected faults, and checks the outcome
// against its own record of the truth. See docs/faults.md.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tallyhook/internal/dev/testbed"
)

const (
	// salesAtOnce holds new sales back when the machine cannot keep up.
	salesAtOnce = 5000
	// mostPerSecond paces a trial that has few faults for its payments.
	mostPerSecond = 400
	shortestTrial = 5 * time.Second
)

// The sequences drawn from the seed.
const (
	salesStream = iota
	faultsStream
	staffStreams
)

// Options describe a trial.
type Options struct {
	Payments, Faults int
	Seed             uint64
	// FaultEvery is the time from the start of one fault to the next.
	FaultEvery time.Duration
	// LongestFault bounds the time for which most faults last.
	LongestFault time.Duration
	// Upgrade starts the trial on a build of the release, which needs the git history.
	Upgrade bool
	// Sabotage, if set, is one of Sabotages.
	Sabotage string
	// Keep leaves the databases and the logs on disk.
	Keep bool
	// KeepFailed is Keep for a trial that violates an invariant, since timing may never repeat the violation.
	KeepFailed bool
	// Progress is told of each fault and phase.
	Progress io.Writer
	// label tells the parts of a run apart.
	label string
}

func (o Options) validate() error {
	switch {
	case o.Payments < 1 || o.Faults < 0 || o.Faults > o.Payments || o.FaultEvery <= 0:
		return errors.New("a trial needs at least one payment, no more faults than payments, and some time between faults")
	case o.LongestFault <= shortestFault:
		return fmt.Errorf("the longest fault must last more than %s", shortestFault)
	case o.Upgrade && o.Sabotage != "":
		return errors.New("a sabotage cannot be planted in a trial that starts on the release")
	}
	return nil
}

// Run makes one trial. An error means that there is no verdict.
func Run(ctx context.Context, options Options) (report Report, err error) {
	if err := options.validate(); err != nil {
		return Report{}, err
	}
	broken, err := findSabotage(options.Sabotage)
	if err != nil {
		return Report{}, err
	}
	dir, err := os.MkdirTemp("", "tallyhook-chaos-")
	if err != nil {
		return Report{}, err
	}
	w := newWorld(options)
	defer func() {
		keep := options.Keep || options.KeepFailed && len(report.Violations) > 0
		if err = errors.Join(err, w.close(keep)); keep {
			w.printf("the databases, postgresql.log and servers.log are kept in %s", dir)
		} else {
			err = errors.Join(err, os.RemoveAll(dir))
		}
	}()
	// Servers live as long as the context that they are started with.
	watchers, live := errgroup.WithContext(ctx)
	if err := w.open(live, dir, broken); err != nil {
		return Report{}, err
	}
	live, stop := context.WithCancel(live)
	defer stop()
	for _, n := range w.nodes {
		watchers.Go(func() error { return w.watch(live, n) })
	}
	sales := planSales(stream(options.Seed, salesStream), options.Payments, options.releaseSales())
	faults := planFaults(stream(options.Seed, faultsStream), options.Faults, options.releaseFaults(), options.LongestFault)
	var money accounting
	if err = w.storm(live, sales, faults); err == nil {
		w.printf("healing")
		healErr := w.heal(live)
		var readErr error
		money, readErr = w.readAccounting(live)
		if err := errors.Join(healErr, readErr); err != nil && live.Err() == nil {
			w.record.brokeDown(err.Error())
		}
	}
	stop()
	if err := errors.Join(watchers.Wait(), err, ctx.Err()); err != nil {
		return Report{}, err
	}
	return w.judge(ctx, sales, money)
}

// storm plays the sales at an even pace, with the faults spread evenly among them, while staff work.
func (w *world) storm(ctx context.Context, sales []sale, faults []fault) error {
	trial := max(time.Duration(len(faults))*w.options.FaultEvery, time.Duration(len(sales))*time.Second/mostPerSecond, shortestTrial)
	// A fault may start a server, which must outlive the storm: so only a failure cancels this context.
	ctx, abandon := context.WithCancelCause(ctx)
	var playing, staff sync.WaitGroup
	background := func(do func() error) {
		playing.Go(func() {
			if err := do(); err != nil {
				abandon(err)
			}
		})
	}
	shift, endShift := context.WithCancel(ctx)
	staff.Go(func() { w.work(shift) })

	underWay := make(chan struct{}, salesAtOnce)
	due, injected := time.Now(), 0
	for i, s := range sales {
		// Lost time is not made up, which would bunch the faults.
		if due = due.Add(trial / time.Duration(len(sales))); time.Since(due) > time.Second {
			due = time.Now()
		}
		if !pause(ctx, time.Until(due)) {
			break
		}
		w.advanceUpgrade(ctx, i, background)
		underWay <- struct{}{}
		background(func() error {
			defer func() { <-underWay }()
			return w.play(ctx, s)
		})
		if (i+1)%salesPerRun(len(sales), trial) == 0 {
			staff.Go(func() { w.startRun(shift) })
		}
		if injected < len(faults) && i >= (2*injected+1)*len(sales)/(2*len(faults)) {
			f := faults[injected]
			injected++
			w.printf("payment %d, fault %d: %s", i+1, injected, f.name)
			background(func() error { return w.inject(ctx, f) })
		}
	}
	playing.Wait()
	endShift()
	staff.Wait()
	return context.Cause(ctx)
}

func (w *world) judge(ctx context.Context, sales []sale, money accounting) (Report, error) {
	w.quiesce()
	w.pool.Reset() // Its connections may date from before a crash.
	kept, err := readBooks(ctx, w.pool)
	if err != nil {
		return Report{}, fmt.Errorf("read the books: %w", err)
	}
	if output, err := testbed.Command(ctx, w.binary, w.database.url(), "verify").CombinedOutput(); err != nil {
		kept.verifyFailure = fmt.Sprintf("%v: %.1000s", err, strings.TrimSpace(string(output)))
	}
	noSpace, err := w.database.timesOutOfSpace()
	if err != nil {
		return Report{}, err
	} else if noSpace > 0 {
		w.record.tally["writes that PostgreSQL had no space for"] = noSpace
	}
	report := newReport(sales, w.record.observed, kept, money)
	w.printf("checked: %d invariants violated", len(report.Violations))
	// The report of a run in parts may be an hour away.
	for invariant, breaches := range report.Violations {
		w.printf("violated: %s: %s", invariant, breaches[0])
	}
	return report, ctx.Err()
}
