package intake

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/admission"
)

// PathPrefix is how the path of every webhook URL starts.
const PathPrefix = "/webhooks/"

type refusalKey struct {
	source string
	reason admission.Reason
}

// refusalCounts are the refusals that have yet to be stored.
type refusalCounts struct {
	mu     sync.Mutex
	counts map[refusalKey]deliveries.Refused
}

func (c *refusalCounts) add(more deliveries.Refused) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := refusalKey{more.Source, more.Reason}
	known := c.counts[key]
	if more.Requests += known.Requests; known.LastAt.After(more.LastAt) {
		more.LastAt = known.LastAt
	}
	c.counts[key] = more
}

func (c *refusalCounts) take() []deliveries.Refused {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer clear(c.counts)
	return slices.Collect(maps.Values(c.counts))
}

// CountRefusal counts a request that will not become a delivery, if its path is that of a webhook URL. It never waits for the database.
func (s *Service) CountRefusal(path string, reason admission.Reason) {
	name, isWebhook := strings.CutPrefix(path, PathPrefix)
	if !isWebhook {
		return
	}
	counted, known := OtherSource, ""
	if source := s.deps.Sources.Cached().Find(strings.TrimSuffix(name, "/")); source != nil {
		counted, known = source.Name, source.Name
	}
	s.refusals.add(deliveries.Refused{Source: counted, Reason: reason, Requests: 1, LastAt: s.options.Now()})
	if s.options.OnRefusal != nil {
		s.options.OnRefusal(known, reason)
	}
}

// storeRefusals keeps the counts for the next try if it fails, since an overload is when they matter most.
func (s *Service) storeRefusals(ctx context.Context) error {
	counts := s.refusals.take()
	if len(counts) == 0 {
		return nil
	}
	err := deliveries.CountRefused(ctx, s.deps.Pool, counts)
	if err != nil {
		for _, count := range counts {
			s.refusals.add(count)
		}
	}
	return err
}
