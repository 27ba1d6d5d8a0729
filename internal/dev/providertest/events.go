package providertest

import (
	"testing"
	"time"

	"tallyhook/internal/provider"
)

// ListedBodies returns the bodies of the events that an adapter lists for /webhooks/shop in the hour before Now.
// An error stands in the place of what it kept from being read.
func ListedBodies(t testing.TB, adapter provider.Adapter) (bodies []string) {
	t.Helper()
	for events, err := range adapter.(provider.EventLister).ListEvents(t.Context(), "/webhooks/shop", Now().Add(-time.Hour), Now()) {
		if err != nil {
			return append(bodies, err.Error())
		}
		for _, event := range events {
			body, err := event.Body(t.Context())
			if err != nil {
				body = []byte(err.Error())
			}
			bodies = append(bodies, string(body))
		}
	}
	return bodies
}
