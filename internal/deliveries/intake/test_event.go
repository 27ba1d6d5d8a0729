package intake

import (
	"context"
	"crypto/rand"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
)

// SendTest signs an event that changes no payment, passes it through intake, and returns its delivery's id.
func (s *Service) SendTest(ctx context.Context, actor audit.Actor, name string) (int64, error) {
	source, err := s.deps.Sources.Get(ctx, name)
	if err != nil {
		return 0, err
	}
	now := s.options.Now()
	request, err := source.Sample(provider.Sample{EventID: "test_" + rand.Text(), Ping: true}, now)
	if err != nil {
		return 0, fault.New(fault.Invalid, "No test event can be made for this source. %s", deliveries.Sentence(err))
	}
	if err := audit.Record(ctx, s.deps.Pool, audit.Action{Actor: actor, Name: "source.test", Subject: "source " + name}); err != nil {
		return 0, err
	}
	stored, err := s.receive(ctx, incoming{Request: request, source: name, remoteAddr: deliveries.TestSender, receivedAt: now, started: time.Now()})
	if err != nil {
		return 0, err
	}
	return stored.id, nil
}
