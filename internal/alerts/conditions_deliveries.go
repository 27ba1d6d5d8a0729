package alerts

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/sources"
)

const (
	// runWindow is the span in which a run of bad deliveries is counted, and must cease for its alert to end.
	runWindow = 15 * time.Minute
	// slowRunWindow catches a quiet source whose every delivery is rejected.
	slowRunWindow = 24 * time.Hour
)

func (v *survey) intake(ctx context.Context) (err error) {
	if v.latest, err = deliveries.LastArrivals(ctx, v.db); err != nil {
		return err
	}
	for _, source := range v.sources.All() {
		last := v.latest[source.Name].Verified
		if err := errors.Join(v.rejected(ctx, source.Name, last), v.malformed(ctx, source.Name), v.silent(ctx, source, last)); err != nil {
			return err
		}
	}
	return v.unknownSources(ctx)
}

// countSince includes the rejections that were counted and not stored.
func (v *survey) countSince(ctx context.Context, filter deliveries.Filter, since time.Time) (int64, error) {
	filter.From = since
	count, err := deliveries.Count(ctx, v.db, filter, maxCounted)
	if err != nil {
		return 0, err
	}
	tallies, err := deliveries.Tallies(ctx, v.db, filter.Source, listing.Range{From: since.Truncate(deliveries.CountBucket)})
	for _, tally := range tallies {
		if tally.Decision == filter.Decision || tally.Decision.Status() == filter.Status {
			count += tally.Unstored
		}
	}
	return count, err
}

// recentRun counts the window's deliveries. Once its alert is open one is enough, so that the alert does not flap.
func (v *survey) recentRun(ctx context.Context, subject Subject, filter deliveries.Filter) (count int64, holds bool, err error) {
	count, err = v.countSince(ctx, filter, v.now.Add(-runWindow))
	return count, count >= v.RunLength || count > 0 && v.isOpen(subject), err
}

func (v *survey) rejected(ctx context.Context, source string, lastVerified time.Time) error {
	const advice = "If the provider's secret has changed, add the new one to the source and re-check them."
	subject, filter := Subject{Kind: Rejected, Source: source}, deliveries.Filter{Source: source, Status: deliveries.Rejected}
	count, holds, err := v.recentRun(ctx, subject, filter)
	span := "in the last 15 minutes"
	if err == nil && !holds && v.now.Sub(lastVerified) > runWindow {
		count, err = v.countSince(ctx, filter, payment.Latest(lastVerified, v.now.Add(-slowRunWindow)))
		holds, span = count >= v.RunLength, "in the last day, with none verified since"
	}
	if err == nil && holds {
		v.report(finding{Subject: subject, Description: Description{
			Title:  "Deliveries to " + source + " are being rejected",
			Detail: fmt.Sprintf("%s rejected %s. %s", counted(count, "delivery was", "deliveries were"), span, advice),
			Link:   link("/deliveries", "source", source, "status", string(deliveries.Rejected)),
		}})
	} else if err == nil && v.isOpen(subject) {
		if holds, err = v.endsInRejection(ctx, source); holds {
			v.keepOpen(subject, "The latest deliveries were rejected, and none has been verified since. "+advice)
		}
	}
	return err
}

// endsInRejection also asks the counts, because a rejection may have been evicted or never stored.
func (v *survey) endsInRejection(ctx context.Context, source string) (bool, error) {
	latest := v.latest[source]
	if !latest.Verified.After(latest.Rejected) {
		return true, nil
	}
	tallies, err := deliveries.Tallies(ctx, v.db, source, listing.Range{From: latest.Verified.Truncate(deliveries.CountBucket)})
	return slices.ContainsFunc(tallies, func(t deliveries.Tally) bool {
		return t.Decision.Status() == deliveries.Rejected && (t.Unstored > 0 || t.Start.After(latest.Verified))
	}), err
}

