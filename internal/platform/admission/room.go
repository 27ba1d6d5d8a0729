package admission

import "time"

const (
	// priorityWait and otherWait are how long a request waits for others to be answered. A provider has less patience than a person or a script.
	priorityWait = 2 * time.Second
	otherWait    = 10 * time.Second
	// Whoever waits for room looks again after firstRetry, and then less often, so that a crowd costs little.
	firstRetry = 5 * time.Millisecond
	lastRetry  = 100 * time.Millisecond
)

// room is a number of bytes that requests share. The Guard's lock protects it.
type room struct {
	size, used int64
	holders    map[*conn]struct{}
	patience   time.Duration
	// busyUntil saves searching the holders again just after a search that found nobody to drop.
	busyUntil int64
}

func newRoom(size int64, patience time.Duration) *room {
	return &room{size: size, holders: map[*conn]struct{}{}, patience: patience}
}

// hold makes c's share so many bytes of the room, in place of whatever it had. If it cannot, c is dropped.
func (g *Guard) hold(c *conn, in *room, bytes int64) bool {
	for began, pause := time.Now(), firstRetry; !g.tryToHold(c, in, bytes); pause = min(2*pause, lastRetry) {
		if c.isDropped() {
			return false
		}
		if time.Since(began) > in.patience {
			g.mu.Lock()
			defer g.mu.Unlock()
			c.drop(c.waitingSince.Load())
			return false
		}
		time.Sleep(pause)
	}
	return true
}

func (g *Guard) tryToHold(c *conn, in *room, bytes int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for !c.isDropped() {
		more := bytes
		if c.room == in {
			more -= c.held
		}
		if in.used+more <= in.size {
			c.leaveRoom()
			c.room, c.held, in.used, in.holders[c] = in, bytes, in.used+bytes, struct{}{}
			return true
		}
		if g.options.OnFull(); g.now() < in.busyUntil {
			return false
		}
		slowest, since := longestWaiting(in.holders)
		// Requests that the server is working on will soon make room, so a burst of honest ones only waits.
		if slowest == nil || in.bytesAtWork() >= in.size/2 {
			in.busyUntil = g.now() + int64(firstRetry)
			return false
		}
		slowest.drop(since)
	}
	return false
}

func (r *room) bytesAtWork() (bytes int64) {
	for c := range r.holders {
		if c.waitingSince.Load() == working {
			bytes += c.held
		}
	}
	return bytes
}

// longestWaiting returns the connection whose client has kept the server waiting longest, if any does.
func longestWaiting(conns map[*conn]struct{}) (slowest *conn, since int64) {
	for c := range conns {
		if began := c.waitingSince.Load(); began > working && (slowest == nil || began < since) {
			slowest, since = c, began
		}
	}
	return slowest, since
}
