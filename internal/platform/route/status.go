package route

import (
	"net/http"

	"tallyhook/internal/platform/fault"
)

var statusByKind = [...]int{
	fault.Internal:    http.StatusInternalServerError,
	fault.Invalid:     http.StatusUnprocessableEntity,
	fault.NotFound:    http.StatusNotFound,
	fault.Conflict:    http.StatusConflict,
	fault.Forbidden:   http.StatusForbidden,
	fault.TooLarge:    http.StatusRequestEntityTooLarge,
	fault.Unavailable: http.StatusServiceUnavailable,
	fault.Stale:       http.StatusPreconditionFailed,
}

// Explain turns an error into an HTTP status and a message that hides internals.
func Explain(err error) (status int, message string) {
	return statusByKind[fault.KindOf(err)], fault.Message(err)
}
