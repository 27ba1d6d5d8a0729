package route

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/url"
	"time"

	"tallyhook/internal/platform/admission"
	"tallyhook/internal/platform/fault"
)

const (
	// DefaultMaxBody is the largest form or JSON body, unless its route says otherwise.
	DefaultMaxBody = 1 << 20
	// MaxPublicForm is the largest form that anyone may send. It holds the longest password twice, in any script.
	MaxPublicForm = 32 << 10

	publicFormTime = 10 * time.Second
	uploadTime     = 30 * time.Minute
)

// Admit checks the address of r, and limits its body to maxBody bytes, or to DefaultMaxBody if that is zero.
// A body that may be larger than DefaultMaxBody is an upload, which the handler streams; any other has arrived
// when Admit returns. A maxBody from DefaultMaxBody up gives the request more time, and a lower one less.
func Admit(w http.ResponseWriter, r *http.Request, maxBody int64) error {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fault.New(fault.Invalid, "The address cannot be read: %v.", err)
	}
	if !IsText(r.URL.Path) {
		return fault.New(fault.Invalid, "The address holds bytes that are not text.")
	}
	// A writer that has no deadlines has none to change.
	controller, now := http.NewResponseController(w), time.Now()
	switch {
	case maxBody == 0:
		maxBody = DefaultMaxBody
	case maxBody >= DefaultMaxBody:
		_ = controller.SetWriteDeadline(now.Add(uploadTime))
	case r.Body != http.NoBody:
		_ = controller.SetReadDeadline(now.Add(publicFormTime))
	}
	if r.ContentLength > maxBody {
		return bodyTooLarge(maxBody)
	}
	if err := RequireText(query); err != nil {
		return err
	}
	if maxBody <= DefaultMaxBody {
		return readBody(w, r, maxBody)
	}
	if err := admission.BeginUpload(w, r, now.Add(uploadTime)); err != nil {
		return err
	}
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	return nil
}

func readBody(w http.ResponseWriter, r *http.Request, maxBody int64) error {
	body, err := admission.ReadBody(w, r, maxBody+1)
	switch {
	case errors.Is(err, admission.ErrNoRoom):
		return err
	case err != nil:
		return fault.New(fault.Invalid, "The body did not arrive whole.")
	case int64(len(body)) > maxBody:
		return bodyTooLarge(maxBody)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return nil
}

func bodyTooLarge(limit int64) error {
	if limit < 1<<20 {
		return fault.New(fault.TooLarge, "The request is larger than the limit of %d KiB.", limit>>10)
	}
	return fault.New(fault.TooLarge, "The request is larger than the limit of %.4g MiB.", float64(limit)/(1<<20))
}
