package standin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"tallyhook/internal/payment"
)

// The usual layouts of an error, for Refuse.
const (
	NestedError = `{"error":{"code":%q,"message":%q}}`
	FlatError   = `{"code":%q,"message":%q}`
)

// Answer writes a JSON reply.
func Answer(w http.ResponseWriter, body any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // It fails only when the client has gone.
}

// Refuse writes an error in the given layout.
func Refuse(w http.ResponseWriter, status int, layout, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, layout, code, message)
}

// Each writes every report in a provider's own form. The result is never nil.
func Each[T any](reports []payment.Report, write func(payment.Report) T) []T {
	items := make([]T, len(reports))
	for i, report := range reports {
		items[i] = write(report)
	}
	return items
}

// Count reads a query parameter that is a whole number, or returns fallback.
func Count(r *http.Request, name string, fallback int) int {
	count, err := strconv.ParseUint(r.FormValue(name), 10, 40)
	if err != nil {
		return fallback
	}
	return int(count)
}

// UnixTime reads a query parameter in Unix seconds and adds an offset. It is zero when missing.
func UnixTime(r *http.Request, name string, offset time.Duration) time.Time {
	seconds := Count(r, name, -1)
	if seconds < 0 {
		return time.Time{}
	}
	return time.Unix(int64(seconds), 0).Add(offset)
}

// CursorPage is a list with an id cursor.
type CursorPage[T any] struct {
	Data    []T  `json:"data"`
	HasMore bool `json:"has_more"`
}
