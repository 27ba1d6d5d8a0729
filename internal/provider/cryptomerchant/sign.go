package cryptomerchant

import (
	"net/http"
	"time"

	"tallyhook/internal/provider"
)

// SignAgain repeats the event's id in a header, as the provider does.
func (a *adapter) SignAgain(event provider.Original, secret string, now time.Time) (http.Header, error) {
	header, err := a.Scheme.SignAgain(event, secret, now)
	if err == nil && header.Get("CM-Event-Id") == "" {
		header.Set("CM-Event-Id", event.Key)
	}
	return header, err
}
