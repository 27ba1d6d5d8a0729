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

// checkCanResend says why a resend in order to a destination cannot start, if it cannot.
func (s *Service) checkCanResend(ctx context.Context, name string) error {
	destination, err := GetDestination(ctx, s.pool, name)
	if err != nil {
		return err
	}
	if destination.Paused {
		return fault.New(fault.Conflict, "%s is paused. An admin must resume it first.", destination.Name)
	}
	task, err := destination.ResendUnderWay(ctx, s.pool)
	if err == nil && task != 0 {
		return fault.New(fault.Conflict, "Task %d is already resending what %s missed.", task, destination.Name)
	}
	return err
}

// PlanResend counts what ResendInOrder would send, or says why it cannot start.
func (s *Service) PlanResend(ctx context.Context, missed Missed) (MissedTally, error) {
	if err := s.checkCanResend(ctx, missed.Destination); err != nil {
		return MissedTally{}, err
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
		return tasks.Task{}, fault.New(fault.Conflict, "There are no missed notifications to resend to %s.", missed.Destination)
	}
	missed.Last = tally.Seqs[tally.Count-1]
	task, err := s.inOrder.StartOn(ctx, actor, missed.title(tally.Count), missed, tally.Seqs)
	if err != nil {
		return task, err
	}
	return task, s.markResending(ctx, missed.Destination, task)
}

// PrepareResendInOrder is PlanResend, and keeps the counted notifications for ConfirmResendInOrder.
func (s *Service) PrepareResendInOrder(ctx context.Context, actor audit.Actor, missed Missed) (tally MissedTally, confirmationID string, err error) {
	if tally, err = s.PlanResend(ctx, missed); err != nil || tally.Count == 0 {
		return tally, "", err
	}
	missed.Last = tally.Seqs[tally.Count-1]
	confirmation, err := s.inOrder.Prepare(ctx, actor, missed, tally.Seqs)
	return tally, confirmation.ID, err
}

// ConfirmResendInOrder queues a task over the notifications that PrepareResendInOrder counted.
func (s *Service) ConfirmResendInOrder(ctx context.Context, actor audit.Actor, confirmationID string) (tasks.Task, error) {
	confirmation, err := s.inOrder.Confirmation(ctx, actor, confirmationID)
	if err != nil {
		return tasks.Task{}, err
	}
	missed := confirmation.Params
	if err := s.checkCanResend(ctx, missed.Destination); err != nil {
		return tasks.Task{}, err
	}
	task, err := s.inOrder.StartConfirmed(ctx, actor, missed.title(confirmation.Total), confirmation)
	if err != nil {
		return task, err
	}
	return task, s.markResending(ctx, missed.Destination, task)
}

func (m Missed) title(count int64) string {
	return fmt.Sprintf("Resend %s to %s in order", counted(count), m.Destination)
}

func (s *Service) markResending(ctx context.Context, destination string, task tasks.Task) error {
	_, err := s.pool.Exec(ctx, `UPDATE destinations SET resend_task = greatest(resend_task, $2) WHERE name = $1`, destination, task.ID)
	return err
}

type inOrderCursor struct {
	// Batch is queued, and has yet to be counted. Next is the Seq after it.
	Batch []string
	Next  int64
	// Position counts the task's rows that have had their turn. Skipped counts those of them that were no longer missed.
	Position, Skipped, Delivered int64
}

func (s *Service) runInOrder(ctx context.Context, progress *tasks.Progress, missed Missed) (tasks.Result, error) {
	cursor := inOrderCursor{Next: missed.First}
	if err := progress.Resume(&cursor); err != nil {
		return tasks.Result{}, err
	}
	missed.First = cursor.Next
	err := s.inOrder.EnsureRows(ctx, progress, missed, func() ([]int64, error) {
		tally, err := missed.Tally(ctx, s.pool, MaxBulkResend)
		return tally.Seqs, err
	})
	if err != nil {
		return tasks.Result{}, err
	}
	for {
		delivered, unanswered, err := s.awaitBatch(ctx, cursor.Batch)
		if err != nil {
			return tasks.Result{}, err
		}
		cursor.Delivered += delivered
		if err := s.checkGoOn(ctx, progress, missed.Destination, cursor, unanswered); err != nil {
			return tasks.Result{}, err
		}
		seqs, err := progress.Rows(ctx, s.pool, cursor.Position, inOrderBatch)
		if err != nil {
			return tasks.Result{}, err
		}
		err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) (err error) {
			done := progress.Done + int64(len(cursor.Batch))
			if cursor.Batch, err = s.queueBatch(ctx, tx, missed, seqs); err != nil {
				return err
			}
			skipped := int64(len(seqs) - len(cursor.Batch))
			cursor.Position, cursor.Skipped = cursor.Position+int64(len(seqs)), cursor.Skipped+skipped
			if len(seqs) > 0 {
				cursor.Next = seqs[len(seqs)-1] + 1
			}
			return progress.Report(ctx, tx, done+skipped, cursor)
		})
		if err != nil || len(seqs) == 0 {
			link := "/notifications?" + Filter{Destination: missed.Destination}.Values().Encode()
			return tasks.Result{Sentence: cursor.sentence(missed.Destination, progress.Done), Link: link}, err
		}
	}
}

func (c inOrderCursor) sentence(destination string, done int64) string {
	sentence := fmt.Sprintf("Delivered %s to %s in order.", counted(c.Delivered), destination)
	if refused := done - c.Delivered - c.Skipped; refused > 0 {
		sentence += fmt.Sprintf(" %d failed again, and went back to the first retry.", refused)
	}
	if c.Skipped > 0 {
		sentence += fmt.Sprintf(" Skipped %d that had been delivered, resent or purged in the meantime.", c.Skipped)
	}
	return sentence
}

// queueBatch makes those of the notifications due that are still missed, and returns their ids.
func (s *Service) queueBatch(ctx context.Context, tx pgx.Tx, missed Missed, seqs []int64) ([]string, error) {
	where := missed.where()
	where.Add(`seq = ANY (?)`, seqs)
	ids, err := postgres.Collect(ctx, tx, pgx.RowTo[string], `SELECT id FROM notifications`+where.SQL()+` ORDER BY seq FOR NO KEY UPDATE`, where.Args()...)
	if err == nil {
		_, err = s.resend(ctx, tx, ids, true)
	}
	return ids, err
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
