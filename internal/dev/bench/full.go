package bench

import (
	"context"
	"fmt"
	"path/filepath"
	"time"
)

// Full compares the rate on a database that holds many deliveries with the rate on an empty one. Each has a PostgreSQL of its own, and only
// one of them runs at a time. So every run starts just after a checkpoint, with nothing in PostgreSQL's buffers, and neither slows the other.
func (r *Rig) Full(ctx context.Context, deliveries int, duration time.Duration) error {
	if _, err := r.filledDatabase(ctx, deliveries); err != nil {
		return err
	}
	results, err := r.interleave(ctx, duration,
		contender{"empty", func(ctx context.Context, duration time.Duration) (run, error) {
			if err := r.startPostgres(ctx, filepath.Join(r.scratch, "empty")); err != nil {
				return run{}, err
			}
			return r.onEmpty(r.binary, measurePlain)(ctx, duration)
		}},
		contender{fmt.Sprint(deliveries, " stored"), func(ctx context.Context, duration time.Duration) (run, error) {
			if err := r.startPostgres(ctx, r.dataDir); err != nil {
				return run{}, err
			}
			full, err := r.filledDatabase(ctx, deliveries)
			if err != nil {
				return run{}, err
			}
			return measureOn(ctx, r.binary, full, duration, measurePlain)
		}})
	if err != nil {
		return err
	}
	r.printf("\ncredited: %.2f x the empty database (target 0.8)\n", results[1].credited/results[0].credited)
	return nil
}
