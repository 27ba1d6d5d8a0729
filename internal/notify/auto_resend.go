package notify

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// retrySoon is how near retries must be to make a resend needless. Without it, an
// app that drops one request in a hundred would start a task every few seconds.
const retrySoon = time.Minute

// probeSize is more than one, because the oldest notification may be one that the app always refuses.
const probeSize = 3

func scanOutage(row pgx.CollectableRow) (Missed, error) {
	missed := Missed{Automatic: true}
	err := row.Scan(&missed.Destination, &missed.First)
	return missed, err
}

// probe gives each failing destination with AutoResend one more attempt, in order, at the oldest notifications
// that it missed. A quiet shop's recovery would otherwise go unnoticed until the next payment.
func (s *Service) probe(ctx context.Context, tx pgx.Tx) error {
	outages, err := postgres.Collect(ctx, tx, scanOutage, `
		UPDATE destinations SET probe_at = NULL WHERE name = ANY (ARRAY(
			SELECT name FROM destinations WHERE auto_resend AND probe_at < now() AND missed_from IS NOT NULL AND NOT paused FOR NO KEY UPDATE SKIP LOCKED))
		RETURNING name, missed_from`)
	if err != nil {
		return fmt.Errorf("find destinations to probe: %w", err)
	}
	for _, missed := range outages {
		// The attempt is given back beforehand, so that it uses up no retry. A sender
		// locks the notification before the destination, so this must not wait for it.
		where := missed.where()
		_, err := tx.Exec(ctx, `
			UPDATE notifications SET status = 'pending', next_attempt_at = now(), tries = greatest(tries - 1, 0), in_order = true
			WHERE seq = ANY (ARRAY(SELECT seq FROM notifications`+where.SQL()+` ORDER BY seq LIMIT `+where.Arg(probeSize)+` FOR NO KEY UPDATE SKIP LOCKED))
				AND (status = 'failed' OR next_attempt_at > now())`, where.Args()...)
		if err != nil {
			return fmt.Errorf("probe %s: %w", missed.Destination, err)
		}
	}
	return nil
}

// resendToRecovered closes the outage of each destination that answers again, with a resend if it has AutoResend.
func (s *Service) resendToRecovered(ctx context.Context) error {
	const recovered = `missed_from IS NOT NULL AND failing_since IS NULL AND NOT paused`
	if _, err := s.pool.Exec(ctx, `UPDATE destinations SET missed_from = NULL WHERE NOT auto_resend AND `+recovered); err != nil {
		return err
	}
	outages, err := postgres.Collect(ctx, s.pool, scanOutage, `SELECT name, missed_from FROM destinations WHERE auto_resend AND `+recovered)
	if err != nil {
		return err
	}
	for _, missed := range outages {
		tally, err := s.PlanResend(ctx, missed)
		if err == nil && (tally.Failed > 0 || time.Until(postgres.OrZero(tally.LastRetry)) > retrySoon) {
			_, err = s.ResendInOrder(ctx, audit.System, missed)
		}
		switch {
		case err == nil:
			_, err = s.pool.Exec(ctx, `UPDATE destinations SET missed_from = NULL WHERE name = $1 AND missed_from = $2 AND `+recovered, missed.Destination, missed.First)
		case fault.KindOf(err) != fault.Internal:
			continue // Another resend is under way, or an admin has just changed the destination. A later sweep looks again.
		}
		if err != nil {
			return fmt.Errorf("resend to %s: %w", missed.Destination, err)
		}
	}
	return nil
}