func (v *survey) malformed(ctx context.Context, source string) error {
	const advice = "Check the source's settings, then replay them."
	subject, latest := Subject{Kind: Malformed, Source: source}, v.latest[source]
	count, holds, err := v.recentRun(ctx, subject, deliveries.Filter{Source: source, Decision: deliveries.Malformed})
	if err == nil && holds {
		v.report(finding{Subject: subject, Description: Description{
			Title:  "Deliveries to " + source + " cannot be read",
			Detail: counted(count, "correctly signed delivery was", "correctly signed deliveries were") + " malformed in the last 15 minutes. " + advice,
			Link:   link("/deliveries", "source", source, "decision", string(deliveries.Malformed)),
		}})
	} else if !latest.Readable.After(latest.Malformed) {
		v.keepOpen(subject, "The latest correctly signed deliveries were malformed, and no readable one has arrived since. "+advice)
	}
	return err
}

// unknownSources names none of them, since strangers choose the names.
func (v *survey) unknownSources(ctx context.Context) error {
	subject := Subject{Kind: UnknownSource}
	count, holds, err := v.recentRun(ctx, subject, deliveries.Filter{Decision: deliveries.UnknownSource})
	if err == nil && holds {
		v.report(finding{Subject: subject, Description: Description{
			Title: "Deliveries are arriving for a source that does not exist",
			Detail: counted(count, "delivery", "deliveries") +
				" named an unknown source in the last 15 minutes. Check the webhook URL at each provider.",
			Link: link("/deliveries", "decision", string(deliveries.UnknownSource)),
		}})
	}
	return err
}

func (v *survey) silent(ctx context.Context, source *sources.Source, lastVerified time.Time) error {
	since := v.now.Add(-time.Duration(source.SilenceMinutes) * time.Minute)
	if source.SilenceMinutes == 0 || payment.Latest(lastVerified, source.CreatedAt).After(since) {
		return nil
	}
	detail := "Its last verified delivery arrived at " + v.clock(lastVerified) + "."
	subject := Subject{Kind: Silent, Source: source.Name}
	if lastVerified.IsZero() {
		// Retention may have taken its deliveries, but not their counts. Those include tests, so they end no alert.
		tallies, err := deliveries.Tallies(ctx, v.db, source.Name, listing.Range{From: since})
		if err != nil || !v.isOpen(subject) && slices.ContainsFunc(tallies, func(t deliveries.Tally) bool { return t.Decision.Status() != deliveries.Rejected }) {
			return err
		}
		detail = "It has no verified delivery from its provider on record."
	}
	v.report(finding{Subject: subject, Description: Description{
		Title:  "Source " + source.Name + " has gone silent",
		Detail: detail + " Check the webhook URL at the provider, and reconcile the source to find what was missed.",
		Link:   link("/deliveries", "source", source.Name),
	}})
	return nil
}

func (v *survey) backlog(ctx context.Context) error {
	backlog, err := deliveries.FindBacklog(ctx, v.db)
	if err != nil {
		return err
	}
	if v.failing = backlog.Failed; backlog.Failed > 0 {
		newest, err := deliveries.LastFailed(ctx, v.db)
		if err != nil {
			return err
		}
		v.report(finding{Subject: Subject{Kind: Failed}, newest: newest, Description: Description{
			Title:  "Events could not be processed",
			Detail: counted(backlog.Failed, "event is", "events are") + " still failing after several attempts. Each delivery gives the reason.",
			Link:   link("/deliveries", "status", string(deliveries.Failed)),
		}})
	} else if alert, open := v.open[Subject{Kind: Failed}]; open && backlog.Oldest != nil && backlog.Oldest.Before(alert.ToldAt) {
		// A replay gives an event its quick attempts again, during which it is pending.
		v.keepOpen(alert.Subject, "The events that failed are being tried again, and have not all been processed yet.")
	}
	filter := deliveries.Filter{Status: deliveries.Pending, Range: listing.Range{To: v.now.Add(-v.Patience)}}
	stuck, err := deliveries.Count(ctx, v.db, filter, maxCounted)
	if err == nil && stuck > 0 {
		v.report(finding{Subject: Subject{Kind: Unprocessed}, Description: Description{
			Title: "Events are waiting to be processed",
			Detail: fmt.Sprintf("%s answered 200 before %s and still not processed. Check the server's log and the database's load.",
				counted(stuck, "event was", "events were"), v.clock(filter.To)),
			Link: link("/deliveries", "status", string(deliveries.Pending)),
		}})
	}
	return err
}
