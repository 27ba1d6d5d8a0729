package dashboard

import (
	"context"
	"errors"
	"fmt"
	"net/url"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reconcile"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

func (p SourcePages) removal() removal {
	return removal{plan: p.planRemoval, remove: p.Sources.Remove, list: sourcesPath, doneFormat: "The source %s is removed. Its deliveries, payments and credits are kept."}
}

func (p SourcePages) planRemoval(ctx context.Context, name string) (templates.Removal, error) {
	source, err := p.Sources.Get(ctx, name)
	if err != nil {
		return templates.Removal{}, err
	}
	var failures []error
	counted := func(count int64, err error) int64 {
		failures = append(failures, err)
		return count
	}
	list := func(path, filter, value string) string {
		return kit.Address(path, url.Values{"source": {name}, filter: {value}})
	}
	const limit = templates.MaxLeftovers
	leftovers := []templates.Leftover{{
		Field: "pending", One: "event is waiting to be processed", Many: "events are waiting to be processed",
		Count:   counted(deliveries.Count(ctx, p.DB, deliveries.Filter{Source: name, Status: deliveries.Pending}, limit)),
		Address: list(deliveriesPath, "status", string(deliveries.Pending)),
		Fate:    "Any payment that they report as paid will not be credited, and your app will not be notified.",
	}, {
		Field: "failed", One: "event has failed", Many: "events have failed",
		Count:   counted(deliveries.Count(ctx, p.DB, deliveries.Filter{Source: name, Status: deliveries.Failed}, limit)),
		Address: list(deliveriesPath, "status", string(deliveries.Failed)),
		Fate:    "Failed events can no longer be replayed.",
	}, {
		Field: "waiting", One: "payment is waiting for its order", Many: "payments are waiting for their orders",
		Count:   counted(ledger.CountPayments(ctx, p.DB, ledger.PaymentFilter{Source: name, Standing: rules.Waiting}, limit)),
		Address: list("/payments", "standing", string(rules.Waiting)),
		Fate:    "The customer has paid, and nothing is credited yet.",
	}, {
		Field: "held", One: "payment is held", Many: "payments are held",
		Count:   counted(ledger.CountPayments(ctx, p.DB, ledger.PaymentFilter{Source: name, Standing: rules.Held}, limit)),
		Address: list("/payments", "standing", string(rules.Held)),
		Fate:    "Held payments stay uncredited until someone decides.",
	}, {
		Field: "mismatches", One: "mismatch is open", Many: "mismatches are open",
		Count:   counted(mismatches.Count(ctx, p.DB, mismatches.Filter{Source: name, State: rules.Open}, limit)),
		Address: list("/mismatches", "state", string(rules.Open)),
		Fate:    "They can no longer be checked with the provider before a decision.",
	}}
	underWay, err := p.workUnderWay(ctx, name)
	return templates.Removal{
		Noun: "source", Name: name, Address: templates.SourceAddress(name), ETag: source.ETag, Leftovers: append(leftovers, underWay...),
		Consequence: "Its webhook URL answers 404 from now on, and its secrets and API key are deleted. Its deliveries, payments and credits are kept.",
		Advice:      "Finish this work first if you can. To recover it later, add a source with the same name and replay its failed events.",
	}, errors.Join(append(failures, err)...)
}

// workUnderWay has a Leftover for each unfinished run or task that needs the source.
func (p SourcePages) workUnderWay(ctx context.Context, name string) (leftovers []templates.Leftover, err error) {
	// A source has one run under way at most, and no other starts before that ends.
	newest, err := reconcile.List(ctx, p.DB, reconcile.Filter{Source: name}, listing.Request{Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(newest.Rows) > 0 && !newest.Rows[0].Finished() {
		id := newest.Rows[0].ID
		leftovers = append(leftovers, templates.Leftover{
			Field: fmt.Sprint("run_", id), Count: 1, One: "reconciliation is under way", Address: templates.RunAddress(id), Fate: "It may end incomplete.",
		})
	}
	taskIDs, err := deliveries.BulkUnderWay(ctx, p.DB, name)
	for _, id := range taskIDs {
		leftovers = append(leftovers, templates.Leftover{
			Field: fmt.Sprint("task_", id), Count: 1, One: "bulk replay or re-check is under way", Address: templates.TaskAddress(id),
			Fate: "It will skip any of this source's deliveries that it has not reached.",
		})
	}
	return leftovers, err
}

func (p DestinationPages) removal() removal {
	return removal{plan: p.planRemoval, remove: p.Notify.Remove, list: destinationsPath, doneFormat: "Removed %s. Its notifications are still listed."}
}

func (p DestinationPages) planRemoval(ctx context.Context, name string) (templates.Removal, error) {
	destination, err := notify.GetDestination(ctx, p.DB, name)
	if err != nil {
		return templates.Removal{}, err
	}
	pending, failed := notify.Filter{Destination: name, Status: notify.Pending}, notify.Filter{Destination: name, Status: notify.Failed}
	leftovers := []templates.Leftover{{
		Field: "pending", One: "notification is waiting to be sent", Many: "notifications are waiting to be sent",
		Address: kit.Address(notificationsPath, pending.Values()), Fate: "Waiting notifications will fail, and your app will not receive them.",
	}, {
		Field: "failed", One: "notification has failed", Many: "notifications have failed",
		Address: kit.Address(notificationsPath, failed.Values()), Fate: "Failed notifications can no longer be resent.",
	}}
	for i, filter := range []notify.Filter{pending, failed} {
		if leftovers[i].Count, err = notify.Count(ctx, p.DB, filter, templates.MaxLeftovers); err != nil {
			return templates.Removal{}, err
		}
	}
	taskID, err := destination.ResendUnderWay(ctx, p.DB)
	if taskID != 0 {
		leftovers = append(leftovers, templates.Leftover{
			Field: fmt.Sprint("task_", taskID), Count: 1, One: "resend in order is under way", Address: templates.TaskAddress(taskID), Fate: "It will stop.",
		})
	}
	return templates.Removal{
		Noun: "destination", Name: name, Address: templates.DestinationAddress(name), ETag: destination.ETag(), Leftovers: leftovers,
		Consequence: "It gets no more notifications, and its secret and headers are deleted. Its history is kept.",
		Advice:      "To stop sending for a while, pause it instead. If you remove it, you can resend these after adding a destination with the same name.",
	}, err
}
