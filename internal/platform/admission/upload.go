package admission

import (
	"context"
	"io"
	"net/http"
	"time"

	"tallyhook/internal/platform/fault"
)

const (
	// uploadWait is how long an upload waits for its turn.
	uploadWait = 30 * time.Second
	// stallTime is how long an upload may send nothing, so that a dead one gives up its turn.
	stallTime = time.Minute
)

// BeginUpload lets the handler stream the body of r until the deadline. An upload is never dropped
// for being slow, so call it only for a client that is authorised. Its turn ends with the request.
func BeginUpload(w http.ResponseWriter, r *http.Request, deadline time.Time) error {
	c, guarded := r.Context().Value(connKey{}).(*conn)
	if !guarded || r.Body == http.NoBody {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), uploadWait)
	defer cancel()
	if c.guard.uploads.Acquire(ctx, 1) != nil {
		askToRetry(w)
		return fault.New(fault.Unavailable, "The server takes %d uploads at a time, and none has ended. Try again in a minute.", MaxUploads)
	}
	context.AfterFunc(r.Context(), func() { c.guard.uploads.Release(1) })
	c.isUpload, r.Body = true, &upload{ReadCloser: r.Body, conn: c, deadline: deadline}
	return nil
}

type upload struct {
	io.ReadCloser
	conn     *conn
	deadline time.Time
	// err ends the deadlines: after the body, one that passed would cancel the request.
	err error
}

func (u *upload) Read(p []byte) (n int, err error) {
	if u.err == nil {
		_ = u.conn.SetReadDeadline(time.Now().Add(min(stallTime, time.Until(u.deadline)))) // If this fails, so does the read.
		n, u.err = u.ReadCloser.Read(p)
	}
	return n, u.err
}
