// Package admission bounds what clients can make an HTTP server hold: its connections, and the
// bytes of their requests. When there is no room for more, it drops the client that has kept the
// server waiting longest. A prompt client therefore gets in however many slow ones there are,
// which no queue and no deadline could promise.
package admission

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"tallyhook/internal/platform/fault"
)

// Limits for all of a Guard's listeners together.
const (
	MaxConnections = 2000
	MaxUploads     = 8
	// SmallBody is the largest body that never competes with large ones for room.
	SmallBody = 64 << 10

	smallRoomBytes = 8 << 20
	largeRoomBytes = 24 << 20
	otherRoomBytes = 12 << 20
	// otherRequestBytes is the least that a request without priority is charged. Such a request may wait
	// long for the database or a password's hash, and this keeps them to a fifth of the connections.
	otherRequestBytes = 32 << 10
)

// ErrNoRoom refuses a request that the server cannot hold now.
var ErrNoRoom = fault.New(fault.Unavailable, "The server is holding as many requests as it can. Try again in a few seconds.")

// Reason says why a request got no further than its headers or its body.
type Reason string

// The reasons.
const (
	HeadersTooLarge Reason = "headers_too_large"
	InvalidRequest  Reason = "invalid_request"
	Incomplete      Reason = "incomplete"
	NoRoom          Reason = "no_room"
)

// Options are a Guard's settings. All but OnFull are required.
type Options struct {
	// MaxBody is the largest body of a request with priority.
	MaxBody int64
	// HasPriority picks the requests that have room of their own, which no others can take.
	HasPriority func(path string) bool
	// Refuse answers a request with ErrNoRoom.
	Refuse func(http.ResponseWriter, *http.Request)
	// OnRefusal is told, concurrently, of each request that did not reach the handler. The path may be cut short.
	OnRefusal func(path string, reason Reason)
	// OnFull is told whenever a limit is met. It must return at once.
	OnFull func()
}

// Guard holds the limits of one process.
type Guard struct {
	options Options
	started time.Time
	uploads *semaphore.Weighted
	// spareChunks holds values of type *chunk.
	spareChunks sync.Pool

	mu   sync.Mutex
	open map[*conn]struct{}
	// small has all headers that are still arriving, and the small requests with priority. large has the rest of those with priority.
	small, large, other *room
}

// New returns a Guard that holds nothing.
func New(options Options) *Guard {
	if options.OnFull == nil {
		options.OnFull = func() {}
	}
	return &Guard{
		options: options, started: time.Now(), uploads: semaphore.NewWeighted(MaxUploads), open: map[*conn]struct{}{},
		small: newRoom(smallRoomBytes, priorityWait), large: newRoom(max(largeRoomBytes, 3*options.MaxBody), priorityWait),
		other: newRoom(otherRoomBytes, otherWait), spareChunks: sync.Pool{New: func() any { return new(chunk) }},
	}
}

// now is a steady clock that is always above zero.
func (g *Guard) now() int64 { return int64(time.Since(g.started)) + 1 }

type connKey struct{}

// Serve is server.Serve within the Guard's limits. It sets the server's hooks and wraps its handler.
// The listener may be one of TLS, but must not offer HTTP/2.
func (g *Guard) Serve(server *http.Server, accepting net.Listener) error {
	server.Handler = g.handler(server.Handler)
	server.ConnContext = func(ctx context.Context, accepted net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, connOf(accepted))
	}
	server.ConnState = func(accepted net.Conn, state http.ConnState) {
		switch c := connOf(accepted); state {
		case http.StateIdle:
			c.awaitRequest()
		case http.StateClosed:
			c.finish()
		}
	}
	return server.Serve(&listener{Listener: accepting, guard: g})
}

func (g *Guard) handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(connKey{}).(*conn)
		c.reachedHandler, c.hasPriority = true, g.options.HasPriority(r.URL.Path)
		if c.holdRequest(0) && c.stopWaiting() {
			next.ServeHTTP(w, r)
		} else {
			g.options.OnRefusal(r.URL.Path, NoRoom)
			askToRetry(w)
			g.options.Refuse(w, r)
		}
		if c.severed.Load() {
			// Otherwise net/http would linger on a connection that no longer counts towards the limit.
			panic(http.ErrAbortHandler)
		}
		// What is left is for the client to do: to take the answer, and send the rest of an unread body.
		c.waitingSince.CompareAndSwap(working, g.now())
	})
}

func askToRetry(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "5")
	w.Header().Set("Connection", "close")
}
