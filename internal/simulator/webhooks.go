package simulator

import (
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
)

// Webhook is one event that the provider wants to deliver.
type Webhook struct {
	provider.Sample
	simulator *Simulator
}

// Request signs the webhook afresh, as each attempt is. For a later attempt, raise Retry first.
func (w Webhook) Request(now time.Time) (provider.Request, error) {
	return w.simulator.adapter.Sample(w.Sample, w.simulator.Secret, now)
}

// Ping is an event that changes no payment.
func (s *Simulator) Ping() Webhook {
	return Webhook{provider.Sample{EventID: "evt_" + rand.Text(), Ping: true}.Filled(time.Now()), s}
}

// Change is Put for one payment, and returns the webhooks that the provider
// would send for what changed, in order. There may be none, or several.
func (s *Simulator) Change(report payment.Report) []Webhook {
	var webhooks []Webhook
	for _, step := range steps(s.store(report)) {
		for _, eventType := range s.simulation.EventTypes(step) {
			webhooks = append(webhooks, Webhook{provider.Sample{EventID: "evt_" + rand.Text(), Type: eventType, Report: step}, s})
		}
	}
	return webhooks
}

// steps splits a change into reports that each tell of one thing: the state,
// each new refund, the dispute.
func steps(before, after payment.Report) []payment.Report {
	var reports []payment.Report
	plain := after
	plain.Refunds, plain.RefundedTotal, plain.FullyRefunded, plain.Dispute = nil, payment.Amount{}, false, ""
	if after.State != before.State || !after.Received.Equal(before.Received) {
		reports = append(reports, plain)
	}
	total := before.RefundedTotal
	for _, id := range slices.Sorted(maps.Keys(after.Refunds)) {
		if _, old := before.Refunds[id]; old {
			continue
		}
		total = total.Add(after.Refunds[id])
		refund := plain
		refund.Refunds, refund.RefundedTotal = map[string]payment.Amount{id: after.Refunds[id]}, total
		refund.FullyRefunded = after.FullyRefunded && total.Cmp(after.RefundedTotal) >= 0
		reports = append(reports, refund)
	}
	if after.Dispute != before.Dispute && after.Dispute != "" {
		plain.Dispute = after.Dispute
		reports = append(reports, plain)
	}
	return reports
}
