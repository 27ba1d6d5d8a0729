package process

import (
	"fmt"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/payouts"
	"tallyhook/internal/sources"
)

// announcements collects what the jobs' events say of their providers' balances. Test money has no place in one.
// A payout changes no payment, but its event is not ignored, so it is marked as applied.
func announcements(set *sources.Set, jobs []*job) (found []payouts.Announcement) {
	for _, j := range jobs {
		if len(j.event.Movements) == 0 && j.event.Payout == nil || j.event.Report.Test || set.Find(j.source).HasOnlyTests() {
			continue
		}
		found = append(found, payouts.Announcement{Source: j.source, Movements: j.event.Movements, Payout: j.event.Payout})
		if p := j.event.Payout; p != nil {
			j.decide(deliveries.Applied, fmt.Sprintf("Payout %s of %s was reported as %s.", p.ID, p.Money, p.Status))
		}
	}
	return found
}
