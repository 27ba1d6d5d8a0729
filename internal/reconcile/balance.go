package reconcile

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/time/rate"

	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/provider"
)

const (
	// listingDelay is how long a provider is given to list a new line. The last minute is read, but not vouched for.
	listingDelay = time.Minute

	balanceBrokeOff = "The fees and payouts could not be read in full"
	testAccountNote = "Fees, payouts and the balance were not read, because this is a test account."
)

// readBalance comes last, so that nothing that it meets keeps payments from being compared or events from being recovered.
// Taken up again, it starts from the top: saving twice changes nothing.
func (j *job) readBalance(ctx context.Context) error {
	if !j.readsBalance() || strings.HasPrefix(j.Cause, listBrokeOff) {
		return nil
	}
	if j.source.MovementLister() != nil {
		j.Movements, j.Payouts = 0, 0
	}
	if err := j.enter(ctx, ReadingBalance, nothingMore); err != nil {
		return err
	}
	reader := j.newBalanceReader(listing.Range{From: j.Since, To: j.Until})
	failure, err := reader.read(ctx)
	reader.conclude(failure)
	return err
}

// importBalance reads one slice of an import. Once it has been refused or has broken off, the import goes on with payments alone.
func (j *job) importBalance(ctx context.Context, pace *rate.Limiter, end time.Time) error {
	if !j.readsBalance() || j.balanceGivenUp {
		return nil
	}
	if err := j.enter(ctx, ReadingBalance, nothingMore); err != nil {
		return err
	}
	var reader *balanceReader
	failure, err := j.retry(ctx, pace, func(ctx context.Context) (failure, err error) {
		reader = j.newBalanceReader(listing.Range{From: j.Reached, To: end})
		return reader.read(ctx)
	})
	reader.conclude(failure)
	return err
}

func (j *job) readsBalance() bool {
	return j.Method != ByStatement && (j.source.MovementLister() != nil || j.source.MovementDeriver() != nil)
}

func nothingMore(context.Context, pgx.Tx) error { return nil }

// balanceReader is one attempt to read a window's movements and payouts, and the balance at its end.
// Its methods return the provider's failure apart from our own error.
type balanceReader struct {
	*job
	// api is nil for a provider whose movements are derived from its payments.
	api    provider.MovementLister
	window listing.Range
	// The counts go into the tally only at the end, so that a window that is read again is not counted twice.
	movementsRead, payoutsRead int64
	// readUntil is where the last span that was read whole ends.
	readUntil time.Time
	// namedPayouts are those that the movements take out or return.
	namedPayouts map[string]bool
	// unsettled is set when the span being read lacks movements whose amounts are still to come.
	unsettled bool
	// unreadable counts what was passed over, and firstUnreadable names one.
	unreadable      int64
	firstUnreadable error
}

func (j *job) newBalanceReader(window listing.Range) *balanceReader {
	return &balanceReader{job: j, api: j.source.MovementLister(), window: window, namedPayouts: map[string]bool{}}
}

func (r *balanceReader) read(ctx context.Context) (failure, err error) {
	// Payouts and a stated balance explain nothing without the movements.
	if failure, err = r.readMovements(ctx); r.noted(failure) {
		r.balanceGivenUp = true
		return nil, err
	} else if failure != nil || err != nil {
		return failure, cmp.Or(err, ctx.Err())
	}
	for _, part := range []func(context.Context) (failure, err error){r.readPayouts, r.readStatedBalance} {
		if failure, err = part(ctx); err != nil || failure != nil && !r.noted(failure) {
			return failure, cmp.Or(err, ctx.Err())
		}
	}
	return nil, nil
}

// noted adds a note for a failure that asking again would not mend, and that therefore leaves the run complete.
func (j *job) noted(failure error) bool {
	unavailable, isUnavailable := errors.AsType[*provider.UnavailableError](failure)
	switch {
	case isUnavailable:
		j.addMovementNote(unavailable.Note)
	case errors.Is(failure, provider.ErrTestAccount):
		j.addMovementNote(testAccountNote)
	default:
		return false
	}
	return true
}

func (j *job) addMovementNote(note string) {
	if !strings.Contains(j.MovementNote, note) {
		j.MovementNote = strings.TrimSpace(j.MovementNote + " " + note)
	}
}

func (r *balanceReader) conclude(failure error) {
	r.Movements, r.Payouts = r.Movements+r.movementsRead, r.Payouts+r.payoutsRead
	switch {
	case failure != nil:
		r.Cause, r.MovementsIncomplete, r.balanceGivenUp = cmp.Or(r.Cause, sentence(balanceBrokeOff, failure)), true, true
	case r.unreadable > 0:
		passedOver := plural.Count(r.unreadable, "movement or payout was skipped", "movements or payouts were skipped. The first")
		r.Cause, r.MovementsIncomplete = cmp.Or(r.Cause, sentence(passedOver, r.firstUnreadable)), true
	}
}

func (r *balanceReader) passOver(problems ...error) {
	for _, problem := range problems {
		r.unreadable, r.firstUnreadable = r.unreadable+1, cmp.Or(r.firstUnreadable, problem)
	}
}

func (j *job) reading() payouts.Reading {
	return payouts.Reading{Source: j.Source, FromAPI: j.Method != ByStatement, Now: j.Now()}
}

// save is a step that a dry run leaves out.
func (j *job) save(ctx context.Context, work func(pgx.Tx) error) error {
	if j.DryRun {
		return nil
	}
	return j.step(ctx, work)
}

// listedBy is how far a list that is asked for now can be taken for whole, up to a limit.
func (j *job) listedBy(limit time.Time) time.Time {
	if !j.ListedUntil.IsZero() && j.ListedUntil.Before(limit) {
		limit = j.ListedUntil
	}
	if settled := j.Now().Add(-listingDelay).Truncate(time.Second); settled.Before(limit) {
		return settled
	}
	return limit
}

// listEnd lets a window that ends now take in what a provider with a fast clock has dated ahead.
func (r *balanceReader) listEnd(span listing.Range) time.Time {
	if span.To.Equal(r.Until) {
		return r.listUntil()
	}
	return span.To
}

// readStatedBalance asks for the balance at the end of the run's last span.
func (r *balanceReader) readStatedBalance(ctx context.Context) (failure, err error) {
	fetcher := r.source.BalanceFetcher()
	if fetcher == nil || r.window.To.Before(r.Until) {
		return nil, nil
	}
	at := cmp.Or(r.readUntil, r.listedBy(r.Until)).Truncate(time.Second)
	balance, failure := fetcher.FetchBalance(ctx, at)
	if failure != nil {
		return failure, nil
	}
	if balance.Current {
		at = r.Now()
	}
	return nil, r.save(ctx, func(tx pgx.Tx) error { return payouts.SaveBalances(ctx, tx, r.reading(), at, balance.Held) })
}
