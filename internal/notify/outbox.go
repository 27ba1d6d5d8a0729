package notify

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/postgres"
)

// fetchDue returns the next due notifications that the sender has room for.
func (s *sender) fetchDue(ctx context.Context) (due []outgoing, err error) {
	held, room := make([]int64, 0, len(s.held)), maxHeldBytes
	for seq, size := range s.held {
		held, room = append(held, seq), room-size
	}
	if len(held) > maxHeld*3/4 || room <= 0 {
		return nil, nil
	}
	// A backlog outruns the table's statistics, and the planner would then read and sort all of it for each batch.
	err = pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{BeginQuery: `BEGIN; SET LOCAL enable_sort = off`}, func(tx pgx.Tx) error {
		due, err = postgres.Collect(ctx, tx, pgx.RowToStructByName[outgoing], `
			SELECT `+outgoingColumns+` FROM (
				SELECT *, sum(length(body)) OVER (ORDER BY next_attempt_at, seq) - length(body) AS bytes_before FROM (
					SELECT * FROM notifications
					WHERE destination = $1 AND next_attempt_at <= now() AND seq <> ALL ($2)
					ORDER BY next_attempt_at, seq LIMIT $3) due) sized
			WHERE bytes_before < $4 ORDER BY next_attempt_at, seq`, postgres.FreshPlan, s.name, held, maxHeld-len(held), room)
		if err != nil || len(due) == 0 {
			return err
		}
		// A notification that a failover then lost would be made again, and reach the app under a second id.
		return postgres.AwaitStandby(ctx, tx)
	})
	return due, err
}

// hasWorkSoon reports whether a retry falls due before the sweep would notice it.
func (s *sender) hasWorkSoon(ctx context.Context) (soon bool, err error) {
	err = s.pool.QueryRow(ctx, `
		SELECT coalesce(min(next_attempt_at) < now() + $2::interval, false) FROM notifications WHERE destination = $1`,
		postgres.FreshPlan, s.name, sweepInterval).Scan(&soon)
	return soon, err
}

// failPending fails the notifications of a removed destination, unless its name comes into use again.
func (s *sender) failPending(ctx context.Context) error {
	for {
		tag, err := s.pool.Exec(ctx, `
			UPDATE notifications SET status = 'failed', next_attempt_at = NULL, error = 'The destination was removed.'
			WHERE status = 'pending' AND (SELECT removed FROM destinations WHERE name = $1) AND seq = ANY (ARRAY(
				SELECT seq FROM notifications WHERE destination = $1 AND next_attempt_at IS NOT NULL LIMIT 1000))`, postgres.FreshPlan, s.name)
		if err != nil || tag.RowsAffected() == 0 {
			return err
		}
	}
}

// record writes the unwritten outcomes in one transaction. If that fails they are
// kept for one more try, since each that is lost means a repeat for the app.
func (s *sender) record(ctx context.Context) error {
	if len(s.unwritten) == 0 {
		return nil
	}
	outcomes := s.unwritten
	err := pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if err := s.recordAttempts(ctx, tx, outcomes); err != nil {
			return err
		}
		return s.recordHealth(ctx, tx, outcomes)
	})
	if err != nil {
		return fmt.Errorf("record attempts: %w", err)
	}
	for _, outcome := range outcomes {
		delete(s.held, outcome.notification.Seq)
	}
	s.unwritten, s.lastWorkAt = nil, time.Now()
	return nil
}

func (s *sender) recordAttempts(ctx context.Context, tx pgx.Tx, outcomes []outcome) error {
	n := len(outcomes)
	seqs, waits, durations := make([]int64, n), make([]int64, n), make([]int64, n)
	resends, codes := make([]int, n), make([]int, n)
	statuses, urls, failures := make([]string, n), make([]string, n), make([]string, n)
	times, replies := make([]time.Time, n), make([][]byte, n)
	for i, outcome := range outcomes {
		notification, attempt := outcome.notification, outcome.attempt
		status, wait := afterAttempt(s.options.RetrySchedule, notification.Tries, attempt)
		if status == Failed && !attempt.gone() {
			s.options.Logger.WarnContext(ctx, "notification failed after its last retry",
				"notification", notification.ID, "destination", s.name, "error", attempt.Error)
		}
		seqs[i], resends[i], statuses[i], waits[i] = notification.Seq, notification.Resends, string(status), wait.Microseconds()
		times[i], urls[i], codes[i], failures[i] = attempt.At, attempt.URL, attempt.Code, attempt.Error
		durations[i], replies[i] = attempt.Duration.Microseconds(), attempt.Reply
	}
	// Bulk resend locks the same rows; both take them in order.
	if _, err := tx.Exec(ctx, `SELECT FROM notifications WHERE seq = ANY ($1) ORDER BY seq FOR NO KEY UPDATE`, postgres.FreshPlan, seqs); err != nil {
		return err
	}
	// An attempt is always kept, but does not decide the status of a notification
	// that was resent, or settled by another sender, while it was under way.
	// Nor does a 410: the notification keeps its retries and its place, for when the destination is resumed.
	const decides = `n.resends = o.resends AND o.code <> 410 AND (n.status = 'pending' OR o.status = 'delivered')`
	_, err := tx.Exec(ctx, `
		WITH attempted AS (
			UPDATE notifications n SET attempts = n.attempts + 1,
				attempted_at = o.at, url = o.url, code = o.code, duration_us = o.duration_us, error = o.error,
				tries = CASE WHEN `+decides+` THEN n.tries + 1 ELSE n.tries END,
				in_order = n.in_order AND NOT (`+decides+`),
				status = CASE WHEN `+decides+` THEN o.status ELSE n.status END,
				next_attempt_at = CASE WHEN NOT (`+decides+`) THEN n.next_attempt_at
					WHEN o.status = 'pending' THEN now() + o.wait_us * interval '1 microsecond' END
			FROM unnest($1::bigint[], $2::integer[], $3::text[], $4::bigint[], $5::timestamptz[], $6::text[],
				$7::integer[], $8::bigint[], $9::text[], $10::bytea[])
				AS o (seq, resends, status, wait_us, at, url, code, duration_us, error, reply)
			WHERE n.seq = o.seq AND n.seq = ANY ($1)
			RETURNING n.seq, n.attempts, o.at, o.url, o.code, o.duration_us, o.error, nullif(o.reply, ''))
		INSERT INTO notification_attempts (notification_seq, number, at, url, code, duration_us, error, reply)
		SELECT * FROM attempted`,
		postgres.FreshPlan, seqs, resends, statuses, waits, times, urls, codes, durations, failures, replies)
	return err
}
