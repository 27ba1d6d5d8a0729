package reconcile

import (
	"context"
	"slices"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/sources"
)

const (
	gapHorizon = 60 * day
	minGap     = time.Hour
	// sureGap is a gap at any source, however quiet.
	sureGap = day
	// gapFactor is how many times longer than the source's usual pause a gap is.
	gapFactor = 8
	// gapMargin covers invoices that were created before a gap and paid within it.
	gapMargin = day
)

// Suggestion is a window to offer for a run by hand. It ends now.
type Suggestion struct {
	Since time.Time
	// Gap is the earliest unusual silence of the source that no run has covered; zero if there is none.
	Gap listing.Range
}

// Suggest returns the source's lookback, widened to cover a gap in its deliveries.
func (s *Service) Suggest(ctx context.Context, source *sources.Source) (Suggestion, error) {
	now := s.options.Now()
	suggestion := Suggestion{Since: now.Add(-time.Duration(source.LookbackDays) * day)}
	span := listing.Range{From: now.Add(-gapHorizon)}
	tallies, err := deliveries.Tallies(ctx, s.options.Pool, source.Name, span)
	if err != nil {
		return Suggestion{}, err
	}
	covered, err := Coverage(ctx, s.options.Pool, source.Name, span)
	if err != nil {
		return Suggestion{}, err
	}
	var heard []time.Time
	for _, tally := range tallies {
		if tally.Decision.Status() != deliveries.Rejected {
			heard = append(heard, tally.Start)
		}
	}
	suggestion.Gap = findGap(slices.CompactFunc(heard, time.Time.Equal), covered, now)
	if start := suggestion.Gap.From.Add(-gapMargin); !suggestion.Gap.From.IsZero() && start.Before(suggestion.Since) {
		suggestion.Since = start
	}
	return suggestion, nil
}

// findGap takes the starts of the buckets that hold a verified delivery, oldest first.
func findGap(heard []time.Time, covered []listing.Range, now time.Time) listing.Range {
	unusual := minGap
	if len(heard) > 1 {
		pauses := make([]time.Duration, len(heard)-1)
		for i := range pauses {
			pauses[i] = heard[i+1].Sub(heard[i])
		}
		slices.Sort(pauses)
		unusual = min(max(minGap, gapFactor*pauses[(len(pauses)-1)/2]), sureGap)
	}
	for i, start := range heard {
		silence := listing.Range{From: start.Add(deliveries.CountBucket), To: now}
		if i+1 < len(heard) {
			silence.To = heard[i+1]
		}
		uncovered := silence.To.Sub(silence.From)
		for _, window := range covered {
			uncovered -= max(0, min(window.To.Sub(silence.From), silence.To.Sub(silence.From))-max(0, window.From.Sub(silence.From)))
		}
		if uncovered >= unusual {
			return silence
		}
	}
	return listing.Range{}
}
