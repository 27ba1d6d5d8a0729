package notify

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
)

// maxProbeWait is the longest that a failing destination with AutoResend goes untried.
const maxProbeWait = 15 * time.Minute

// recordHealth keeps the destination's run of failures, which a success ends.
func (s *sender) recordHealth(ctx context.Context, tx pgx.Tx, outcomes []outcome) error {
	outcomes = slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return o.attempt.unfit })
	if len(outcomes) == 0 {
		return nil
	}
	succeeded, failures := false, 0
	var missed []int64
	for _, outcome := range outcomes {
		if outcome.attempt.Succeeded() {
			succeeded, failures = true, 0
		} else {
			failures, missed = failures+1, append(missed, outcome.notification.Seq)
		}
	}
	// Probes start at the pace of the first retry, and slow down to a tenth of the outage so far.
	last := outcomes[len(outcomes)-1].attempt
	tag, err := tx.Exec(ctx, `
		UPDATE destinations SET last_error = $4, url_untried = false,
			failures = $3::bigint + CASE WHEN $2 THEN 0 ELSE failures END,
			failing_since = CASE WHEN $3 = 0 THEN NULL WHEN $2 THEN now() ELSE coalesce(failing_since, now()) END,
			delivered_at = CASE WHEN $2 THEN now() ELSE delivered_at END,
			missed_from = least(missed_from, (SELECT min(seq) FROM unnest($5::bigint[]) seq)),
			probe_at = CASE WHEN $3 > 0 THEN now() + greatest($6::interval, least((now() - coalesce(failing_since, now())) / 10, $7::interval)) END
		WHERE name = $1 AND url = $8 AND NOT removed`,
		s.name, succeeded, failures, last.Error, missed, max(min(s.options.RetrySchedule[0], maxProbeWait), last.retryAfter), maxProbeWait, last.URL)
	if err == nil && tag.RowsAffected() == 0 {
		// The URL was replaced while these attempts were under way. They say nothing of the new one, which is still owed what they missed.
		_, err = tx.Exec(ctx, `
			UPDATE destinations SET delivered_at = CASE WHEN $2 THEN now() ELSE delivered_at END,
				missed_from = least(missed_from, (SELECT min(seq) FROM unnest($3::bigint[]) seq))
			WHERE name = $1 AND NOT removed`, s.name, succeeded, missed)
	}
	if err != nil {
		return err
	}
	if index := slices.IndexFunc(outcomes, func(o outcome) bool { return o.attempt.gone() }); index >= 0 {
		return s.pauseAsGone(ctx, tx, outcomes[index].attempt.URL)
	}
	return nil
}

// pauseAsGone does what Standard Webhooks asks on a 410. An answer from a URL that has since been replaced does not count.
func (s *sender) pauseAsGone(ctx context.Context, tx pgx.Tx, url string) error {
	tag, err := tx.Exec(ctx, `UPDATE destinations SET paused = true, gone_at = now() WHERE name = $1 AND url = $2 AND NOT paused AND NOT removed`, s.name, url)
	if err != nil || tag.RowsAffected() == 0 {
		return err
	}
	return audit.Record(ctx, tx, audit.Action{
		Actor: audit.System, Name: "destination.pause", Subject: destinationSubject(s.name), Reason: "It answered 410 Gone.",
	})
}

// recordPing ends a destination's run of failures, since its app has answered a ping.
func (s *Service) recordPing(ctx context.Context, destination Destination) error {
	_, err := s.pool.Exec(ctx, `
		UPDATE destinations SET failures = 0, failing_since = NULL, last_error = '', probe_at = NULL, url_untried = false
		WHERE name = $1 AND url = $2`, destination.Name, destination.URL)
	if err != nil {
		return err
	}
	return s.resendToRecovered(ctx)
}
