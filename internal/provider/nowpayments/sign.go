package nowpayments

import (
	"net/http"
	"time"

	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
)

// SignAgain signs the canonical form, which is what a handler rebuilds from the body and checks.
func (a *adapter) SignAgain(event provider.Original, secret string, now time.Time) (http.Header, error) {
	if body := payload.Read(event.Body); body.Err() == nil {
		event.Body = canonical(body.JSON(), false)
	}
	return a.Scheme.SignAgain(event, secret, now)
}
