package intake

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"tallyhook/internal/deliveries"
)

const (
	// RejectedPerMinute is how many rejected deliveries one server stores for one
	// source. All unknown sources share one allowance.
	RejectedPerMinute = 600
	// maxRejectedLabels bounds the sources and types that strangers can invent,
	// since each one is a facet that every list must step over.
	maxRejectedLabels = 100
	// rowOverhead is roughly what a delivery takes on disk beside its own bytes.
	rowOverhead = 1024
	// OtherSource stands for unknown sources whose names are not kept.
	OtherSource = "(other)"
)

type unstoredKey struct {
	source   string
	decision deliveries.Decision
}

// floodGuard decides which rejected deliveries are stored, and counts the rest.
type floodGuard struct {
	mu          sync.Mutex
	limiters    map[string]*rate.Limiter
	labels      map[deliveries.RejectedLabel]bool
	used, limit int64
	// busy is set when something was admitted since the last measurement, which may have missed it.
	busy     bool
	unstored map[unstoredKey]int
}

func newFloodGuard(limit int64) *floodGuard {
	return &floodGuard{
		limit: limit, limiters: map[string]*rate.Limiter{}, labels: map[deliveries.RejectedLabel]bool{}, unstored: map[unstoredKey]int{},
	}
}

// admit reports whether a rejected arrival may be stored, and blanks its labels if there are too many.
func (g *floodGuard) admit(a *arrival) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	account := a.source
	if a.unknownSource {
		account = OtherSource
	}
	if g.limiters[account] == nil {
		g.limiters[account] = rate.NewLimiter(rate.Every(time.Minute/RejectedPerMinute), RejectedPerMinute)
	}
	size := int64(a.size() + rowOverhead)
	if g.used+size > g.limit || !g.limiters[account].AllowN(a.receivedAt, 1) {
		g.unstored[unstoredKey{account, a.Decision}]++
		return false
	}
	g.used, g.busy = g.used+size, true
	if label := (deliveries.RejectedLabel{Source: a.source, Type: a.Type}); g.labels[label] || len(g.labels) < maxRejectedLabels {
		g.labels[label] = true
	} else {
		a.source, a.Type = account, ""
	}
	return true
}

// observe takes in what all servers have stored.
func (g *floodGuard) observe(used int64, labels []deliveries.RejectedLabel) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.busy || used > g.used {
		g.used = used
	}
	g.busy = false
	clear(g.labels)
	for _, label := range labels {
		g.labels[label] = true
	}
}

// takeUnstored returns the counts since the last call.
func (g *floodGuard) takeUnstored() map[unstoredKey]int {
	g.mu.Lock()
	defer g.mu.Unlock()
	taken := g.unstored
	g.unstored = map[unstoredKey]int{}
	return taken
}
