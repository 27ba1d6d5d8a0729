// Package listing pages through rows newest first on (time, id), and reads the
// filter parameters that all lists share.
package listing

import (
	"fmt"
	"net/url"
	"strconv"
	"time"

	"tallyhook/internal/platform/fault"
)

// Page sizes.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// Cursor is the position of a row. The zero Cursor is the start of a list.
type Cursor struct {
	Time time.Time
	ID   int64
}

// IsZero reports whether c is the start of a list.
func (c Cursor) IsZero() bool { return c.Time.IsZero() }

// String is the form used in URLs: empty for the zero Cursor.
func (c Cursor) String() string {
	if c.IsZero() {
		return ""
	}
	return fmt.Sprintf("%d_%d", c.Time.UnixMicro(), c.ID)
}

// Request asks for up to Limit rows older than After.
type Request struct {
	After Cursor
	Limit int
}

// Size is Limit, or DefaultLimit when none is set.
func (r Request) Size() int {
	if r.Limit == 0 {
		return DefaultLimit
	}
	return r.Limit
}

// ParseRequest reads the limit and cursor parameters.
func ParseRequest(query url.Values) (Request, error) {
	var request Request
	if text := query.Get("limit"); text != "" {
		limit, err := strconv.Atoi(text)
		if err != nil || limit < 1 || limit > MaxLimit {
			return Request{}, fault.New(fault.Invalid, "limit must be a whole number from 1 to %d.", MaxLimit)
		}
		request.Limit = limit
	}
	if text := query.Get("cursor"); text != "" {
		var micros int64
		_, err := fmt.Sscanf(text, "%d_%d", &micros, &request.After.ID)
		request.After.Time = time.UnixMicro(micros)
		if year := request.After.Time.Year(); err != nil || year < 1 || year > 9999 {
			return Request{}, fault.New(fault.Invalid, "cursor is not one that this list gave out. Start again without it.")
		}
	}
	return request, nil
}

// Page is one page of a list. Next is zero on the last page.
type Page[T any] struct {
	Rows []T
	Next Cursor
}

// NewPage trims rows, fetched with one to spare, to the requested size.
func NewPage[T any](rows []T, request Request, position func(T) Cursor) Page[T] {
	size := request.Size()
	if len(rows) <= size {
		return Page[T]{Rows: rows}
	}
	return Page[T]{Rows: rows[:size], Next: position(rows[size-1])}
}

// Walk visits every row of a list, one full page at a time. Inside a
// repeatable-read transaction it sees one snapshot in bounded memory.
func Walk[T any](list func(Request) (Page[T], error), visit func([]T) error) error {
	request := Request{Limit: MaxLimit}
	for {
		page, err := list(request)
		if err != nil {
			return err
		}
		if err := visit(page.Rows); err != nil || page.Next.IsZero() {
			return err
		}
		request.After = page.Next
	}
}
