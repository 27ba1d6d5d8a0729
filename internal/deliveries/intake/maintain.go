package intake

import (
	"context"
	"errors"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/wait"
)

const (
	foldEvery = 10 * time.Second
	// rejectedKeptFor is how long rejected deliveries are safe from being pushed out by newer ones.
	rejectedKeptFor = 7 * 24 * time.Hour
	evictBatch      = 5000
)

// maintain keeps the delivery counts and the flood guard up to date.
func (s *Service) maintain(ctx context.Context) {
	var folded time.Time
	for ctx.Err() == nil {
		// Rejections that are only counted never reach the version check, so the cache is refreshed here too.
		_, err := s.deps.Sources.Current(ctx)
		if err == nil {
			err = errors.Join(s.countUnstored(ctx), s.storeRefusals(ctx))
		}
		if time.Since(folded) > foldEvery {
			folded = time.Now()
			wait.LogError(ctx, s.options.Logger, "tidying the delivery history", errors.Join(err, s.foldCounts(ctx), s.measureRejected(ctx)))
		}
		_ = wait.For(ctx, time.Second)
	}
}

func (s *Service) countUnstored(ctx context.Context) error {
	for key, count := range s.flood.takeUnstored() {
		_, err := s.deps.Pool.Exec(ctx, `
			INSERT INTO delivery_count_changes VALUES (date_bin('15 minutes', $1::timestamptz, 'epoch'), $2, $3, 0, $4)`,
			s.options.Now(), key.source, key.decision, count)
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) foldCounts(ctx context.Context) error {
	_, err := s.deps.Pool.Exec(ctx, `
		WITH taken AS (
			DELETE FROM delivery_count_changes WHERE (SELECT pg_try_advisory_xact_lock(hashtext('delivery counts'), 0)) RETURNING *)
		INSERT INTO delivery_count_totals AS total
		SELECT bucket, source, decision, sum(stored), sum(unstored) FROM taken GROUP BY 1, 2, 3
		ON CONFLICT (bucket, source, decision)
		DO UPDATE SET stored = total.stored + excluded.stored, unstored = total.unstored + excluded.unstored`)
	return err
}

// measureRejected tells the flood guard what is stored. When the room is nearly
// gone it deletes old rejections, so that one flood does not blind us for good.
func (s *Service) measureRejected(ctx context.Context) error {
	var used int64
	err := s.deps.Pool.QueryRow(ctx, `SELECT coalesce(sum(size + $1), 0) FROM deliveries WHERE status = 'rejected'`, rowOverhead).Scan(&used)
	if err != nil {
		return err
	}
	labels, err := deliveries.RejectedLabels(ctx, s.deps.Pool)
	if err != nil {
		return err
	}
	s.flood.observe(used, labels)
	if used < s.options.RejectedBytes/10*9 {
		return nil
	}
	return deliveries.EvictRejected(ctx, s.deps.Pool, s.options.Now().Add(-rejectedKeptFor), evictBatch)
}
