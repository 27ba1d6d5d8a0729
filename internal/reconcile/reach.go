package reconcile

import (
	"context"
	"time"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// statementCycle is how old the newest statement of a source without a schedule may be: a month, and a week to fetch it.
const statementCycle = 38 * day

// Reach is how far complete runs have reconciled a source.
type Reach struct {
	// Through is the end of the latest window; zero if no run has covered any time.
	Through time.Time
	// Gaps are the stretches before Through that no run covered, since the source was added and for 90 days at most.
	Gaps []listing.Range
	// KnownOnly is set if every run asked by id, which finds no payment that is unknown here.
	KnownOnly bool
	// Overdue is set if the source has gone unreconciled for longer than its schedule explains.
	Overdue bool
}

// FindReach works out a source's Reach at a moment.
func FindReach(ctx context.Context, db postgres.Querier, source *sources.Source, now time.Time) (Reach, error) {
	covered, err := Coverage(ctx, db, source.Name, listing.Range{To: now}, ByLookup)
	if err != nil {
		return Reach{}, err
	}
	if len(covered) > 0 {
		return ReachOf(source, covered, now), nil
	}
	covered, err = Coverage(ctx, db, source.Name, listing.Range{To: now})
	reach := ReachOf(source, covered, now)
	reach.KnownOnly = len(covered) > 0
	return reach, err
}

// ReachOf works out a Reach from what Coverage returns.
func ReachOf(source *sources.Source, covered []listing.Range, now time.Time) (reach Reach) {
	next := source.CreatedAt
	if horizon := now.Add(-maxCatchUp); next.Before(horizon) {
		next = horizon
	}
	for _, window := range covered {
		if next.Before(window.From) {
			reach.Gaps = append(reach.Gaps, listing.Range{From: next, To: window.From})
		}
		if reach.Through = window.To; next.Before(window.To) {
			next = window.To
		}
	}
	allowed := statementCycle
	if !NextDue(source, now).IsZero() {
		// One missed run, or a provider whose lists lag, is no cause for alarm.
		allowed = 2*intervalOf(source) + day
	}
	reach.Overdue = now.Sub(next) > allowed
	return reach
}
