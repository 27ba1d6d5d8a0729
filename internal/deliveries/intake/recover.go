package intake

import (
	"context"
	"time"

	"tallyhook/internal/provider"
)

// Recover stores an event that a run has read from the provider's API. It claims its key
// as a webhook would, so it is processed and forwarded once, even if the webhook comes after all.
func (s *Service) Recover(ctx context.Context, source string, runID int64, body []byte) error {
	_, err := s.receive(ctx, incoming{
		Request: provider.Request{Body: body}, source: source, remoteAddr: "the provider's API",
		receivedAt: s.options.Now(), started: time.Now(), recoveredBy: runID,
	})
	return err
}
