package notify

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
	"tallyhook/internal/tasks"
)

const (
	// MaxBulkResend is the most notifications that one task resends.
	MaxBulkResend = 1_000_000
	bulkPoll      = 100 * time.Millisecond
)

// Selection is the notifications with these IDs or, if there are none, all that Filter matches.
type Selection struct {
	IDs    []string `json:"ids,omitempty"`
	Filter Filter   `json:"filter,omitzero"`
}

// Until leaves out what is made from the given time on, so that a resend covers no more than was counted.
func (s Selection) Until(end time.Time) Selection {
	if to := s.Filter.Range.To; len(s.IDs) == 0 && (to.IsZero() || end.Before(to)) {
		s.Filter.Range.To = end
	}
	return s
}

// Count returns the size of the selection, or a fault if one task cannot resend it.
func (s Selection) Count(ctx context.Context, db postgres.Querier) (count int64, err error) {
	if len(s.IDs) > listing.MaxLimit {
		return 0, fault.New(fault.TooLarge, "Select at most %d notifications, or resend by a filter.", listing.MaxLimit)
	}
	for _, id := range s.IDs {
		if !isPlainText(id) {
			return 0, fault.New(fault.Invalid, "%q is not the id of a notification.", id)
		}
	}
	if len(s.IDs) > 0 {
		err = db.QueryRow(ctx, `SELECT count(*) FROM notifications WHERE id = ANY ($1)`, postgres.FreshPlan, s.IDs).Scan(&count)
		return count, err
	}
	if count, err = Count(ctx, db, s.Filter, MaxBulkResend+1); count > MaxBulkResend {
		return 0, fault.New(fault.TooLarge, "More than a million notifications match. Narrow the filter and resend them in parts.")
	}
	return count, err
}

// next returns the ids of the batch after a cursor, and the cursor after that: zero at the end.
func (s Selection) next(ctx context.Context, db postgres.Querier, after listing.Cursor) ([]string, listing.Cursor, error) {
	if len(s.IDs) > 0 {
		ids, err := postgres.Collect(ctx, db, pgx.RowTo[string], `SELECT id FROM notifications WHERE id = ANY ($1)`, postgres.FreshPlan, s.IDs)
		return ids, listing.Cursor{}, err
	}
	page, err := List(ctx, db, s.Filter, listing.Request{After: after, Limit: listing.MaxLimit})
	ids := make([]string, len(page.Rows))
	for i, notification := range page.Rows {
		ids[i] = notification.ID
	}
	return ids, page.Next, err
}

// BulkResend resends many notifications as a task.
type BulkResend struct {
	service *Service
	kind    *tasks.Kind[Selection]
}

// NewBulkResend defines the kind of task, so it must come before the Register of runner.
func NewBulkResend(service *Service, runner *tasks.Service) *BulkResend {
	bulk := &BulkResend{service: service}
	bulk.kind = tasks.Define(runner, "notification.resend_all", bulk.run)
	return bulk
}

// Start queues the task.
func (b *BulkResend) Start(ctx context.Context, actor audit.Actor, selection Selection) (tasks.Task, error) {
	count, err := selection.Count(ctx, b.service.pool)
	if err != nil {
		return tasks.Task{}, err
	}
	if count == 0 {
		return tasks.Task{}, fault.New(fault.Conflict, "No notification matches any more, so there is nothing to resend.")
	}
	return b.kind.Start(ctx, actor, "Resend "+counted(count), count, selection)
}

type resendCursor struct {
	After    listing.Cursor
	Resent   int64
	Finished bool
}

func (b *BulkResend) run(ctx context.Context, progress *tasks.Progress, selection Selection) (tasks.Result, error) {
	selection = selection.Until(progress.CreatedAt)
	var cursor resendCursor
	err := progress.Resume(&cursor)
	for err == nil && !cursor.Finished {
		var ids []string
		err = pgx.BeginFunc(ctx, b.service.pool, func(tx pgx.Tx) (err error) {
			var next listing.Cursor
			if ids, next, err = selection.next(ctx, tx, cursor.After); err != nil {
				return err
			}
			resent, err := b.service.resend(ctx, tx, ids, false)
			if err != nil {
				return err
			}
			cursor = resendCursor{After: next, Resent: cursor.Resent + resent, Finished: next.IsZero()}
			return progress.Report(ctx, tx, progress.Done+int64(len(ids)), cursor)
		})
		if err == nil && !cursor.Finished {
			err = b.service.awaitAttempts(ctx, ids)
		}
	}
	sentence := fmt.Sprintf("Queued %s to be sent again.", counted(cursor.Resent))
	if skipped := progress.Done - cursor.Resent; skipped > 0 {
		sentence += fmt.Sprintf(" Skipped %d whose destination was removed or whose body was purged.", skipped)
	}
	return tasks.Result{Sentence: sentence, Link: "/notifications"}, err
}

// awaitAttempts paces a task by the app. A new credit then waits behind one batch
// and not behind a million, and a cancel stops what has not been sent.
func (s *Service) awaitAttempts(ctx context.Context, ids []string) error {
	for {
		if err := wait.For(ctx, bulkPoll); err != nil {
			return err
		}
		var err error
		ids, err = postgres.Collect(ctx, s.pool, pgx.RowTo[string], `
			SELECT id FROM notifications WHERE id = ANY ($1) AND status = 'pending' AND tries = 0
				AND destination = ANY (ARRAY(SELECT name FROM destinations WHERE NOT paused))`, postgres.FreshPlan, ids)
		if err != nil || len(ids) == 0 {
			return err
		}
	}
}

func counted(n int64) string { return plural.Count(n, "notification", "notifications") }
