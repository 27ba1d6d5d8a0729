package deliveries

import (
	"sync"
	"time"

	"tallyhook/internal/provider"
)

const (
	maxRecentBytes = 4 << 20
	// parsedOverhead is roughly what a Parsed takes in memory beside two copies of its body.
	parsedOverhead = 1500
	// recentFor is how long an event is kept for this server's workers. By then another server has probably taken it.
	recentFor = 5 * time.Second
)

// Parsed is a pending delivery that has not been tried yet, with the event that was read from it.
type Parsed struct {
	Source, EventID string
	ReceivedAt      time.Time
	Request         StoredRequest
	Event           provider.Event
	// SourcesVersion is that of the settings by which the event was read.
	SourcesVersion int64

	keptAt time.Time
}

func (p *Parsed) size() int { return 2*len(p.Request.Body) + len(p.Request.Headers) + parsedOverhead }

// Recent holds the events that this server has just queued, so that processing need not read and parse them again.
// It is only a cache: the queue in the database decides what is processed, and by which server.
type Recent struct {
	mu     sync.Mutex
	events map[int64]*Parsed
	bytes  int
}

// NewRecent returns an empty cache.
func NewRecent() *Recent { return &Recent{events: map[int64]*Parsed{}} }

// Put keeps a delivery's event if there is room.
func (r *Recent) Put(id int64, parsed *Parsed) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes+parsed.size() <= maxRecentBytes {
		parsed.keptAt = time.Now()
		r.events[id], r.bytes = parsed, r.bytes+parsed.size()
	}
}

// Take removes a delivery's event and returns it, or nil.
func (r *Recent) Take(id int64) *Parsed {
	r.mu.Lock()
	defer r.mu.Unlock()
	parsed := r.events[id]
	if parsed == nil || time.Since(parsed.keptAt) > recentFor {
		return nil
	}
	r.remove(id)
	return parsed
}

func (r *Recent) remove(id int64) {
	r.bytes -= r.events[id].size()
	delete(r.events, id)
}

// Expire forgets the events that no worker here has come for.
func (r *Recent) Expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, parsed := range r.events {
		if time.Since(parsed.keptAt) > recentFor {
			r.remove(id)
		}
	}
}
