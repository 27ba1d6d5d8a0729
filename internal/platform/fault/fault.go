// Package fault marks the errors that are the caller's to fix. Their text is
// shown to people; the text of any other error goes only to the log.
package fault

import (
	"errors"
	"fmt"
)

// Kind says what sort of mistake an Error is.
type Kind int

// The kinds of fault. Internal is every error that is not an Error.
const (
	Internal Kind = iota
	Invalid
	NotFound
	Conflict
	Forbidden
	TooLarge
	Unavailable
)

// Error is a message fit to show to the person who made the request.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// New returns an Error whose message names the cause.
func New(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// KindOf returns the kind of the Error in err's chain, or Internal.
func KindOf(err error) Kind {
	if found, ok := errors.AsType[*Error](err); ok {
		return found.Kind
	}
	return Internal
}
