package notify

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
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

// until leaves out what is made from the given time on.
func (s Selection) until(end time.Time) Selection {
	if to := s.Filter.Range.To; len(s.IDs) == 0 && !end.IsZero() && (to.IsZero() || end.Before(to)) {
		s.Filter.Range.To = end
	}
	return s
}

// Count returns the size of the selection, or a fault if one task cannot resend it.
func (s Selection) Count(ctx context.Context, db postgres.Querier) (int64, error) {
	seqs, err := s.oldestFirst(ctx, db)
	return int64(len(seqs)), err
}

// oldestFirst returns the Seq of each selected notification, or a fault if one task cannot resend them.
func (s Selection) oldestFirst(ctx context.Context, db postgres.Querier) ([]int64, error) {
	if len(s.IDs) > listing.MaxLimit {
		return nil, fault.New(fault.TooLarge, "Select at most %d notifications, or resend by a filter.", listing.MaxLimit)
	}
	for _, id := range s.IDs {
		if !isPlainText(id) {
			return nil, fault.New(fault.Invalid, "%q is not the id of a notification.", id)
		}
	}
	if len(s.IDs) > 0 {
		return postgres.Collect(ctx, db, pgx.RowTo[int64], `SELECT seq FROM notifications WHERE id = ANY ($1) ORDER BY created_at, seq`, postgres.FreshPlan, s.IDs)
	}
	// The inner LIMIT keeps each group a scan of its own index range.
	matching, args := s.Filter.matching(func(where *listing.Where) string {
		return fmt.Sprintf("%s ORDER BY created_at, seq LIMIT %d", where.SQL(), MaxBulkResend+1)
	})
	seqs, err := postgres.Collect(ctx, db, pgx.RowTo[int64], fmt.Sprintf(
		`SELECT seq FROM (SELECT * FROM (%s) matching LIMIT %d) counted ORDER BY created_at, seq`, matching, MaxBulkResend+1), args...)
	if len(seqs) > MaxBulkResend {
		return nil, fault.New(fault.TooLarge, "More than a million notifications match. Narrow the filter and resend them in parts.")
	}
	return seqs, err
}

// BulkResend resends many notifications as a task.
type BulkResend struct {
	service *Service
	kind    *tasks.Kind[Selection]
}

// NewBulkResend defines the kind of task, so it must come before the Register of runner.
func NewBulkResend(service *Service, runner *tasks.Service) *BulkResend {
	bulk := &BulkResend{service: service}
	bulk.kind = tasks.Define(runner, "notification.resend_all", auth.Replay, bulk.run)
	return bulk
}

// Start queues a task over what the selection holds now.
func (b *BulkResend) Start(ctx context.Context, actor audit.Actor, selection Selection) (tasks.Task, error) {
	seqs, err := selection.oldestFirst(ctx, b.service.pool)
	if err != nil {
		return tasks.Task{}, err
	}
	if len(seqs) == 0 {
		return tasks.Task{}, fault.New(fault.Conflict, "No notification matches any more, so there is nothing to resend.")
	}
	return b.kind.StartOn(ctx, actor, "Resend "+counted(int64(len(seqs))), selection, seqs)
}

// Prepare counts the notifications of a selection that can be resent, and keeps them for Confirm.
func (b *BulkResend) Prepare(ctx context.Context, actor audit.Actor, selection Selection) (tasks.Confirmation[Selection], error) {
	seqs, err := selection.oldestFirst(ctx, b.service.pool)
	if err != nil {
		return tasks.Confirmation[Selection]{}, err
	}
	seqs, err = postgres.Collect(ctx, b.service.pool, pgx.RowTo[int64],
		`SELECT seq FROM notifications WHERE seq = ANY ($1) AND `+canResend+` ORDER BY created_at, seq`, postgres.FreshPlan, seqs)
	if err != nil {
		return tasks.Confirmation[Selection]{}, err
	}
	return b.kind.Prepare(ctx, actor, selection, seqs)
}

