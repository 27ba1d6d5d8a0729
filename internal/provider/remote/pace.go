package remote

import (
	"context"
	"errors"
	"net/http"

	"golang.org/x/time/rate"
)

type paceKey struct{}

// Paced returns a context whose requests, retries included, wait for the limiter.
// It goes with the context because a source's client also serves live webhooks, which must not wait.
func Paced(ctx context.Context, limiter *rate.Limiter) context.Context {
	return context.WithValue(ctx, paceKey{}, limiter)
}

type pacedTransport struct{ http.RoundTripper }

func (t pacedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if limiter, paced := request.Context().Value(paceKey{}).(*rate.Limiter); paced {
		if err := limiter.Wait(request.Context()); err != nil {
			return nil, err
		}
	}
	return t.RoundTripper.RoundTrip(request)
}

// MayPass reports whether asking again later may succeed. A refusal of the key or of the request itself does not pass.
func MayPass(err error) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return !refused || refusal.Status == http.StatusTooManyRequests || refusal.Status >= http.StatusInternalServerError
}
