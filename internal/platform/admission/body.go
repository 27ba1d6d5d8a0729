package admission

import (
	"errors"
	"io"
	"net/http"
)

// A body is read as a head and then in chunks, so that a Content-Length reserves little more than has arrived.
// Chunks are used again, because a flood would otherwise make garbage faster than it is collected.
const (
	headBytes  = 4 << 10
	chunkBytes = 16 << 10
)

type chunk [chunkBytes]byte

// ReadBody returns the body of r, or its first limit bytes if it is longer. They count
// towards the Guard's limits until r has been answered. The error is ErrNoRoom if they do not fit.
func ReadBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	c, guarded := r.Context().Value(connKey{}).(*conn)
	if !guarded || r.Body == http.NoBody {
		return io.ReadAll(io.LimitReader(r.Body, limit))
	}
	if r.ContentLength > 0 {
		limit = min(limit, r.ContentLength)
	}
	c.waitingSince.CompareAndSwap(working, c.began)
	body, err := c.readBody(r.Body, limit)
	c.stopWaiting()
	if c.isDropped() {
		askToRetry(w)
		return nil, ErrNoRoom
	}
	return body, err
}

func (c *conn) readBody(body io.Reader, limit int64) ([]byte, error) {
	size := min(limit, headBytes)
	if !c.holdRequest(size) {
		return nil, ErrNoRoom
	}
	head := make([]byte, size)
	n, err := fill(head, body)
	head, total := head[:n], int64(n)
	for err == nil && total < limit {
		if size = min(limit-total, chunkBytes); !c.holdRequest(total + size) {
			return nil, ErrNoRoom
		}
		next := c.guard.spareChunks.Get().(*chunk)
		n, err = fill(next[:size], body)
		total += int64(n)
		c.keep(next)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case !c.stopWaiting():
		return nil, ErrNoRoom
	case total == int64(len(head)):
		return head, nil
	}
	return c.join(head, total), nil
}

// fill is io.ReadFull, except that it tells the end of a body from one that is cut short.
func fill(buffer []byte, body io.Reader) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var n int
		n, err = body.Read(buffer[filled:])
		filled += n
	}
	return filled, err
}

func (c *conn) keep(next *chunk) {
	c.guard.mu.Lock()
	defer c.guard.mu.Unlock()
	if c.chunks = append(c.chunks, next); c.isDropped() {
		c.release()
	}
}

// join needs no lock, since nobody drops a connection once it has stopped waiting.
func (c *conn) join(head []byte, total int64) []byte {
	whole := make([]byte, total)
	filled := copy(whole, head)
	for _, next := range c.chunks {
		filled += copy(whole[filled:], next[:])
	}
	c.returnChunks()
	return whole
}

func (c *conn) returnChunks() {
	for _, used := range c.chunks {
		c.guard.spareChunks.Put(used)
	}
	c.chunks = nil
}
