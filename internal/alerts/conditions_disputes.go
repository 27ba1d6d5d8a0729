package alerts

import (
	"context"
	"fmt"
	"time"

	"tallyhook/internal/ledger"
	"tallyhook/internal/payment"
)

// disputeReminder is how long before a deadline people are told once more.
const disputeReminder = 3 * 24 * time.Hour

// disputes tells of each source's open disputes of live payments.
func (v *survey) disputes(ctx context.Context) error {
	bySource, err := ledger.SumUpOpenDisputes(ctx, v.db, v.now, disputeReminder)
	for _, open := range bySource {
		if v.sources.Find(open.Source) == nil {
			continue // No news of a removed source's disputes can arrive, so its alert would never end.
		}
		found := finding{Subject: Subject{Kind: Disputes, Source: open.Source}, newest: open.NewsAt, Description: Description{
			Title:  "Source " + open.Source + " has open disputes",
			Detail: counted(open.Count, "dispute is", "disputes are") + " open.",
			Link:   link("/disputes", "source", open.Source, "status", string(payment.DisputeOpen), "mode", string(ledger.Live)),
		}}
		if open.PastDue < open.Count {
			found.Detail += " Respond in the provider's dashboard."
		}
		if open.PastDue > 0 {
			found.Detail += " The deadline has passed for " + counted(open.PastDue, "dispute", "disputes") + "."
		}
		if open.NextDue != nil {
			found.Detail += fmt.Sprintf(" The next deadline is %s.", v.clock(*open.NextDue))
		}
		v.report(found)
	}
	return err
}
