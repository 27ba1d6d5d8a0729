package support

import (
	"context"
	"slices"

	"tallyhook/internal/deliveries"
)

// Unsearched is why a webhook may have named something although no payment was found for it.
type Unsearched struct {
	// Mentions were rejected or could not be parsed, and have the text in their bodies. They prove nothing.
	Mentions []deliveries.Delivery
	// Statuses are those, other than processed, that some delivery has. What such a delivery is about may not be known.
	Statuses []deliveries.Status
}

// unsearched leaves the deliveries that are shown already out of Mentions.
func (s *Service) unsearched(ctx context.Context, text string, shown []deliveries.Delivery) (u Unsearched, err error) {
	for _, status := range []deliveries.Status{deliveries.Rejected, deliveries.Failed, deliveries.Pending} {
		count, err := deliveries.Count(ctx, s.pool, deliveries.Filter{Status: status}, 1)
		if err != nil {
			return u, err
		}
		if count > 0 {
			u.Statuses = append(u.Statuses, status)
		}
	}
	if len(u.Statuses) == 0 {
		return u, nil
	}
	mentions, err := deliveries.FindUnread(ctx, s.pool, text)
	u.Mentions = firstHits(slices.DeleteFunc(mentions, func(d deliveries.Delivery) bool {
		return slices.ContainsFunc(shown, func(other deliveries.Delivery) bool { return other.ID == d.ID })
	}))
	return u, err
}
