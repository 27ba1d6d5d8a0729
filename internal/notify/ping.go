package notify

import (
	"context"
	"crypto/rand"
	"slices"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

// PingType is the type of a test ping.
const PingType = "test.ping"

// Ping sends a signed test message at once, even to a paused destination, and
// returns the reply. It is not stored as a notification and not retried.
func (s *Service) Ping(ctx context.Context, actor audit.Actor, name string) (Attempt, error) {
	destination, err := GetDestination(ctx, s.pool, name)
	if err != nil {
		return Attempt{}, err
	}
	endpoint, err := s.endpointOf(ctx, destination)
	if err != nil {
		return Attempt{}, err
	}
	var ping outgoing
	if destination.Signature == ProviderSignature {
		ping, err = s.providerPing(ctx, destination, endpoint)
	} else {
		ping, err = standardPing(name)
	}
	if err != nil {
		return Attempt{}, err
	}
	if err := audit.Record(ctx, s.pool, audit.Action{Actor: actor, Name: "destination.ping", Subject: destinationSubject(name)}); err != nil {
		return Attempt{}, err
	}
	attempt := s.post(ctx, endpoint, ping)
	if attempt.Succeeded() && (destination.FailingSince != nil || destination.URLUntried) {
		err = s.recordPing(ctx, destination)
	}
	return attempt, err
}

func standardPing(name string) (ping outgoing, err error) {
	now := time.Now()
	ping = outgoing{ID: newID(now), Type: PingType}
	ping.Body, err = Message{Type: PingType, Data: map[string]string{"destination": name}}.body(ping.ID, now)
	return ping, err
}

// providerPing makes an event that changes no payment, in the form of the destination's first source that can be signed for.
// It takes after that source's latest webhook, since that shows what the handler is used to.
func (s *Service) providerPing(ctx context.Context, destination Destination, target *endpoint) (outgoing, error) {
	covered := destination.Covered(target.sources)
	if len(covered) == 0 {
		return outgoing{}, fault.New(fault.Conflict, "A ping to %s is signed as its source's provider would, and it has no source. Add one first.", destination.Name)
	}
	source := covered[max(0, slices.IndexFunc(covered, func(source *sources.Source) bool {
		_, signs := source.Adapter.(provider.Signer)
		return signs
	}))]
	latest, err := s.options.LatestEvent(ctx, source.Name)
	if err != nil {
		return outgoing{}, err
	}
	sample := provider.Sample{EventID: "evt_ping_" + rand.Text(), Ping: true}
	request, err := source.Sample(sample, time.Now())
	if err != nil {
		return outgoing{}, err
	}
	if versioned, is := source.Adapter.(provider.Versioned); is {
		request.Body = versioned.InVersionOf(request.Body, latest.Body)
	}
	return outgoing{
		Source: source.Name, Type: PingType, EventID: sample.EventID, Forwarded: true,
		Body: request.Body, Headers: eventHeaders(source, request.Header), model: latest.Header,
	}, nil
}
