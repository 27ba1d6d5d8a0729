package simulator

import (
	"cmp"
	"time"

	"tallyhook/internal/provider/standin"
)

// Keep adds webhooks to the provider's list of events, if it has one, whether or not they are delivered.
func (s *Simulator) Keep(webhooks ...Webhook) error {
	for _, webhook := range webhooks {
		at := cmp.Or(webhook.Report.At, time.Now())
		request, err := webhook.Request(at)
		if err != nil {
			return err
		}
		s.account.KeepEvent(standin.Event{ID: webhook.EventID, At: at, Body: request.Body})
	}
	return nil
}
