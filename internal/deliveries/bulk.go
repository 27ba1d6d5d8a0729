package deliveries

import (
	"cmp"
	"context"
	"fmt"
	"net/url"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
	"tallyhook/internal/tasks"
)

const (
	// MaxBulk is the most deliveries that one replay or re-check covers.
	MaxBulk  = 1_000_000
	bulkPage = 200

	replayKind  = "delivery.replay_all"
	recheckKind = "delivery.recheck_all"
)

type bulkParams struct {
	Filter Filter `json:"filter"`
}

// bulkCursor is how far a bulk task has come.
type bulkCursor struct {
	// Position counts the task's rows that are done. Of those, Changed no longer matched, and the action refused Skipped.
	Position, Changed, Skipped int64
	// After is how far an earlier release had come, newest first.
	After listing.Cursor
}

// Bulk replays or re-checks many deliveries as a task. It goes oldest first, so that of two deliveries of one event the earlier claims it.
type Bulk struct {
	service *Service
	kind    *tasks.Kind[bulkParams]
	act     action
	// narrow leaves in a filter what the action applies to. It reports false if that is nothing.
	narrow func(*Filter) bool
	// verb and adjective name the action and its deliveries. The two formats take a count of deliveries.
	verb, adjective, didFormat, skippedFormat string
}

func (s *Service) defineBulkActions() {
	s.BulkReplay = &Bulk{
		service: s, act: replay, verb: "Replay", adjective: "verified",
		didFormat: "Queued %s to be processed again.", skippedFormat: " Skipped %s: unreadable, purged, booked under another id or from a removed source.",
		narrow: func(filter *Filter) bool {
			filter.Verified = true
			return true
		},
	}
	s.BulkRecheck = &Bulk{
		service: s, act: s.recheck, verb: "Re-check", adjective: "rejected",
		didFormat: "%s passed the re-check.", skippedFormat: " %s stayed rejected.",
		narrow: func(filter *Filter) bool {
			possible := filter.MayMatchRejected()
			filter.Status = Rejected
			return possible
		},
	}
	s.BulkReplay.kind = tasks.Define(s.deps.Tasks, replayKind, auth.Replay, s.BulkReplay.run)
	s.BulkRecheck.kind = tasks.Define(s.deps.Tasks, recheckKind, auth.Configure, s.BulkRecheck.run)
}

// find returns the ids of the deliveries that filter matches and the action applies to, oldest first.
func (b *Bulk) find(ctx context.Context, filter Filter) (bulkParams, []int64, error) {
	if !b.narrow(&filter) {
		return bulkParams{}, nil, nil
	}
	// A server of an earlier release, which may take the task, goes by the filter alone.
	if now := b.service.deps.Now(); len(filter.IDs) == 0 && (filter.To.IsZero() || filter.To.After(now)) {
		filter.To = now
	}
	var where listing.Where
	query := facets.OldestFirst(&where, filter.restrict(&where, listing.Request{Limit: MaxBulk + 1}), filter.Range, MaxBulk+1)
	ids, err := postgres.Collect(ctx, b.service.deps.Pool, pgx.RowTo[int64], query, where.Args()...)
	if len(ids) > MaxBulk {
		return bulkParams{}, nil, fault.New(fault.TooLarge, "The filter matches more than %d deliveries. Narrow it, for example by time.", MaxBulk)
	}
	return bulkParams{filter}, ids, err
}

// Start queues a task over the deliveries that filter matches now.
func (b *Bulk) Start(ctx context.Context, actor audit.Actor, filter Filter) (tasks.Task, error) {
	params, ids, err := b.find(ctx, filter)
	if err != nil {
		return tasks.Task{}, err
	}
	if len(ids) == 0 {
		return tasks.Task{}, fault.New(fault.Conflict, "No %s delivery matches, so nothing was started.", b.adjective)
	}
	return b.kind.StartOn(ctx, actor, b.verb+" "+countOf(int64(len(ids))), params, ids)
}

// Prepare counts the deliveries that filter matches, and keeps them for Confirm.
func (b *Bulk) Prepare(ctx context.Context, actor audit.Actor, filter Filter) (count int64, confirmationID string, err error) {
	params, ids, err := b.find(ctx, filter)
	if err != nil {
		return 0, "", err
	}
	confirmation, err := b.kind.Prepare(ctx, actor, params, ids)
	return confirmation.Total, confirmation.ID, err
}

