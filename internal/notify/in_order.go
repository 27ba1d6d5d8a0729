package notify

import (
	"context"
	"fmt"
	"net/http"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
	"tallyhook/internal/tasks"
)

// inOrderBatch is below maxInFlight, so that a batch waiting in line leaves room for new notifications.
const inOrderBatch = 25

// ResendUnderWay returns the id of the task that is resending to the destination in order, or zero.
func (d Destination) ResendUnderWay(ctx context.Context, db postgres.Querier) (int64, error) {
	if d.ResendTask == 0 {
		return 0, nil
	}
	task, err := tasks.Get(ctx, db, d.ResendTask)
	if fault.KindOf(err) == fault.NotFound || err == nil && task.Finished() {
		return 0, nil
	}
	return task.ID, err
}

// PlanResend counts what ResendInOrder would send, or says why it cannot start.
func (s *Service) PlanResend(ctx context.Context, missed Missed) (MissedTally, error) {
	destination, err := GetDestination(ctx, s.pool, missed.Destination)
	if err != nil {
		return MissedTally{}, err
	}
	if destination.Paused {
		return MissedTally{}, fault.New(fault.Conflict, "%s is paused. An admin must resume it first.", destination.Name)
	}
	switch task, err := destination.ResendUnderWay(ctx, s.pool); {
	case err != nil:
		return MissedTally{}, err
	case task != 0:
		return MissedTally{}, fault.New(fault.Conflict, "Task %d is already resending what %s missed.", task, destination.Name)
	}
	return missed.Tally(ctx, s.pool, MaxBulkResend)
}

// ResendInOrder queues a task that sends what a destination missed, oldest first and one at a time.
func (s *Service) ResendInOrder(ctx context.Context, actor audit.Actor, missed Missed) (tasks.Task, error) {
	tally, err := s.PlanResend(ctx, missed)
	if err != nil {
		return tasks.Task{}, err
	}
	if tally.Count == 0 {
		return tasks.Task{}, fault.New(fault.Conflict, "There is nothing that %s has missed and that can be resent.", missed.Destination)
	}
	missed.Last = tally.Last
	task, err := s.inOrder.Start(ctx, actor, fmt.Sprintf("Resend %s to %s in order", counted(tally.Count), missed.Destination), tally.Count, missed)
	if err != nil {
		return task, err
	}
	_, err = s.pool.Exec(ctx, `UPDATE destinations SET resend_task = greatest(resend_task, $2) WHERE name = $1`, missed.Destination, task.ID)
	return task, err
}

type inOrderCursor struct {
	// Batch is queued, and has yet to be counted. Next is the Seq after it.
	Batch     []string
	Next      int64
	Delivered int64
}

func (s *Service) runInOrder(ctx context.Context, progress *tasks.Progress, missed Missed) (tasks.Result, error) {
	cursor := inOrderCursor{Next: missed.First}
	if err := progress.Resume(&cursor); err != nil {
		return tasks.Result{}, err
	}
	for {
		delivered, unanswered, err := s.awaitBatch(ctx, cursor.Batch)
		if err != nil {
			return tasks.Result{}, err
		}
		cursor.Delivered += delivered
		done := progress.Done + int64(len(cursor.Batch))
		if err := s.checkGoOn(ctx, progress, missed.Destination, cursor, unanswered); err != nil {
			return tasks.Result{}, err
		}
		missed.First = cursor.Next
		err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) (err error) {
			if cursor.Batch, cursor.Next, err = s.queueBatch(ctx, tx, missed); err != nil {
				return err
			}
			return progress.Report(ctx, tx, done, cursor)
		})
		if err != nil || len(cursor.Batch) == 0 {
			sentence := fmt.Sprintf("Delivered %s to %s in order.", counted(cursor.Delivered), missed.Destination)
			if refused := done - cursor.Delivered; refused > 0 {
				sentence += fmt.Sprintf(" %d failed again, and went back to the first retry.", refused)
			}
			return tasks.Result{Sentence: sentence, Link: "/notifications?" + Filter{Destination: missed.Destination}.Values().Encode()}, err
		}
	}
}

// queueBatch makes the oldest of the missed notifications due, and returns their ids and the Seq after them.
func (s *Service) queueBatch(ctx context.Context, tx pgx.Tx, missed Missed) (ids []string, next int64, err error) {
	where := missed.where()
	err = tx.QueryRow(ctx, `
		SELECT array_agg(id), coalesce(max(seq) + 1, `+where.Arg(missed.First)+`)
		FROM (SELECT id, seq FROM notifications`+where.SQL()+` ORDER BY seq LIMIT `+where.Arg(inOrderBatch)+` FOR NO KEY UPDATE) batch`, where.Args()...).Scan(&ids, &next)
	if err == nil {
		_, err = s.resend(ctx, tx, ids, true)
	}
	return ids, next, err
}

// awaitBatch counts the notifications that the app took, and those for which it was not there to answer.
func (s *Service) awaitBatch(ctx context.Context, ids []string) (delivered, unanswered int64, err error) {
	if len(ids) == 0 {
		return 0, 0, nil
	}
	if err := s.awaitAttempts(ctx, ids); err != nil {
		return 0, 0, err
	}
	away := []int{0, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}
	err = s.pool.QueryRow(ctx, `
		SELECT count(*) FILTER (WHERE status = 'delivered'), count(*) FILTER (WHERE code = ANY ($2)) FROM notifications WHERE id = ANY ($1)`,
		postgres.FreshPlan, ids, away).Scan(&delivered, &unanswered)
	return delivered, unanswered, err
}

// checkGoOn returns a fault that ends the task, if there is a reason to. An app that
// refuses some notifications is none: they must not keep the later ones from it.
func (s *Service) checkGoOn(ctx context.Context, progress *tasks.Progress, name string, cursor inOrderCursor, unanswered int64) error {
	destination, err := GetDestination(ctx, s.pool, name)
	var reason string
	switch {
	case fault.KindOf(err) == fault.NotFound:
		reason = name + " was removed."
	case err != nil:
		return err
	case destination.Paused:
		reason = name + " was paused."
	case destination.ResendTask > progress.ID:
		reason = fmt.Sprintf("task %d has taken over.", destination.ResendTask)
	case unanswered > 0 && unanswered == int64(len(cursor.Batch)):
		reason = name + " is unavailable. " + destination.LastError
	default:
		return nil
	}
	return fault.New(fault.Conflict, "Stopped with %d of %d delivered, because %s", cursor.Delivered, progress.Total, reason)
}
