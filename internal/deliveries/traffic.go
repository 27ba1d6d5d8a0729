package deliveries

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Period is a stretch of time that ends with the present hour or day.
type Period string

// The periods.
const (
	LastDay   Period = "24h"
	LastWeek  Period = "7d"
	LastMonth Period = "30d"
)

// Periods lists every period.
func Periods() []Period { return []Period{LastDay, LastWeek, LastMonth} }

// slots cuts the period into the hours or days of now's zone, oldest first.
func (p Period) slots(now time.Time) []Slot {
	count := map[Period]int{LastDay: 24, LastWeek: 7, LastMonth: 30}[p]
	start := func(back int) time.Time {
		if p == LastDay {
			// Not Truncate(time.Hour), since some zones are half an hour off.
			return now.Truncate(time.Minute).Add(-time.Duration(now.Minute())*time.Minute - time.Duration(back)*time.Hour)
		}
		return listing.StartOfDay(now.Year(), now.Month(), now.Day()-back, now.Location())
	}
	slots := make([]Slot, count)
	for i := range slots {
		back := count - 1 - i
		slots[i] = Slot{Range: listing.Range{From: start(back), To: start(back - 1)}, Counts: map[Decision]int64{}}
	}
	return slots
}

// Slot is the deliveries of one hour or day.
type Slot struct {
	listing.Range
	// Counts are by decision, or Undecided. They include the Unstored.
	Counts   map[Decision]int64
	Unstored int64
}

// Traffic is the deliveries of a period.
type Traffic struct {
	Period Period
	Slots  []Slot
	// Counts and Total are of the deliveries that the history holds.
	Counts map[Decision]int64
	Total  int64
	// Unstored were received too, but were rejected past the limits or have been deleted since.
	Unstored int64
}

// Range is the whole of the period.
func (t Traffic) Range() listing.Range {
	return listing.Range{From: t.Slots[0].From, To: t.Slots[len(t.Slots)-1].To}
}

// FindTraffic counts a period in now's zone. Of the history it reads only the deliveries that have no decision yet.
func FindTraffic(ctx context.Context, db postgres.Querier, period Period, now time.Time) (Traffic, error) {
	traffic := Traffic{Period: period, Slots: period.slots(now), Counts: map[Decision]int64{}}
	slots, span := traffic.Slots, traffic.Range()
	// One statement, so that a delivery which is decided meanwhile counts once.
	tallies, err := postgres.Collect(ctx, db, pgx.RowToStructByName[Tally], facets.With()+`
		SELECT bucket AS start, decision, sum(stored)::bigint AS stored, sum(unstored)::bigint AS unstored
		FROM delivery_counts WHERE bucket >= $1 AND bucket < $2 GROUP BY 1, 2
		UNION ALL
		SELECT date_bin($3, received_at, 'epoch'), $4, count(*), 0
		FROM (SELECT * FROM facets WHERE decision = '' OFFSET 0) facets,
		     LATERAL (SELECT received_at FROM deliveries WHERE `+facets.Same()+` AND received_at >= $1 AND received_at < $2 OFFSET 0) waiting
		GROUP BY 1 ORDER BY 1`, span.From, span.To, CountBucket, Undecided)
	for _, tally := range tallies {
		for !tally.Start.Before(slots[0].To) {
			slots = slots[1:]
		}
		slots[0].Counts[tally.Decision] += tally.Stored + tally.Unstored
		slots[0].Unstored += tally.Unstored
		traffic.Counts[tally.Decision] += tally.Stored
		traffic.Total += tally.Stored
		traffic.Unstored += tally.Unstored
	}
	return traffic, err
}
