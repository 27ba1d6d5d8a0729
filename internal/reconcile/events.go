package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/provider"
)

// maxMissedBytes bounds the missed events in memory. Providers list the newest first, so they are held to be stored oldest first.
const maxMissedBytes = 8 << 20

// missedEvent is an event that the provider lists and that no delivery has claimed.
type missedEvent struct {
	provider.Event
	body []byte
	// problem says why it cannot be recovered.
	problem error
}

// recoverEvents passes the events that no webhook brought through intake, which forwards them. It comes last,
// so that whatever the run repairs is logged as a mismatch, and whatever it leaves to an admin is known.
func (j *job) recoverEvents(ctx context.Context) error {
	lister, since := j.source.EventLister(), j.Since
	if j.source.HistoryEnd().After(since) {
		since = j.source.HistoryEnd()
	}
	// One payment that cannot be read must not keep every event from the shop, but an API that is down need not be asked again.
	if lister == nil || j.Method == ByStatement || strings.HasPrefix(j.Cause, listBrokeOff) || !since.Before(j.Until) {
		return nil
	}
	if err := j.enter(ctx, Recovering, j.recountEvents); err != nil {
		return err
	}
	listers, err := withConnected(ctx, j, lister)
	for i := 0; i < len(listers) && err == nil; i++ {
		var whole bool
		if whole, err = j.recoverFrom(ctx, listers[i], since); !whole {
			break
		}
	}
	return err
}

// recoverFrom reads one account's events. whole is false if its list broke off or was refused, as the next one's would be.
func (j *job) recoverFrom(ctx context.Context, lister provider.EventLister, since time.Time) (whole bool, err error) {
	var missed []missedEvent
	var size int
	for listed, failure := range lister.ListEvents(ctx, j.source.WebhookPath(), since, j.listUntil()) {
		unclaimed, err := withoutClaimed(ctx, j, listed, func(e provider.ListedEvent) string { return e.ID })
		if err != nil {
			return false, err
		}
		for i := 0; i < len(unclaimed) && failure == nil; i++ {
			var event missedEvent
			if event, failure = j.readMissed(ctx, unclaimed[i]); failure == nil {
				missed, size = append(missed, event), size+len(event.body)
			}
		}
		if failure != nil {
			if j.EventsRefused = errors.Is(failure, provider.ErrCannotList); !j.EventsRefused {
				j.Cause = cmp.Or(j.Cause, sentence("The events could not be read in full", failure))
			}
			return false, j.recoverAll(ctx, missed)
		}
		if size > maxMissedBytes {
			var now []missedEvent
			now, missed, size = keepingAfterSale(missed)
			if err := j.recoverAll(ctx, now); err != nil {
				return false, err
			}
		}
	}
	return true, j.recoverAll(ctx, missed)
}

// keepingAfterSale keeps back the refunds and disputes that fit in half the memory, since their sales may be further down the list.
func keepingAfterSale(missed []missedEvent) (rest, kept []missedEvent, size int) {
	for _, event := range missed {
		if event.Report.IsAfterSale() && size+len(event.body) <= maxMissedBytes/2 {
			kept, size = append(kept, event), size+len(event.body)
		} else {
			rest = append(rest, event)
		}
	}
	return rest, kept, size
}

// recountEvents serves a run that was interrupted in this stage. What it recovered is claimed now, and what it passed over is met again.
func (j *job) recountEvents(ctx context.Context, tx pgx.Tx) error {
	named, err := tx.Exec(ctx, `DELETE FROM run_findings WHERE run_id = $1 AND outcome = 'unchecked' AND summary LIKE 'Event %'`, j.ID)
	if err != nil {
		return err
	}
	j.Unchecked -= named.RowsAffected()
	j.Recovered, err = deliveries.Count(ctx, tx, deliveries.Filter{RecoveredBy: j.ID}, math.MaxInt32)
	return err
}

