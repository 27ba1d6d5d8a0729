package reconcile

import (
	"context"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/sources"
)

// maxCatchUp is how far back a scheduled run reaches for time that no run has covered.
const maxCatchUp = 90 * day

// NextDue returns when the source's next scheduled run after now is due: a whole
// number of intervals after its creation. It is zero if the source has no schedule.
func NextDue(source *sources.Source, now time.Time) time.Time {
	interval := intervalOf(source)
	if interval <= 0 || source.Fetcher() == nil {
		return time.Time{}
	}
	return source.CreatedAt.Add(max(0, now.Sub(source.CreatedAt)).Truncate(interval) + interval)
}

func intervalOf(source *sources.Source) time.Duration {
	return time.Duration(source.ReconcileEveryHours) * time.Hour
}

// schedule queues the runs that are due. The database lets one server serve each
// due time; served only spares this one from asking again.
func (s *Service) schedule(ctx context.Context, served map[string]time.Time) error {
	set, err := s.options.Sources.Current(ctx)
	if err != nil {
		return err
	}
	for _, source := range set.All() {
		due := NextDue(source, s.options.Now()).Add(-intervalOf(source))
		if !due.After(source.CreatedAt) || due.Equal(served[source.Name]) {
			continue
		}
		done, err := s.queueScheduled(ctx, source, due)
		if err != nil {
			return err
		}
		if done {
			served[source.Name] = due
		}
	}
	return nil
}

// queueScheduled reports whether the due time has its run. It has none while another run is in the way.
func (s *Service) queueScheduled(ctx context.Context, source *sources.Source, due time.Time) (served bool, err error) {
	run, err := s.plan(source, audit.System, Request{})
	if err != nil {
		return false, err
	}
	uncovered, err := s.firstUncovered(ctx, source, run.Until.Add(-maxCatchUp))
	if err != nil {
		return false, err
	}
	// After an outage longer than the lookback, the window starts where the runs left off.
	if uncovered.Before(run.Since) {
		run.Since = uncovered
	}
	if _, err := insertRun(ctx, s.options.Pool, run, &due); err != nil {
		return false, err
	}
	err = s.options.Pool.QueryRow(ctx, `SELECT EXISTS (SELECT FROM runs WHERE source = $1 AND due_at = $2)`, source.Name, due).Scan(&served)
	return served, err
}

// firstUncovered is the earliest moment of the source's life, from horizon on, that no complete run took in.
func (s *Service) firstUncovered(ctx context.Context, source *sources.Source, horizon time.Time) (time.Time, error) {
	start := horizon
	if source.CreatedAt.After(horizon) {
		start = source.CreatedAt
	}
	covered, err := Coverage(ctx, s.options.Pool, source.Name, listing.Range{From: start})
	if len(covered) > 0 && !covered[0].From.After(start) {
		return covered[0].To, err
	}
	return start, err
}
