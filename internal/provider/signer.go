package provider

import (
	"net/http"
	"time"
)

// Original is a verified event on its way to a handler that was written for the provider.
type Original struct {
	// Request has no headers if the event was read from the provider's API.
	Request
	// Key and Type are those of its Event.
	Key, Type string
	// Model, for a made-up event, holds the headers of a real one, whose signature shows how to write this one's.
	Model http.Header
}

// Signer is an Adapter whose provider signs with a shared secret, so that whoever
// has a handler's secret can sign as the provider does. One that signs with a private key is not.
type Signer interface {
	// EventHeaders picks from a webhook's headers those that are the provider's own, and not the way's.
	EventHeaders(header http.Header) http.Header
	// SignAgain returns the headers with which the provider would send the event now.
	SignAgain(event Original, secret string, now time.Time) (http.Header, error)
}

// Versioned is an Adapter whose provider's libraries refuse an event of another API version than theirs.
type Versioned interface {
	// InVersionOf returns a sample's body, marked with the version of a real event.
	InVersionOf(sample, event []byte) []byte
}
