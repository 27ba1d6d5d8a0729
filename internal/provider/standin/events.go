package standin

import (
	"encoding/json"
	"slices"
	"time"
)

// Event is one that the provider keeps after sending it.
type Event struct {
	ID   string
	At   time.Time
	Body json.RawMessage
}

// KeepEvent adds an event, which must be no older than those before it.
func (a *Account) KeepEvent(event Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.events = append(a.events, event)
}

// Events returns the kept events, newest first.
func (a *Account) Events() []Event {
	a.mu.Lock()
	defer a.mu.Unlock()
	events := slices.Clone(a.events)
	slices.Reverse(events)
	return events
}
