package chaos

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
)

// Parts divides a run into trials that share nothing, each with the next seed.
type Parts struct {
	Count int
	// AtOnce of them run side by side, since each spends much of its time waiting for a fault to end.
	AtOnce int
	// Upgrades of them, the first, start on the release.
	Upgrades int
}

// RunParts shares out the payments and faults of whole, and adds up the reports. An error in one part stops them all.
func RunParts(ctx context.Context, whole Options, parts Parts) (Report, error) {
	if parts.Count < 1 || parts.AtOnce < 1 || parts.Upgrades < 0 || parts.Upgrades > parts.Count {
		return Report{}, errors.New("a run needs at least one part, at least one at once, and no more upgrades than parts")
	}
	total := Report{Violations: Violations{}, Counts: map[string]int{}}
	var mu sync.Mutex
	trials, ctx := errgroup.WithContext(ctx)
	trials.SetLimit(parts.AtOnce)
	for _, options := range parts.of(whole) {
		trials.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			report, err := Run(ctx, options)
			if err != nil {
				return fmt.Errorf("%s%w", options.label, err)
			}
			mu.Lock()
			defer mu.Unlock()
			total.add(options.label, report)
			return nil
		})
	}
	err := trials.Wait()
	return total, err
}

func (p Parts) of(whole Options) []Options {
	all := make([]Options, p.Count)
	for i := range all {
		share := func(total int) int { return total*(i+1)/p.Count - total*i/p.Count }
		all[i] = whole
		all[i].Payments, all[i].Faults = share(whole.Payments), share(whole.Faults)
		all[i].Seed, all[i].Upgrade = whole.Seed+uint64(i), i < p.Upgrades
		if p.Count > 1 {
			all[i].label = fmt.Sprintf("seed %d: ", all[i].Seed)
		}
	}
	return all
}