func withoutClaimed[T any](ctx context.Context, j *job, events []T, keyOf func(T) string) ([]T, error) {
	keys := make([]string, len(events))
	for i, event := range events {
		keys[i] = keyOf(event)
	}
	claimed, err := deliveries.ClaimedEvents(ctx, j.Pool, j.Source, keys)
	return slices.DeleteFunc(events, func(event T) bool {
		// An event may be listed once for each attempt to deliver it.
		seen := claimed[keyOf(event)]
		claimed[keyOf(event)] = true
		return seen
	}), err
}

func (j *job) readMissed(ctx context.Context, listed provider.ListedEvent) (missed missedEvent, failure error) {
	missed.body, failure = listed.Body(ctx)
	if errors.Is(failure, provider.ErrNotFound) {
		missed.Key, missed.problem = listed.ID, errors.New("the provider no longer has its body")
		return missed, nil
	}
	missed.Event, missed.problem = j.source.Parse(provider.Request{Body: missed.body})
	return missed, failure
}

// recoverAll takes events that are newest first.
func (j *job) recoverAll(ctx context.Context, missed []missedEvent) error {
	slices.Reverse(missed)
	missed, err := withoutClaimed(ctx, j, missed, func(e missedEvent) string { return e.Key })
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(missed, askBatch) {
		if err := j.recoverBatch(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

func (j *job) recoverBatch(ctx context.Context, batch []missedEvent) error {
	var scope ledger.Scope
	for _, event := range batch {
		scope.Keys = append(scope.Keys, rules.Key{Source: j.Source, PaymentID: event.Report.PaymentID})
	}
	book, err := j.Ledger.ReadBook(ctx, j.Pool, scope)
	if err != nil {
		return err
	}
	var found rules.Findings
	for _, event := range batch {
		if event.problem == nil && event.Ignored == "" {
			event.problem = j.objection(book, event.Report)
		}
		if event.problem != nil {
			found.Skipped = append(found.Skipped, rules.Skipped{
				PaymentID: event.Report.PaymentID, OrderID: event.Report.OrderID, Money: event.Report.Price,
				Reason: sentence(fmt.Sprintf("Event %s never arrived, and was not recovered", event.Key), event.problem),
			})
			continue
		}
		if j.Recovered++; j.DryRun {
			continue
		}
		if err := j.awaitSale(ctx, event.Report); err != nil {
			return err
		}
		if err := j.Intake.Recover(ctx, j.Source, j.ID, event.body); err != nil {
			return fmt.Errorf("store a recovered event: %w", err)
		}
	}
	return j.step(ctx, func(tx pgx.Tx) error {
		j.Done += int64(len(batch))
		return j.keep(ctx, tx, found)
	})
}

// objection says why an event must not be processed yet, if it must not.
func (j *job) objection(book *rules.Book, report payment.Report) error {
	switch {
	case j.source.LiveFrom == nil && report.IsAfterSale() && book.Payment(rules.Key{Source: j.Source, PaymentID: report.PaymentID}) == nil:
		// Once the payment is on record, the next run would credit it, and tell the merchant's app of an old sale as if it were new.
		return errors.New("its payment is not on record here; set the source's live_from, or start a run whose window includes the payment")
	case book.AwaitsAdmin(j.Source, report):
		return errors.New("it would book something that needs approval; a run after the approval recovers it. " +
			"If the payment has no mismatch, start a run whose window includes the payment")
	}
	return nil
}

// awaitSale holds a refund or a dispute until its payment's earlier events are processed. A paid event waits for
// the provider's API and would be overtaken, and a shop that hears of the refund first goes on to ship the order.
func (j *job) awaitSale(ctx context.Context, report payment.Report) error {
	for giveUp := time.Now().Add(j.Grace); report.IsAfterSale() && time.Now().Before(giveUp); {
		inFlight, err := deliveries.InFlight(ctx, j.Pool, j.Source, []string{report.PaymentID})
		if err != nil || !inFlight[report.PaymentID] {
			return err
		}
		if err := wait.For(ctx, inFlightPoll); err != nil {
			return err
		}
	}
	return nil
}
