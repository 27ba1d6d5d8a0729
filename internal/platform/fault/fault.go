// Package fault marks the errors that are the caller's to fix. Their text is
// shown to people; the text of any other error goes only to the log.
package fault

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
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
	// Stale is a change to something that is no longer as its author saw it.
	Stale
)

// Error is a message fit to show to the person who made the request.
type Error struct {
	Kind    Kind
	Message string
	// Field names the form field or parameter that holds the mistake, if one does.
	Field string
}

func (e *Error) Error() string { return e.Message }

// New returns an Error whose message names the cause.
func New(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// At marks a fault as a mistake in one form field or parameter, so that a page can show it beside
// that field. Any other error, and a fault that already has its field, is returned as it is.
func At(field string, err error) error {
	found, ok := errors.AsType[*Error](err)
	if !ok || found.Field != "" {
		return err
	}
	return &Error{Kind: found.Kind, Message: found.Message, Field: field}
}

// FieldOf returns the field that At gave to the Error in err's chain, or nothing.
func FieldOf(err error) string {
	if found, ok := errors.AsType[*Error](err); ok {
		return found.Field
	}
	return ""
}

// KindOf returns the kind of the Error in err's chain, or Internal.
func KindOf(err error) Kind {
	if found, ok := errors.AsType[*Error](err); ok {
		return found.Kind
	}
	return Internal
}

// Message is what people may be told of an error. It hides the text of an internal one.
func Message(err error) string {
	if found, ok := errors.AsType[*Error](err); ok {
		return found.Message
	}
	return "Something went wrong on the server. The server's log has the cause."
}

// CheckText refuses input that is too long or that PostgreSQL cannot store. what names it, such as "The order id".
func CheckText(what, text string, maxBytes int) error {
	if len(text) > maxBytes {
		return New(Invalid, "%s is %d bytes long; the limit is %d.", what, len(text), maxBytes)
	}
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return New(Invalid, "%s holds bytes that are not text.", what)
	}
	return nil
}
