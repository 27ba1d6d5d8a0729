package alerts

import (
	"context"
	"fmt"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

const (
	// startGrace is how late a scheduled run may start, and runGrace how long it may then take.
	startGrace = 10 * time.Minute
	runGrace   = 2 * time.Hour
)

const runLink = "/reconciliations/%d"

func (v *survey) runs(ctx context.Context) (err error) {
	if v.finishedRuns, err = reconcile.Latest(ctx, v.db); err != nil {
		return err
	}
	for _, source := range v.sources.All() {
		run := v.finishedRuns[source.Name]
		if run.Status == reconcile.Incomplete {
			v.report(finding{Subject: Subject{Kind: RunIncomplete, Source: source.Name}, Description: Description{
				Title:  "Reconciliation of " + source.Name + " is incomplete",
				Detail: fmt.Sprintf("Run %d could not read all of the provider's records, so missed payments may not have been found. Run it again.", run.ID),
				Cause:  run.Cause,
				Link:   fmt.Sprintf(runLink, run.ID),
			}})
		}
		if err := v.overdue(ctx, source, reconcile.NextDue(source, payment.Latest(run.CreatedAt, source.CreatedAt))); err != nil {
			return err
		}
	}
	return nil
}

func (v *survey) overdue(ctx context.Context, source *sources.Source, due time.Time) error {
	if due.IsZero() || v.now.Sub(due) < startGrace {
		return nil
	}
	subject := Subject{Kind: RunOverdue, Source: source.Name}
	newest, err := reconcile.List(ctx, v.db, reconcile.Filter{Source: source.Name}, listing.Request{Limit: 1})
	if err != nil {
		return err
	}
	underWay := len(newest.Rows) > 0 && !newest.Rows[0].Finished() && v.now.Sub(newest.Rows[0].CreatedAt) < runGrace
	if !underWay || v.isOpen(subject) {
		v.report(finding{Subject: subject, Description: Description{
			Title:  "Reconciliation of " + source.Name + " is overdue",
			Detail: "A run was due at " + v.clock(due) + ", and none has finished since. Start one.",
			Link:   link("/reconciliations", "source", source.Name),
		}})
	}
	return nil
}
