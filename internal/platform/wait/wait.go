// Package wait lets a background loop rest until it has work, or its context ends.
package wait

import (
	"context"
	"log/slog"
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

// Batch waits for one item, and adds those that are ready behind it while the batch has fewer
// than maxItems and their sizes add up to less than maxSize. It returns nil when ctx ends.
func Batch[T any](ctx context.Context, queue <-chan T, maxItems, maxSize int, size func(T) int) []T {
	var items []T
	select {
	case first := <-queue:
		items = append(items, first)
	case <-ctx.Done():
		return nil
	}
	for total := size(items[0]); len(items) < maxItems && total < maxSize; {
		select {
		case next := <-queue:
			items, total = append(items, next), total+size(next)
		default:
			return items
		}
	}
	return items
}

// LogError logs a loop's failure, if there is one. It stays quiet about the errors of a shutdown.
func LogError(ctx context.Context, logger *slog.Logger, doing string, err error) {
	if err != nil && ctx.Err() == nil {
		logger.ErrorContext(ctx, doing, "error", err)
	}
}
