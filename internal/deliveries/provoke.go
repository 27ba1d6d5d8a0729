package deliveries

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/ledger"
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
		return 0, fault.New(fault.Invalid, "No test event can be made for this source. %s", sentence(err))
	}
	if err := audit.Record(ctx, s.deps.Pool, audit.Action{Actor: actor, Name: "source.test", Subject: "source " + name}); err != nil {
		return 0, err
	}
	stored, err := s.receive(ctx, incoming{Request: request, source: name, remoteAddr: "the dashboard", receivedAt: now, started: time.Now()})
	if err != nil {
		return 0, err
	}
	return stored.id, nil
}

// Redeliver asks the provider to send a verified delivery's webhook again.
func (s *Service) Redeliver(ctx context.Context, actor audit.Actor, id int64) error {
	d, err := Get(ctx, s.deps.Pool, id)
	if err != nil {
		return err
	}
	source, err := s.deps.Sources.Get(ctx, d.Source)
	if err != nil {
		return err
	}
	if source.Redeliverer() == nil || !d.CanReplay() {
		return fault.New(fault.Conflict, "Only a verified delivery can be asked for again, from a provider that offers it, with an API key.")
	}
	request, err := GetRequest(ctx, s.deps.Pool, id)
	if err != nil {
		return err
	}
	// Audited first: the request cannot be taken back if the entry then fails.
	if err := audit.Record(ctx, s.deps.Pool, audit.Action{Actor: actor, Name: "delivery.redeliver", Subject: fmt.Sprint("delivery ", id)}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, ledger.FetchTimeout)
	defer cancel()
	if err := source.Redeliverer().Redeliver(ctx, request.original); err != nil {
		return fault.New(fault.Unavailable, "%s did not send it again. %s", source.Definition.Title, sentence(err))
	}
	return nil
}
