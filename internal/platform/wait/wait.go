// Package wait lets a background loop rest until it has work, or its context ends.
package wait

import (
	"context"
	"time"
)

// For sleeps. It returns ctx's error if that ends first.
func For(ctx context.Context, length time.Duration) error {
	Signal(nil).Sleep(ctx, length)
	return ctx.Err()
}

// Signal wakes one sleeper, now or when it next sleeps.
type Signal chan struct{}

// NewSignal returns a Signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Sleep waits for the signal, but no longer than most.
func (s Signal) Sleep(ctx context.Context, most time.Duration) {
	select {
	case <-s:
	case <-ctx.Done():
	case <-time.After(most):
	}
}
