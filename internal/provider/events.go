package provider

import (
	"context"
	"iter"
	"time"
)

// EventLister is an Adapter whose provider keeps the events that it has sent, or has tried to.
type EventLister interface {
	// ListEvents yields pages of the events made from since up to until, newest first, for the webhook
	// endpoint whose URL ends in path. It fails with ErrCannotList if the API key is not allowed to read them.
	ListEvents(ctx context.Context, path string, since, until time.Time) iter.Seq2[[]ListedEvent, error]
}

// ListedEvent is an event in a provider's list.
type ListedEvent struct {
	// ID is the event's key, or the id of a later attempt to deliver it.
	ID string
	// Body returns what a webhook would have carried, and may ask the API for it. It fails with ErrNotFound if the provider no longer has it.
	Body func(context.Context) ([]byte, error)
}
