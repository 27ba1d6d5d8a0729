package reconcile

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/time/rate"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/remote"
	"tallyhook/internal/reconcile/layout"
	"tallyhook/internal/sources"
)

// The pace of an import. The default is well under Stripe's 25 a second for one endpoint, and the other providers state no limit.
const (
	DefaultRequestsPerSecond = 10
	MaxRequestsPerSecond     = 1000
)

const (
	// importSlice is how much history is read before it is booked, and so the most that a restart reads again.
	importSlice = 7 * day
	// importRetries wait 1, 2, 4 seconds and so on, which sits out an outage of a quarter of an hour.
	importRetries = 10
)

// ImportsByList reports whether the run imports history from the provider's API.
func (r Run) ImportsByList() bool { return r.History && r.Method != ByStatement }

func checkImport(source *sources.Source) error {
	if source.LiveFrom == nil {
		return fault.New(fault.Invalid, "Source %q has no live_from, so your app would be notified of every old payment. Set it first.", source.Name)
	}
	return nil
}

// checkListImport also fills in the request's defaults.
func checkListImport(source *sources.Source, request *Request) error {
	request.Until, request.RequestsPerSecond = cmp.Or(request.Until, source.HistoryEnd()), cmp.Or(request.RequestsPerSecond, DefaultRequestsPerSecond)
	switch {
	case source.Lister() == nil:
		return fault.New(fault.Invalid, "Source %q cannot list payments from %s. Add an API key if the provider has a list, or import a file.", source.Name, source.Definition.Title)
	case request.Since.Year() < 2000:
		return fault.At("since", fault.New(fault.Invalid, "Give the date from which to import (since), in the year 2000 or later."))
	case request.RequestsPerSecond < 1 || request.RequestsPerSecond > MaxRequestsPerSecond:
		return fault.At("requests_per_second", fault.New(fault.Invalid, "requests_per_second must be from 1 to %d.", MaxRequestsPerSecond))
	}
	return checkImport(source)
}

func checkFileImport(draft *Draft) error {
	if !draft.Format.Has(layout.Date) {
		return fault.At("date_column", fault.New(fault.Invalid, "History is booked at its own dates, so the file needs a date column. Choose it (date_column)."))
	}
	if draft.Format.NamesOnlyCharges() && draft.Source.Provider == "stripe" {
		return fault.New(fault.Invalid, "The file names payments only by their charges, and webhooks name the PaymentIntent, so later refunds would not find them. "+
			"Use the payments export or an itemised report with the PaymentIntent's column, or import from the API.")
	}
	return checkImport(draft.Source)
}

// importList reads and books one slice of the span after another, oldest first.
// A list that cannot start at a date is one slice, since each would read it from the top.
func (j *job) importList(ctx context.Context) error {
	if j.source.LiveFrom == nil || j.source.Lister() == nil {
		j.Cause = "The source no longer has its live_from or its API key."
		return nil
	}
	pace := rate.NewLimiter(rate.Limit(j.RequestsPerSecond), 1)
	j.InDays = !j.source.Definition.ListsFromNewest
	for j.Reached.Before(j.Until) {
		end := j.Reached.Add(importSlice)
		if end.After(j.Until) || !j.InDays {
			end = j.Until
		}
		if j.Stage == Reading {
			if read, err := j.readSlice(ctx, pace, end); !read {
				return err
			}
			if err := j.enter(ctx, Comparing, j.countWaiting(stepCompare)); err != nil {
				return err
			}
		}
		if err := j.compareStaged(ctx); err != nil {
			return err
		}
		if err := j.importBalance(ctx, pace, end); err != nil {
			return err
		}
		err := j.enter(ctx, Reading, func(ctx context.Context, tx pgx.Tx) error {
			j.Reached = end
			return dropRecords(ctx, tx, j.ID)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// readSlice stages the payments from Reached to end.
func (j *job) readSlice(ctx context.Context, pace *rate.Limiter, end time.Time) (read bool, err error) {
	failure, err := j.retry(ctx, pace, func(ctx context.Context) (failure, err error) {
		if failure, err = j.stageList(ctx, j.Reached, end); failure != nil || err != nil || !j.source.Definition.ListsRecordsApart {
			return failure, err
		}
		if end.Before(j.Until) {
			return j.stageRecords(ctx, j.Reached, end)
		}
		// A payment of the import may have been refunded since its span ended.
		return j.stageRecords(ctx, j.Reached, j.CreatedAt)
	})
	if err == nil && failure != nil {
		j.Cause = sentence(listBrokeOff, failure)
	}
	return err == nil && failure == nil, err
}

// retry reads at the import's pace. Nobody watches an import for hours, so it waits for a provider that is down or busy.
// failure is the provider's last, and err our own.
func (j *job) retry(ctx context.Context, pace *rate.Limiter, read func(context.Context) (failure, err error)) (failure, err error) {
	for retries := 0; ; retries++ {
		j.Done = 0
		failure, err := read(remote.Paced(ctx, pace))
		if err != nil || failure == nil || retries == importRetries || !remote.MayPass(failure) || errors.Is(failure, provider.ErrCannotList) {
			j.Waiting = ""
			return failure, err
		}
		if remote.RefusedWith(failure, http.StatusTooManyRequests) != nil {
			pace.SetLimit(max(pace.Limit()/2, 1))
		}
		j.Waiting = sentence("Waiting to retry", failure)
		if err := cmp.Or(j.step(ctx, func(pgx.Tx) error { return nil }), wait.For(ctx, time.Second<<retries)); err != nil {
			return nil, err
		}
	}
}

// reportDays gives an import's progress in days, since no provider says how many payments there are.
// It saves a cursor that nothing reads, because only with one does progress reset the task's count of interruptions.
func (j *job) reportDays(ctx context.Context, tx pgx.Tx) error {
	daysUntil := func(end time.Time) int64 { return int64((end.Sub(j.Since) + day - 1) / day) }
	j.progress.Total = daysUntil(j.Until)
	return j.progress.Report(ctx, tx, daysUntil(j.Reached), j.Reached)
}