// Confirm queues a task over the deliveries that Prepare counted.
func (b *Bulk) Confirm(ctx context.Context, actor audit.Actor, confirmationID string) (tasks.Task, error) {
	confirmation, err := b.kind.Confirmation(ctx, actor, confirmationID)
	if err != nil {
		return tasks.Task{}, err
	}
	return b.kind.StartConfirmed(ctx, actor, b.verb+" "+countOf(confirmation.Total), confirmation)
}

// BulkUnderWay returns the ids of the unfinished bulk tasks whose filter allows a source.
func BulkUnderWay(ctx context.Context, db postgres.Querier, source string) (taskIDs []int64, err error) {
	unfinished, err := tasks.UnderWay[bulkParams](ctx, db, replayKind, recheckKind)
	for _, task := range unfinished {
		if cmp.Or(task.Params.Filter.Source, source) == source {
			taskIDs = append(taskIDs, task.ID)
		}
	}
	return taskIDs, err
}

func (b *Bulk) run(ctx context.Context, progress *tasks.Progress, params bulkParams) (tasks.Result, error) {
	var cursor bulkCursor
	if err := progress.Resume(&cursor); err != nil {
		return tasks.Result{}, err
	}
	err := b.kind.EnsureRows(ctx, progress, params, func() ([]int64, error) {
		remaining := params.Filter
		remaining.To = cmp.Or(cursor.After.End(), remaining.To)
		_, ids, err := b.find(ctx, remaining)
		return ids, err
	})
	if err != nil {
		return tasks.Result{}, err
	}
	for batch := params.Filter; ; {
		batch.IDs, err = progress.Rows(ctx, b.service.deps.Pool, cursor.Position, bulkPage)
		if err != nil || len(batch.IDs) == 0 {
			return b.result(params.Filter, progress.Done, cursor), err
		}
		if err := b.runBatch(ctx, progress, batch, &cursor); err != nil {
			return tasks.Result{}, err
		}
	}
}

// runBatch acts on those of the filter's IDs that the rest of it still matches.
func (b *Bulk) runBatch(ctx context.Context, progress *tasks.Progress, batch Filter, cursor *bulkCursor) error {
	s, size := b.service, int64(len(batch.IDs))
	set, err := s.deps.Sources.Current(ctx)
	if err != nil {
		return err
	}
	page, err := List(ctx, s.deps.Pool, batch, listing.Request{Limit: bulkPage})
	if err != nil {
		return err
	}
	if err := s.fetchCertificates(ctx, page.Rows...); err != nil {
		return err
	}
	defer s.wakeWorkers()
	return pgx.BeginFunc(ctx, s.deps.Pool, func(tx pgx.Tx) error {
		skipped, err := actOnPage(ctx, tx, set, page.Rows, b.act)
		if err != nil {
			return err
		}
		cursor.Position += size
		cursor.Changed += size - int64(len(page.Rows))
		cursor.Skipped += skipped
		return progress.Report(ctx, tx, progress.Done+size, cursor)
	})
}

func (b *Bulk) result(filter Filter, done int64, cursor bulkCursor) tasks.Result {
	result := tasks.Result{Sentence: fmt.Sprintf(b.didFormat, countOf(done-cursor.Changed-cursor.Skipped)), Link: "/deliveries"}
	if filter.Source != "" {
		result.Link += "?source=" + url.QueryEscape(filter.Source)
	}
	if cursor.Skipped > 0 {
		result.Sentence += fmt.Sprintf(b.skippedFormat, countOf(cursor.Skipped))
	}
	if cursor.Changed > 0 {
		result.Sentence += fmt.Sprintf(" Skipped %s that no longer matched the filter.", countOf(cursor.Changed))
	}
	return result
}

func actOnPage(ctx context.Context, tx pgx.Tx, set *sources.Set, newestFirst []Delivery, act action) (skipped int64, err error) {
	for i := len(newestFirst) - 1; i >= 0; i-- {
		if _, err := act(ctx, tx, set, newestFirst[i]); fault.KindOf(err) != fault.Internal {
			skipped++
		} else if err != nil {
			return 0, err
		}
	}
	return skipped, nil
}

func countOf(n int64) string { return plural.Count(n, "delivery", "deliveries") }
