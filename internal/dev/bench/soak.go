package bench

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

const soakReports = 10

// Soak keeps the server under full load and reports its resident memory as time passes.
func (r *Rig) Soak(ctx context.Context, duration time.Duration) (err error) {
	s, err := r.startOnEmpty(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()

	var result run
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		result, err = s.creditLoad(ctx, "", duration)
		return err
	})
	group.Go(func() error { return r.watchMemory(ctx, s, duration) })
	if err := group.Wait(); err != nil {
		return err
	}
	r.printf("%d acknowledged (%.0f/s, p99 %s), %d not; credited %.0f/s\n",
		result.acknowledged, result.rate(), result.p99.Round(time.Millisecond), result.refused, result.credited)
	return nil
}

func (r *Rig) watchMemory(ctx context.Context, s *server, duration time.Duration) error {
	started := time.Now()
	for report := range soakReports {
		end := duration * time.Duration(report+1) / soakReports
		var samples []float64
		for len(samples) == 0 || time.Since(started) < end {
			time.Sleep(time.Second)
			resident, err := s.residentMB(ctx)
			if err != nil {
				return err
			}
			samples = append(samples, resident)
		}
		r.printf("to %8s: median %.0f MB, most %.0f MB\n", end, percentile(samples, 50), slices.Max(samples))
	}
	return nil
}
