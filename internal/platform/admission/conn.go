package admission

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

// Values of conn.waitingSince that are not times.
const (
	working = 0
	dropped = -1
)

const (
	// freeBytes of a request count as part of its connection, so that an ordinary webhook takes no lock.
	freeBytes = 6 << 10
	// lineBytes is what net/http spends on a header beside its text, however short that is.
	lineBytes = 128
	// maxHeaderLines ends a request whose many short headers would take twenty times their size.
	maxHeaderLines = 200
	// farewellTime is how long a dropped client has to take its answer.
	farewellTime = time.Second
)

// conn is a connection that knows what its request holds, and who is waiting for whom.
type conn struct {
	net.Conn
	// socket is the connection under any TLS, which closes without waiting for the client.
	socket net.Conn
	guard  *Guard

	// waitingSince is when, on the Guard's clock, the server began to wait for the client: for a
	// request to begin, for the rest of it, or for an answer to be taken. Otherwise it is working or dropped.
	waitingSince atomic.Int64
	// severed is set when the socket was closed to make way for another.
	severed atomic.Bool

	// The Guard's lock protects these. The body's chunks are kept here so that dropping
	// the connection frees them at once, and not only when its goroutine next runs.
	room   *room
	held   int64
	chunks []*chunk

	// The rest belong to the goroutine that serves the connection.
	request
	// linesLastRead may belong to the next request, if the client sends that without waiting.
	linesLastRead int64
}

// request is what is known of the request that a connection is receiving.
type request struct {
	// start holds its first bytes, since net/http tells nobody the path of a request that it refuses.
	start       [160]byte
	startLength int
	// began is when those arrived, on the Guard's clock.
	began                    int64
	headerBytes, headerLines int64
	// isCharged is set once the request has asked for room.
	isCharged                             bool
	reachedHandler, hasPriority, isUpload bool
	refusal                               Reason
}

func (c *conn) Read(p []byte) (int, error) {
	// net/http reads one byte, on another goroutine, to learn that a client has left.
	if len(p) == 1 {
		return c.Conn.Read(p)
	}
	if c.began == 0 {
		// The time until a new connection is first read from is the server's own.
		c.awaitRequest()
	}
	if !c.reachedHandler && c.headerLines > maxHeaderLines {
		// A line without end takes net/http to its own limit, where it answers 431 and closes gently.
		return copy(p, bytes.Repeat([]byte("x"), len(p))), nil
	}
	if c.isDropped() || !c.reachedHandler && !c.holdSmall(c.headerBytes) {
		return 0, os.ErrDeadlineExceeded
	}
	if !c.isUpload && c.waitingSince.CompareAndSwap(working, c.began) {
		// net/http is discarding a body that the handler has not read.
		defer c.waitingSince.CompareAndSwap(c.began, working)
	}
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.linesLastRead = int64(bytes.Count(p[:n], []byte("\n")))
	}
	if !c.reachedHandler {
		c.noteHeaders(p[:n], err)
	}
	return n, err
}

func (c *conn) noteHeaders(read []byte, err error) {
	if len(read) > 0 {
		if since := c.waitingSince.Load(); c.startLength == 0 && since > working {
			// The time for which the connection was idle is not held against its request.
			c.began = c.guard.now()
			c.waitingSince.CompareAndSwap(since, c.began)
		}
		c.startLength += copy(c.start[c.startLength:], read)
		c.headerLines += c.linesLastRead
		// A long line is held twice while its buffer grows.
		c.headerBytes += 2*int64(len(read)) + lineBytes*c.linesLastRead
	}
	if err == nil {
		return
	}
	c.refusal = Incomplete
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok && plain.Conn != nil {
		_, _ = io.WriteString(plain.Conn, "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n")
	}
}

func (c *conn) Write(p []byte) (int, error) {
	if !c.reachedHandler && c.refusal == "" {
		// This is an answer of net/http's own.
		if c.refusal = InvalidRequest; bytes.HasPrefix(p, []byte("HTTP/1.1 431")) {
			c.refusal = HeadersTooLarge
		}
	}
	if now := c.guard.now(); c.waitingSince.CompareAndSwap(working, now) {
		defer c.waitingSince.CompareAndSwap(now, working)
	} else if c.isDropped() {
		_ = c.SetWriteDeadline(time.Now().Add(farewellTime))
	}
	return c.Conn.Write(p)
}

// CloseWrite is how net/http lets a client read its answer before the connection is reset.
// It then sleeps for a moment, which closing the socket would not cut short.
func (c *conn) CloseWrite() error {
	c.stopWaiting()
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

func (c *conn) isDropped() bool { return c.waitingSince.Load() == dropped }

// stopWaiting makes the connection safe from being dropped, unless it has been already.
func (c *conn) stopWaiting() bool {
	since := c.waitingSince.Load()
	return since != dropped && c.waitingSince.CompareAndSwap(since, working)
}

// holdRequest makes room for the request's headers and so many bytes of its body.
func (c *conn) holdRequest(bodyBytes int64) bool {
	switch total := c.headerBytes + bodyBytes; {
	case !c.hasPriority:
		c.isCharged = true
		return c.guard.hold(c, c.guard.other, max(total, otherRequestBytes))
	case bodyBytes > SmallBody:
		c.isCharged = true
		return c.guard.hold(c, c.guard.large, total)
	default:
		return c.holdSmall(total)
	}
}

func (c *conn) holdSmall(bytes int64) bool {
	if bytes <= freeBytes {
		return true
	}
	c.isCharged = true
	return c.guard.hold(c, c.guard.small, bytes)
}

// drop frees what the connection holds and breaks off its read, unless it has stopped
// the wait that began at since. Its handler can still answer. The Guard's lock must be held.
func (c *conn) drop(since int64) bool {
	if !c.waitingSince.CompareAndSwap(since, dropped) {
		return false
	}
	c.release()
	// These fail only on a closed connection, which waits for nothing.
	_ = c.SetReadDeadline(time.Now())
	_ = c.SetWriteDeadline(time.Now().Add(farewellTime))
	return true
}

func (c *conn) release() {
	c.leaveRoom()
	c.returnChunks()
}

func (c *conn) leaveRoom() {
	if c.room != nil {
		c.room.used -= c.held
		delete(c.room.holders, c)
		c.room, c.held = nil, 0
	}
}

// awaitRequest is called before each request.
func (c *conn) awaitRequest() {
	if c.isCharged {
		c.guard.mu.Lock()
		c.release()
		c.guard.mu.Unlock()
	}
	c.request = request{began: c.guard.now(), headerBytes: lineBytes * c.linesLastRead}
	if since := c.waitingSince.Load(); since != dropped {
		c.waitingSince.CompareAndSwap(since, c.began)
	}
}

// finish is called when net/http is done with the connection.
func (c *conn) finish() {
	c.guard.mu.Lock()
	c.release()
	delete(c.guard.open, c)
	c.guard.mu.Unlock()

	words := strings.Fields(string(c.start[:c.startLength]))
	if c.reachedHandler || len(words) < 2 {
		return
	}
	if c.isDropped() {
		c.refusal = NoRoom
	}
	if path, _, _ := strings.Cut(words[1], "?"); c.refusal != "" {
		c.guard.options.OnRefusal(path, c.refusal)
	}
}
