package alerts

import (
	"context"
	"fmt"
	"time"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/platform/listing"
)

const repairedWindow = time.Hour

// mismatches looks at all sources together, because one against an order may have no source.
func (v *survey) mismatches(ctx context.Context) error {
	count, newest, err := v.countMismatches(ctx, mismatches.Filter{State: rules.Open})
	if err != nil {
		return err
	}
	if count > 0 {
		v.report(finding{Subject: Subject{Kind: Mismatches}, newest: newest, Description: Description{
			Title:  "Mismatches need a decision",
			Detail: fmt.Sprintf("%s open; the newest was opened at %s.", counted(count, "mismatch is", "mismatches are"), v.clock(newest)),
			Link:   link("/mismatches", "state", string(rules.Open)),
		}})
	}
	count, newest, err = v.countMismatches(ctx, mismatches.Filter{State: rules.Repaired, Range: listing.Range{From: v.now.Add(-repairedWindow)}})
	if err == nil && count > 0 {
		v.report(finding{Subject: Subject{Kind: Repaired}, newest: newest, Description: Description{
			Title:  "Mismatches were repaired",
			Detail: counted(count, "mismatch was", "mismatches were") + " found and repaired in the last hour. Each one shows what happened to its webhook.",
			Link:   link("/mismatches", "state", string(rules.Repaired)),
		}})
	}
	return err
}

func (v *survey) countMismatches(ctx context.Context, filter mismatches.Filter) (count int64, newest time.Time, err error) {
	page, err := mismatches.List(ctx, v.db, filter, listing.Request{Limit: 1})
	if err != nil || len(page.Rows) == 0 {
		return 0, newest, err
	}
	count, err = mismatches.Count(ctx, v.db, filter, maxCounted)
	return count, page.Rows[0].OpenedAt, err
}
