package alerts

import (
	"context"
	"fmt"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

// Outcome says whether an alert's trouble was over when the alert ended.
type Outcome string

// The outcomes.
const (
	// Fixed needs evidence, such as a verified delivery or an answered attempt. Only it is announced as "Resolved".
	Fixed Outcome = "fixed"
	// Closed is every other end: time passed, or the subject was paused, changed or removed.
	Closed Outcome = "closed"
)

// Ending is how an alert ended. It is empty while the alert is open, and for one that the first release ended.
type Ending struct {
	Outcome       Outcome
	OutcomeDetail string
}

func fixed(format string, args ...any) Ending  { return Ending{Fixed, fmt.Sprintf(format, args...)} }
func closed(format string, args ...any) Ending { return Ending{Closed, fmt.Sprintf(format, args...)} }

// ending explains why the survey no longer finds an open alert's condition.
func (v *survey) ending(ctx context.Context, alert Alert) (Ending, error) {
	// One that was added after the alert opened only has the name of the one that was removed.
	source := v.sources.Find(alert.Source)
	if alert.Source != "" && (source == nil || source.CreatedAt.After(alert.OpenedAt)) {
		return closed("The source was removed."), nil
	}
	destination, exists := v.destinationsByName[alert.Destination]
	if alert.Destination != "" && (!exists || destination.CreatedAt.After(alert.OpenedAt)) {
		return closed("The destination was removed. Its undelivered notifications were not sent."), nil
	}
	latest := v.latest[alert.Source]
	switch alert.Kind {
	case Rejected:
		return fixed("The latest delivery was verified. It arrived at %s.", v.clock(latest.Verified)), nil
	case Malformed:
		return fixed("The latest signed delivery could be read. It arrived at %s.", v.clock(latest.Readable)), nil
	case UnknownSource:
		return v.unknownSourceEnding(ctx, alert)
	case Silent:
		if latest.Verified.After(alert.OpenedAt) {
			return fixed("A verified delivery arrived at %s.", v.clock(latest.Verified)), nil
		}
		return closed("No new delivery has been verified, but the source's silence limit is now off or no longer exceeded."), nil
	case Failed:
		return fixed("Every event that was failing has been processed."), nil
	case Unprocessed:
		if v.failing > 0 {
			return closed("They are no longer waiting, but %s failing.", counted(v.failing, "event is", "events are")), nil
		}
		return fixed("The events that were waiting have been processed."), nil
	case DestinationFailing, DestinationGone:
		return destinationEnding(destination), nil
	case Undelivered:
		return v.undeliveredEnding(ctx, alert)
	case RunIncomplete:
		return v.incompleteEnding(ctx, alert, source)
	case RunOverdue:
		return overdueEnding(alert, v.finishedRuns[alert.Source]), nil
	case Mismatches:
		return fixed("No mismatch is open any more."), nil
	case Repaired:
		return closed("No further mismatch has been repaired for an hour."), nil
	case Disputes:
		return fixed("No dispute is open any more: each was either won or lost."), nil
	case DiskLow:
		return v.diskEnding(), nil
	case TokensExpiring:
		return v.tokensEnding(ctx, alert)
	}
	return closed("This version of Tallyhook does not check this condition."), nil
}

func (v *survey) unknownSourceEnding(ctx context.Context, alert Alert) (Ending, error) {
	left, err := v.countSince(ctx, deliveries.Filter{Decision: deliveries.UnknownSource}, alert.OpenedAt.Add(-runWindow-EvaluateEvery))
	if left == 0 {
		return fixed("The deliveries were re-checked, and their source now exists."), err
	}
	return closed("No more have arrived for 15 minutes, but %s rejected. If they are a provider's, add the source and re-check them.",
		counted(left, "delivery remains", "deliveries remain")), err
}

func destinationEnding(d notify.Destination) Ending {
	switch {
	case d.FailingSince == nil:
		return fixed("The destination is accepting requests again.")
	case d.GoneAt != nil:
		return closed("The destination answered 410 Gone, so it was paused. Its notifications are waiting.")
	case d.Paused:
		return closed("The destination was paused while it was still failing. Its notifications wait until it is resumed.")
	}
	return closed("The destination was resumed, and has not accepted a request yet.")
}

func (v *survey) undeliveredEnding(ctx context.Context, alert Alert) (Ending, error) {
	// The alert may have opened in the last moment of its window.
	since := alert.OpenedAt.Add(-undeliveredWindow)
	left, err := notify.Count(ctx, v.db, notify.Filter{Destination: alert.Destination, Status: notify.Failed, Range: listing.Range{From: since}}, maxCounted)
	if left == 0 {
		return fixed("The notifications were resent and delivered."), err
	}
	return closed("%s still not delivered, and now more than 7 days old.", counted(left, "notification is", "notifications are")), err
}

// incompleteEnding asks whether the later runs read what the incomplete one was meant to, since they may have other windows.
func (v *survey) incompleteEnding(ctx context.Context, alert Alert, source *sources.Source) (Ending, error) {
	var id int64
	if _, err := fmt.Sscanf(alert.Link, runLink, &id); err != nil {
		return Ending{}, fmt.Errorf("read the run of alert %d: %w", alert.ID, err)
	}
	run, err := reconcile.Get(ctx, v.db, id)
	if err != nil {
		return Ending{}, err
	}
	later, window := v.finishedRuns[source.Name], listing.Range{From: run.Since, To: run.Until}
	// A routine window slides with the clock, and the schedule catches up only on the source's own life.
	if !run.Since.Before(run.CreatedAt.UTC().AddDate(0, 0, -source.LookbackDays)) && source.CreatedAt.Before(run.Until) {
		window.From = payment.Latest(run.Since, source.CreatedAt)
	}
	covered, err := reconcile.Coverage(ctx, v.db, source.Name, window)
	if len(covered) == 1 && covered[0].From.Equal(window.From) && covered[0].To.Equal(window.To) {
		return fixed("Run %d is complete.", later.ID), err
	}
	return closed("Run %d is complete, but part of the period of run %d has still not been read. Run that one again.", later.ID, id), err
}

func overdueEnding(alert Alert, latest reconcile.Run) Ending {
	switch {
	case latest.FinishedAt == nil || latest.FinishedAt.Before(alert.OpenedAt):
		return closed("No run has finished, but the source's schedule was changed or its API key removed.")
	case latest.Status == reconcile.Incomplete:
		return closed("Run %d has ended, but it is incomplete.", latest.ID)
	}
	return fixed("Run %d is complete.", latest.ID)
}
