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
		s.KeepEvent(webhook.EventID, at, request.Body)
	}
	return nil
}

// KeepEvent adds an event with any body to the provider's list. It must be no older than those before it.
func (s *Simulator) KeepEvent(id string, at time.Time, body []byte) {
	s.account.KeepEvent(standin.Event{ID: id, At: at, Body: body})
}
