package notify

import (
	"context"
	"fmt"
	"time"

	"tallyhook/internal/postgres"
)

// PurgeBodies drops up to limit forwarded bodies and up to limit replies that are
// older than before, and returns how many it dropped: call it until that is zero.
// It spares pending notifications, and the bodies of payment notifications, which
// can therefore always be resent.
func (s *Service) PurgeBodies(ctx context.Context, before time.Time, limit int) (int64, error) {
	bodies, err := s.pool.Exec(ctx, `
		UPDATE notifications SET body = NULL WHERE seq = ANY (ARRAY(
			SELECT seq FROM notifications WHERE forwarded AND body IS NOT NULL AND status <> 'pending' AND created_at < $1
			ORDER BY created_at LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED))`, postgres.FreshPlan, before, limit)
	if err != nil {
		return 0, fmt.Errorf("purge forwarded bodies: %w", err)
	}
	replies, err := s.pool.Exec(ctx, `
		UPDATE notification_attempts SET reply = NULL WHERE ctid = ANY (ARRAY(
			SELECT ctid FROM notification_attempts a
			WHERE reply IS NOT NULL AND at < $1 AND (SELECT status FROM notifications WHERE seq = a.notification_seq) <> 'pending'
			ORDER BY at LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED))`, postgres.FreshPlan, before, limit)
	if err != nil {
		return 0, fmt.Errorf("purge replies: %w", err)
	}
	return bodies.RowsAffected() + replies.RowsAffected(), nil
}
