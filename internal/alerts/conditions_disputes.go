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
		found := finding{Subject: Subject{Kind: Disputes, Source: open.Source}, newest: open.NewsAt, Description: Description{
			Title:  "Payments of " + open.Source + " are disputed",
			Detail: counted(open.Count, "dispute is", "disputes are") + " open. Answer at the provider.",
			Link:   link("/disputes", "source", open.Source, "status", string(payment.DisputeOpen), "mode", string(ledger.Live)),
		}}
		if open.NextDue != nil {
			found.Detail += fmt.Sprintf(" The next deadline is %s.", v.clock(*open.NextDue))
		}
		v.report(found)
	}
	return err
}
