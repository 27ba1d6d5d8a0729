// Package panics keeps a bug in one piece of background work from ending the process. net/http
// does that for requests and River for jobs, but neither for the goroutines that those start.
package panics

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// restartEvery keeps a loop that panics at every start from filling the log.
const restartEvery = time.Second

// ErrPanicked is what Catch returns after a panic. The panic's value may hold
// anything, and the error may be shown to people, so only the log has the value.
var ErrPanicked = errors.New("the server hit a bug, which is described in its log")

// Catch calls work and returns its error. If work panics, Catch logs the
// panic with its stack, as the failure of what it was doing, and returns ErrPanicked.
func Catch(ctx context.Context, logger *slog.Logger, doing string, work func() error) (err error) {
	defer Recover(ctx, logger, doing, &err)
	return work()
}

// Recover is Catch for a whole function, which defers it with the address of its error result.
func Recover(ctx context.Context, logger *slog.Logger, doing string, err *error) {
	if cause := recover(); cause != nil {
		logger.ErrorContext(ctx, "panic while "+doing, "panic", fmt.Sprint(cause), "stack", string(debug.Stack()))
		*err = ErrPanicked
	}
}

// Supervise runs the loops side by side until all have returned, and starts again any that panics.
// That loses nothing, because a loop's queue is in the database and a panic rolls its transaction back.
func Supervise(ctx context.Context, logger *slog.Logger, loops ...func(context.Context)) {
	var running sync.WaitGroup
	for _, loop := range loops {
		running.Go(func() {
			starts := rate.NewLimiter(rate.Every(restartEvery), 1)
			for starts.Allow(); ; {
				err := Catch(ctx, logger, "running a background loop", func() error {
					loop(ctx)
					return nil
				})
				if err == nil || starts.Wait(ctx) != nil {
					return
				}
			}
		})
	}
	running.Wait()
}
