package notify

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"tallyhook/internal/platform/panics"
)

const (
	// maxInFlight is how many requests one destination has open at once.
	maxInFlight = 32
	// maxHeld and maxHeldBytes bound the notifications that a sender keeps in memory.
	maxHeld      = 512
	maxHeldBytes = 4 << 20
	// pollInterval is how often a sender writes outcomes and looks for new work, unless it is busier than that.
	pollInterval = 50 * time.Millisecond
	// linger is how long an idle sender stays, so that steady traffic needs no jobs.
	linger = time.Second
	// maxTurn keeps a sender's job well short of its timeout.
	maxTurn = 10 * time.Minute
	// finishTimeout bounds a sender's last writes.
	finishTimeout = 5 * time.Second
	// After failingAfter failures in a row, a destination gets failingRate attempts a
	// second until one succeeds. A dead app then costs little, however long its backlog.
	failingAfter = 100
	failingRate  = 10
)

var (
	errStopping = errors.New("the server is shutting down")
	errRemoved  = errors.New("the destination was removed")
)

// outcome is an attempt that has yet to be written.
type outcome struct {
	notification outgoing
	attempt      Attempt
}

// sender works through one destination's due notifications while it holds the lease.
// A row is written only after its attempt, so whatever a crash interrupts is still
// pending, and the next sender repeats it under the same id.
type sender struct {
	*Service
	name string
	// fencingToken rises with each lease, which shuts out the sender before. Its column is "turn".
	fencingToken int64

	// These are shared with the goroutines that send.
	endpoint atomic.Pointer[endpoint]
	limiter  *rate.Limiter
	waiting  chan outgoing
	outcomes chan outcome
	// gone is set by a 410, after which no more requests start.
	gone atomic.Bool

	// held maps the notifications fetched and not yet written to their sizes.
	held       map[int64]int
	unwritten  []outcome
	renewedAt  time.Time
	lastWorkAt time.Time
}

// run sends until there is nothing to do, then gives up the lease.
func (s *sender) run(ctx context.Context) error {
	requestCtx, abort := context.WithCancel(ctx)
	defer abort()
	dispatchCtx, stopDispatch := context.WithCancel(requestCtx)
	go func() {
		// After a panic, outcomes is closed: the sender ends, and the next one takes up what is pending.
		var logged error
		defer panics.Recover(ctx, s.options.Logger, "dispatching notifications", &logged)
		s.dispatch(dispatchCtx, requestCtx)
	}()
	err := s.feed(ctx)
	stopDispatch()
	if errors.Is(err, errLeaseLost) {
		abort()
	}
	for outcome := range s.outcomes {
		s.unwritten = append(s.unwritten, outcome)
	}
	if errors.Is(err, errRemoved) {
		err = s.failPending(ctx)
	}
	// What was sent is written down even during a shutdown.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finishTimeout)
	defer cancel()
	return errors.Join(err, s.record(ctx), s.releaseLease(ctx))
}

// feed moves notifications from the database to dispatch, and outcomes back.
func (s *sender) feed(ctx context.Context) error {
	for deadline := time.Now().Add(maxTurn); time.Now().Before(deadline); {
		if more, err := s.step(ctx); err != nil || !more {
			return err
		}
		poll := time.After(pollInterval)
		for collecting := true; collecting && len(s.unwritten) < maxHeld/2; {
			select {
			case outcome, open := <-s.outcomes:
				if !open {
					return ctx.Err()
				}
				s.unwritten = append(s.unwritten, outcome)
			case <-s.stopping:
				return errStopping
			case <-poll:
				collecting = false
			}
		}
	}
	return nil
}

// step makes one round of database calls, and reports whether to go on.
func (s *sender) step(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseTime)
	defer cancel()
	if err := s.record(ctx); err != nil || s.gone.Load() {
		return false, err
	}
	due, err := s.fetchDue(ctx)
	if err != nil {
		return false, err
	}
	// Settings are read after the rows, so no row is sent by settings older than itself.
	if len(due) > 0 || time.Since(s.renewedAt) > renewInterval {
		destination, err := s.keepLease(ctx)
		if err != nil || destination.Paused {
			return false, err
		}
		if destination.removed {
			return false, errRemoved
		}
		if err := s.adopt(ctx, destination); err != nil {
			return false, err
		}
	}
	for _, notification := range due {
		s.held[notification.Seq] = len(notification.Body)
		s.waiting <- notification
	}
	if len(s.held) == 0 && time.Since(s.lastWorkAt) < linger {
		return true, nil
	}
	s.lastWorkAt = time.Now()
	if len(s.held) > 0 {
		return true, nil
	}
	return s.hasWorkSoon(ctx)
}

func (s *sender) adopt(ctx context.Context, destination Destination) error {
	target, err := s.endpointOf(ctx, destination)
	if err != nil {
		return err
	}
	s.endpoint.Store(target)
	limit := rate.Inf
	if destination.RateLimit > 0 {
		limit = rate.Limit(destination.RateLimit)
	}
	if destination.Failures >= failingAfter {
		limit = min(limit, failingRate)
	}
	s.limiter.SetLimit(limit)
	return nil
}
