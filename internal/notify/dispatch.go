package notify

import (
	"context"
	"sync"

	"tallyhook/internal/platform/panics"
)

// dispatch starts requests until ctx ends, and closes outcomes when the last has finished.
func (s *sender) dispatch(ctx, requestCtx context.Context) {
	var requests sync.WaitGroup
	defer close(s.outcomes)
	defer requests.Wait()
	slots := make(chan struct{}, maxInFlight)
	lines := requestLines{last: map[line]chan struct{}{}}
	for {
		var notification outgoing
		select {
		case notification = <-s.waiting:
		case <-ctx.Done():
			return
		}
		select {
		case slots <- struct{}{}:
		case <-ctx.Done():
			return
		}
		ahead, leave := lines.join(linesOf(notification))
		if len(ahead) == 0 && s.limiter.Wait(ctx) != nil {
			return
		}
		requests.Go(func() {
			defer func() { <-slots }()
			defer leave()
			for _, request := range ahead {
				<-request
			}
			if len(ahead) == 0 || s.limiter.Wait(ctx) == nil {
				s.attempt(requestCtx, notification)
			}
		})
	}
}

func (s *sender) attempt(ctx context.Context, notification outgoing) {
	if s.gone.Load() {
		return
	}
	var attempt Attempt
	target := s.endpoint.Load()
	err := panics.Catch(ctx, s.options.Logger, "sending a notification", func() error {
		attempt = s.post(ctx, target, notification)
		return nil
	})
	if err != nil {
		attempt = Attempt{At: s.options.Now(), URL: target.url, Error: describe(err, s.options.Timeout)}
	}
	if attempt.Code == 0 && ctx.Err() != nil {
		return // We broke it off, which is not the destination's failure.
	}
	if attempt.gone() {
		s.gone.Store(true)
	}
	if s.options.OnAttempt != nil {
		// A panic is logged, and must not cost the record of an attempt that was made.
		_ = panics.Catch(ctx, s.options.Logger, "counting an attempt", func() error {
			s.options.OnAttempt(s.name, attempt)
			return nil
		})
	}
	s.outcomes <- outcome{notification, attempt}
}

// line names requests that are sent one after another: those about one payment, so that an
// app does not race with itself over a credit and its refund, or those of a resend in order.
type line struct {
	source, paymentID string
	inOrder           bool
}

func linesOf(notification outgoing) (lines []line) {
	if notification.PaymentID != "" {
		lines = append(lines, line{source: notification.Source, paymentID: notification.PaymentID})
	}
	if notification.InOrder {
		lines = append(lines, line{inOrder: true})
	}
	return lines
}

// requestLines knows the last request in each line.
type requestLines struct {
	mu   sync.Mutex
	last map[line]chan struct{}
}

// join returns a channel for each request that is just ahead, which is closed when that request has ended.
func (l *requestLines) join(lines []line) (ahead []chan struct{}, leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	mine := make(chan struct{})
	for _, key := range lines {
		if last := l.last[key]; last != nil {
			ahead = append(ahead, last)
		}
		l.last[key] = mine
	}
	return ahead, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, key := range lines {
			if l.last[key] == mine {
				delete(l.last, key)
			}
		}
		close(mine)
	}
}
