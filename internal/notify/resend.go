package notify

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// canResend is the condition on a notification that has both a body and a destination.
const canResend = `body IS NOT NULL AND destination = ANY (ARRAY(SELECT name FROM destinations WHERE NOT removed))`

// Resend makes a notification due now, under its id, with its retries ahead of it again.
func (s *Service) Resend(ctx context.Context, actor audit.Actor, id string) (notification Notification, err error) {
	err = pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if notification, err = Get(ctx, tx, id); err != nil {
			return err
		}
		resent, err := s.resend(ctx, tx, []string{id}, false)
		switch {
		case err != nil:
			return err
		case resent == 0 && notification.Purged:
			return fault.New(fault.Conflict, "This event's body was purged or erased, so it cannot be resent.")
		case resent == 0:
			return fault.New(fault.Conflict, "The destination %q was removed. Add one with that name to resend its notifications.", notification.Destination)
		}
		if notification, err = Get(ctx, tx, id); err != nil {
			return err
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "notification.resend", Subject: "notification " + id})
	})
	return notification, err
}

// resend returns how many of the notifications are now due. Each gets an attempt
// that starts after this, even if one is under way: a repeat is safer than a gap.
// Those in order fall due at one instant, so that a sender takes them oldest first.
func (s *Service) resend(ctx context.Context, tx pgx.Tx, ids []string, inOrder bool) (int64, error) {
	tag, err := tx.Exec(ctx, `
		UPDATE notifications SET status = 'pending', tries = 0, resends = resends + 1, in_order = $2,
			next_attempt_at = CASE WHEN $2 THEN now() ELSE least(next_attempt_at, now()) END
		WHERE seq = ANY (ARRAY(
			SELECT seq FROM notifications
			WHERE id = ANY ($1) AND `+canResend+`
			ORDER BY seq FOR NO KEY UPDATE))`, postgres.FreshPlan, ids, inOrder)
	if err != nil {
		return 0, fmt.Errorf("resend notifications: %w", err)
	}
	return tag.RowsAffected(), s.wakeDue(ctx, tx)
}
