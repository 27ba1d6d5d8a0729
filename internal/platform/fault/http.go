package fault

import (
	"errors"
	"net/http"
)

var statusByKind = [...]int{
	Internal:    http.StatusInternalServerError,
	Invalid:     http.StatusUnprocessableEntity,
	NotFound:    http.StatusNotFound,
	Conflict:    http.StatusConflict,
	Forbidden:   http.StatusForbidden,
	TooLarge:    http.StatusRequestEntityTooLarge,
	Unavailable: http.StatusServiceUnavailable,
}

// Explain turns an error into an HTTP status and a message that hides internals.
func Explain(err error) (status int, message string) {
	if found, ok := errors.AsType[*Error](err); ok {
		return statusByKind[found.Kind], found.Message
	}
	return http.StatusInternalServerError, "Something went wrong on the server. The server's log has the cause."
}
