package chaos

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tallyhook/internal/simulator"
)

const (
	shortestFault = 500 * time.Millisecond
	probeEvery    = 100 * time.Millisecond
)

// fault is one planned mishap. It waits for any earlier one that has the same target.
type fault struct {
	faultKind
	duration time.Duration
	// luck seeds the choice of its target.
	luck uint64
}

type faultKind struct {
	name   string
	inject func(*world, context.Context, *rand.Rand, time.Duration) error
}

// planFaults deals from a shuffled deck, so that a short run still meets every kind. The first
// duringRelease faults may meet the release, which promised nothing about a standby, and so include no failover.
func planFaults(random *rand.Rand, count, duringRelease int, longest time.Duration) []fault {
	kill, failover := faultKind{"kill -9", (*world).killServer}, faultKind{"primary killed, standby promoted", (*world).failOver}
	deck := []faultKind{
		kill, kill, failover,
		{"primary stopped", (*world).crashDatabase},
		{"standby stopped", (*world).crashStandby},
		{"disk full", (*world).fillDisk},
		{"connections cut", (*world).cutConnections},
		{"database black-holed", (*world).blackHole},
		{"database replies lost", (*world).loseReplies},
		{"provider API failing", (*world).failProvider},
		{"shop failing", (*world).failShop},
		{"shop stalling", (*world).stallShop},
	}
	faults := make([]fault, count)
	for i := range faults {
		if i%len(deck) == 0 {
			random.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		faults[i] = fault{deck[i%len(deck)], shortestFault + upTo(random, longest-shortestFault), random.Uint64()}
	}
	// Each early failover changes places with one of the last faults.
	for early, late := 0, count-1; early < duringRelease; early++ {
		for faults[early].name == failover.name && late >= duringRelease {
			faults[early], faults[late] = faults[late], faults[early]
			late--
		}
	}
	return faults
}

func (w *world) inject(ctx context.Context, f fault) error {
	w.record.count("faults: " + f.name)
	return f.inject(w, ctx, stream(f.luck, 0), f.duration)
}

func (w *world) killServer(ctx context.Context, random *rand.Rand, duration time.Duration) error {
	n := pick(random, w.nodes)
	n.life.Lock()
	defer n.life.Unlock()
	n.kill()
	pause(ctx, duration/2)
	return w.revive(ctx, n)
}

// cutConnections cuts several times, to catch statements at different points.
func (w *world) cutConnections(ctx context.Context, random *rand.Rand, duration time.Duration) error {
	const cuts = 4
	return w.onLinks(ctx, random, func(p *proxy) {
		for range cuts {
			pause(ctx, duration/cuts)
			p.cut()
		}
	})
}

// blackHole holds up all traffic. Afterwards it arrives late, or the connections turn out to be gone.
func (w *world) blackHole(ctx context.Context, random *rand.Rand, duration time.Duration) error {
	lost := chance(random, 50)
	return w.onLinks(ctx, random, func(p *proxy) {
		p.requests.Lock()
		defer p.requests.Unlock()
		p.replies.Lock()
		defer p.replies.Unlock()
		// Long enough that a server must answer without its database.
		if pause(ctx, answerWithin+duration); lost {
			p.cut()
		}
	})
}

// loseReplies lets statements commit without the server ever learning of it.
func (w *world) loseReplies(ctx context.Context, random *rand.Rand, duration time.Duration) error {
	return w.onLinks(ctx, random, func(p *proxy) {
		p.replies.Lock()
		defer p.replies.Unlock()
		pause(ctx, duration)
		p.cut()
	})
}

// onLinks disturbs the way to the database of one server, or of both.
func (w *world) onLinks(ctx context.Context, random *rand.Rand, disturb func(*proxy)) error {
	var links errgroup.Group
	for _, n := range pick(random, [][]*node{w.nodes, w.nodes[:1], w.nodes[1:]}) {
		links.Go(func() error {
			n.link.Lock()
			defer n.link.Unlock()
			return w.outage(ctx, []*node{n}, func() error {
				disturb(n.proxy)
				return nil
			})
		})
	}
	return links.Wait()
}

// outage probes servers while they lack their database, and then times their return.
func (w *world) outage(ctx context.Context, nodes []*node, suffer func() error) error {
	g := w.gateways["crypto-keyless"]
	probing, stop := context.WithCancel(ctx)
	var probes sync.WaitGroup
	defer probes.Wait()
	for _, n := range nodes {
		probes.Go(func() {
			for pause(probing, probeEvery) {
				probes.Go(func() { _ = w.post(ctx, n, g, g.Ping()) }) // Its answer is recorded.
			}
		})
	}
	w.outages.begin()
	err := suffer()
	ended := w.outages.end()
	stop()
	for _, n := range nodes {
		process := n.process.Load()
		probes.Go(func() {
			// A server that was restarted has not recovered by itself, and a further outage restarts the clock.
			for n.process.Load() == process && process != nil && w.outages.noneSince(ended) && ctx.Err() == nil {
				if w.post(ctx, n, g, g.Ping()) == nil {
					w.record.recovered(time.Since(ended))
					return
				} else if time.Since(ended) > patience {
					w.record.brokeDown(n.name + " stored nothing after its database came back")
					return
				}
				pause(ctx, probeEvery)
			}
		})
	}
	return err
}

// outageLog knows when a database fault was last in force.
type outageLog struct {
	mu        sync.Mutex
	active    int
	lastEnded time.Time
}

func (l *outageLog) begin() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active++
}

func (l *outageLog) end() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.active, l.lastEnded = l.active-1, time.Now()
	return l.lastEnded
}

func (l *outageLog) noneSince(moment time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.active == 0 && !l.lastEnded.After(moment)
}

func (w *world) failProvider(ctx context.Context, random *rand.Rand, duration time.Duration) error {
	g := pick(random, w.keyedGateways())
	g.outage.Lock()
	defer g.outage.Unlock()
	g.Fail(simulator.Fault{Kind: pick(random, simulator.FaultKinds()), RetryAfter: time.Second})
	pause(ctx, duration)
	g.Recover()
	return nil
}

func (w *world) failShop(ctx context.Context, _ *rand.Rand, duration time.Duration) error {
	w.shop.outage.Lock()
	defer w.shop.outage.Unlock()
	w.shop.failing.Store(true)
	pause(ctx, duration)
	w.shop.failing.Store(false)
	return nil
}

func (w *world) stallShop(ctx context.Context, _ *rand.Rand, duration time.Duration) error {
	w.shop.outage.Lock()
	defer w.shop.outage.Unlock()
	w.shop.stall.Lock()
	defer w.shop.stall.Unlock()
	// At times this outlasts the ten seconds that the product gives a shop.
	pause(ctx, 2*duration)
	return nil
}
