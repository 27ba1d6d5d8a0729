package alerts

import (
	"context"
	"fmt"
	"time"

	"tallyhook/internal/notify"
	"tallyhook/internal/platform/listing"
)

// undeliveredWindow lets the alert end even if nobody resends. It is longer than the default retries.
const undeliveredWindow = 7 * 24 * time.Hour

func (v *survey) destinations(ctx context.Context) error {
	destinations, err := notify.Destinations(ctx, v.db)
	if err != nil {
		return err
	}
	v.destinationsByName = map[string]notify.Destination{}
	for _, d := range destinations {
		v.destinationsByName[d.Name] = d
		if d.GoneAt != nil {
			v.report(finding{Subject: Subject{Kind: DestinationGone, Destination: d.Name}, Description: Description{
				Title: "Destination " + d.Name + " answered 410 Gone and is paused",
				Detail: "Nothing has been sent to it since " + v.clock(*d.GoneAt) +
					", and its notifications are waiting. Correct its URL or your app and resume it, or remove it.",
				Link: link("/notifications", "destination", d.Name, "status", string(notify.Pending)),
			}})
		}
		// One failure is no pattern, however long its retry takes to come.
		subject, failing := Subject{Kind: DestinationFailing, Destination: d.Name}, !d.Paused && d.FailingSince != nil
		if failing && d.Failures > 1 && v.now.Sub(*d.FailingSince) >= v.Patience {
			v.report(finding{Subject: subject, Description: Description{
				Title:  "Destination " + d.Name + " is failing",
				Detail: fmt.Sprintf("All %d attempts since %s have failed, so your app is not receiving notifications.", d.Failures, v.clock(*d.FailingSince)),
				Cause:  d.LastError,
				Link:   link("/notifications", "destination", d.Name),
			}})
		} else if failing {
			v.keepOpen(subject, "It answered once, and has been failing again since "+v.clock(*d.FailingSince)+".")
		}
		if err := v.undelivered(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

func (v *survey) undelivered(ctx context.Context, d notify.Destination) error {
	subject := Subject{Kind: Undelivered, Destination: d.Name}
	filter := notify.Filter{Destination: d.Name, Status: notify.Failed, Range: listing.Range{From: v.now.Add(-undeliveredWindow)}}
	page, err := notify.List(ctx, v.db, filter, listing.Request{Limit: 1})
	if err != nil {
		return err
	}
	// A probe makes a failed notification pending for a moment and then fails it again. Neither is news.
	probed := d.AutoResend && d.FailingSince != nil && !d.Paused
	if len(page.Rows) == 0 {
		if !probed {
			return v.awaitResent(ctx, subject)
		}
		v.keepOpen(subject, v.open[subject].Detail)
		return nil
	}
	failed, err := notify.Count(ctx, v.db, filter, maxCounted)
	if err != nil {
		return err
	}
	advice := "Resend once your app is ready."
	if d.FailingSince == nil && !d.Paused {
		advice = "The destination is no longer failing, so you can resend in order."
	}
	found := finding{Subject: subject, Description: Description{
		Title:  "Notifications never reached " + d.Name,
		Detail: counted(failed, "notification", "notifications") + " from the last 7 days failed every attempt. " + advice,
		Link:   link("/notifications", "destination", d.Name, "status", string(notify.Failed)),
	}}
	if at := page.Rows[0].AttemptedAt; at != nil && !probed {
		found.newest = *at
	}
	v.report(found)
	return nil
}

// awaitResent keeps an Undelivered alert open while notifications that it told of are pending again: a resend is not yet a delivery.
func (v *survey) awaitResent(ctx context.Context, subject Subject) error {
	alert, open := v.open[subject]
	if !open {
		return nil
	}
	filter := notify.Filter{Destination: subject.Destination, Status: notify.Pending, Range: listing.Range{To: alert.ToldAt}}
	waiting, err := notify.Count(ctx, v.db, filter, 1)
	if waiting > 0 {
		v.keepOpen(subject, "They are being resent, and have not all been delivered yet.")
	}
	return err
}
