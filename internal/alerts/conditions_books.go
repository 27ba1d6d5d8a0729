package alerts

import (
	"context"
	"fmt"
	"time"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/listing"
)

const (
	// undeliveredWindow lets the alert end even if nobody resends. It is longer than the default retries.
	undeliveredWindow = 7 * 24 * time.Hour
	repairedWindow    = time.Hour
)

func (v *survey) destinations(ctx context.Context) error {
	destinations, err := notify.Destinations(ctx, v.db)
	if err != nil {
		return err
	}
	for _, d := range destinations {
		// One failure is no pattern, however long its retry takes to come.
		if !d.Paused && d.Failures > 1 && d.FailingSince != nil && v.now.Sub(*d.FailingSince) >= v.Patience {
			v.report(finding{Subject: Subject{Kind: DestinationFailing, Destination: d.Name}, Description: Description{
				Title:  "Destination " + d.Name + " is failing",
				Detail: fmt.Sprintf("All %d attempts since %s have failed, so your app is not hearing of payments.", d.Failures, v.clock(*d.FailingSince)),
				Cause:  d.LastError,
				Link:   link("/notifications", "destination", d.Name),
			}})
		}
		if err := v.undelivered(ctx, d.Name); err != nil {
			return err
		}
	}
	return nil
}

func (v *survey) undelivered(ctx context.Context, destination string) error {
	filter := notify.Filter{Destination: destination, Status: notify.Failed, Range: listing.Range{From: v.now.Add(-undeliveredWindow)}}
	page, err := notify.List(ctx, v.db, filter, listing.Request{Limit: 1})
	if err != nil || len(page.Rows) == 0 {
		return err
	}
	failed, err := notify.Count(ctx, v.db, filter, maxCounted)
	if err != nil {
		return err
	}
	found := finding{Subject: Subject{Kind: Undelivered, Destination: destination}, Description: Description{
		Title:  "Notifications never reached " + destination,
		Detail: counted(failed, "notification", "notifications") + " of the last 7 days ran out of attempts. Resend once your app is ready.",
		Link:   link("/notifications", "destination", destination, "status", string(notify.Failed)),
	}}
	if at := page.Rows[0].AttemptedAt; at != nil {
		found.newest = *at
	}
	v.report(found)
	return nil
}

// mismatches looks at all sources together, because one against an order may have no source.
func (v *survey) mismatches(ctx context.Context) error {
	count, newest, err := v.countMismatches(ctx, mismatches.Filter{State: rules.Open})
	if err != nil {
		return err
	}
	if count > 0 {
		v.report(finding{Subject: Subject{Kind: Mismatches}, newest: newest, Description: Description{
			Title:  "Mismatches need a decision",
			Detail: fmt.Sprintf("%s open; the newest was found at %s.", counted(count, "mismatch is", "mismatches are"), v.clock(newest)),
			Link:   link("/mismatches", "state", string(rules.Open)),
		}})
	}
	count, newest, err = v.countMismatches(ctx, mismatches.Filter{State: rules.Repaired, Range: listing.Range{From: v.now.Add(-repairedWindow)}})
	if err == nil && count > 0 {
		v.report(finding{Subject: Subject{Kind: Repaired}, newest: newest, Description: Description{
			Title:  "Mismatches were repaired",
			Detail: counted(count, "mismatch was", "mismatches were") + " found and repaired in the last hour. Each says why no webhook did it.",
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