// Confirm queues a task over the notifications that Prepare counted.
func (b *BulkResend) Confirm(ctx context.Context, actor audit.Actor, confirmationID string) (tasks.Task, error) {
	confirmation, err := b.kind.Confirmation(ctx, actor, confirmationID)
	if err != nil {
		return tasks.Task{}, err
	}
	return b.kind.StartConfirmed(ctx, actor, "Resend "+counted(confirmation.Total), confirmation)
}

type resendCursor struct {
	// Position counts the task's rows that are done. Changed counts those of them that no longer matched.
	Position, Resent, Changed int64
	// After is how far an earlier release had come, newest first.
	After listing.Cursor
}

func (b *BulkResend) run(ctx context.Context, progress *tasks.Progress, selection Selection) (tasks.Result, error) {
	var cursor resendCursor
	if err := progress.Resume(&cursor); err != nil {
		return tasks.Result{}, err
	}
	err := b.kind.EnsureRows(ctx, progress, selection, func() ([]int64, error) {
		return selection.until(progress.CreatedAt).until(cursor.After.End()).oldestFirst(ctx, b.service.pool)
	})
	if err != nil {
		return tasks.Result{}, err
	}
	var queued []string
	for {
		seqs, err := progress.Rows(ctx, b.service.pool, cursor.Position, listing.MaxLimit)
		if err != nil || len(seqs) == 0 {
			return tasks.Result{Sentence: cursor.sentence(progress.Done), Link: "/notifications"}, err
		}
		if err := b.service.awaitAttempts(ctx, queued); err != nil {
			return tasks.Result{}, err
		}
		err = pgx.BeginFunc(ctx, b.service.pool, func(tx pgx.Tx) (err error) {
			// The status is the only part of a filter that a notification can stop matching.
			queued, err = postgres.Collect(ctx, tx, pgx.RowTo[string], `
				SELECT id FROM notifications WHERE seq = ANY ($1) AND $2 IN ('', status) ORDER BY seq FOR NO KEY UPDATE`,
				postgres.FreshPlan, seqs, string(selection.Filter.Status))
			if err != nil {
				return err
			}
			resent, err := b.service.resend(ctx, tx, queued, false)
			if err != nil {
				return err
			}
			cursor.Position += int64(len(seqs))
			cursor.Changed += int64(len(seqs) - len(queued))
			cursor.Resent += resent
			return progress.Report(ctx, tx, progress.Done+int64(len(seqs)), cursor)
		})
		if err != nil {
			return tasks.Result{}, err
		}
	}
}

func (c resendCursor) sentence(done int64) string {
	sentence := fmt.Sprintf("Queued %s to be sent again.", counted(c.Resent))
	if c.Changed > 0 {
		sentence += fmt.Sprintf(" Skipped %d that no longer matched the filter.", c.Changed)
	}
	if skipped := done - c.Resent - c.Changed; skipped > 0 {
		sentence += fmt.Sprintf(" Skipped %d whose destination was removed or whose body was purged.", skipped)
	}
	return sentence
}

// awaitAttempts paces a task by the app. A new credit then waits behind one batch
// and not behind a million, and a cancel stops what has not been sent.
func (s *Service) awaitAttempts(ctx context.Context, ids []string) error {
	for len(ids) > 0 {
		err := wait.For(ctx, bulkPoll)
		if err != nil {
			return err
		}
		ids, err = postgres.Collect(ctx, s.pool, pgx.RowTo[string], `
			SELECT id FROM notifications WHERE id = ANY ($1) AND status = 'pending' AND tries = 0
				AND destination = ANY (ARRAY(SELECT name FROM destinations WHERE NOT paused))`, postgres.FreshPlan, ids)
		if err != nil {
			return err
		}
	}
	return nil
}

func counted(n int64) string { return plural.Count(n, "notification", "notifications") }
