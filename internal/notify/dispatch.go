package notify

import (
	"context"
	"sync"
)

// dispatch starts requests until ctx ends, and closes outcomes when the last has finished.
func (s *sender) dispatch(ctx, requestCtx context.Context) {
	var requests sync.WaitGroup
	defer close(s.outcomes)
	defer requests.Wait()
	slots := make(chan struct{}, maxInFlight)
	lines := paymentLines{last: map[paymentKey]chan struct{}{}}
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
		ahead, leave := lines.join(paymentKey{notification.Source, notification.PaymentID})
		if ahead == nil && s.limiter.Wait(ctx) != nil {
			return
		}
		requests.Go(func() {
			defer func() { <-slots }()
			defer leave()
			if ahead != nil {
				<-ahead
				if s.limiter.Wait(ctx) != nil {
					return
				}
			}
			s.attempt(requestCtx, notification)
		})
	}
}

func (s *sender) attempt(ctx context.Context, notification outgoing) {
	attempt := s.post(ctx, s.endpoint.Load(), notification)
	if attempt.Code == 0 && ctx.Err() != nil {
		return // We broke it off, which is not the destination's failure.
	}
	if s.options.OnAttempt != nil {
		s.options.OnAttempt(s.name, attempt)
	}
	s.outcomes <- outcome{notification, attempt}
}

type paymentKey struct{ source, id string }

// paymentLines sends the requests about one payment one after another, so that
// an app does not race with itself over a credit and its refund.
type paymentLines struct {
	mu   sync.Mutex
	last map[paymentKey]chan struct{}
}

// join returns a channel that is closed when the request ahead has ended, or nil if there is none.
func (l *paymentLines) join(key paymentKey) (ahead <-chan struct{}, leave func()) {
	if key.id == "" {
		return nil, func() {}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	mine := make(chan struct{})
	ahead, l.last[key] = l.last[key], mine
	return ahead, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.last[key] == mine {
			delete(l.last, key)
		}
		close(mine)
	}
}
