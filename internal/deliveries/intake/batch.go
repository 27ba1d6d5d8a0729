package intake

import (
	"context"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/wait"
)

// timePerEvent extends storeTimeout for a batch, so that a large one is not refused at every attempt.
const timePerEvent = time.Millisecond

// storeBatch commits a verified batch beside the writers, so that single webhooks never wait behind a large one.
func (s *Service) storeBatch(ctx context.Context, a *arrival) (err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout+time.Duration(len(a.Batch.Events))*timePerEvent)
	defer cancel()
	if err := s.batching.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.batching.Release(1)
	a.latency = time.Since(a.started)
	a.id, err = a.Batch.Store(ctx, s.deps.IntakePool, deliveries.BatchRequest{
		Source: a.source, RemoteAddr: a.remoteAddr, ReceivedAt: a.receivedAt, Latency: a.latency,
		Code: a.Code, Secret: a.Secret, Headers: a.headers, Body: a.Body, SourcesVersion: a.sourcesVersion,
	})
	a.unconfirmed = mayHaveCommitted(err)
	s.finish(a)
	if err != nil {
		wait.LogError(ctx, s.options.Logger, "storing a batch", err)
		return err
	}
	if a.id == 0 {
		return errSourcesChanged
	}
	s.deps.Queued.Events.Send()
	s.deps.Queued.Lookups.Send()
	return nil
}
