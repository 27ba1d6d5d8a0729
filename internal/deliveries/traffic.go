package deliveries

import (
	"context"
	"time"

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
		return time.Date(now.Year(), now.Month(), now.Day()-back, 0, 0, 0, 0, now.Location())
	}
	slots := make([]Slot, count)
	for i := range slots {
		back := count - 1 - i
		slots[i] = Slot{Range: listing.Range{From: start(back), To: start(back - 1)}, Counts: map[Decision]int64{}}
	}
	return slots
}

// Slot is the deliveries of one hour or day, by decision.
type Slot struct {
	listing.Range
	Counts map[Decision]int64
}

// Traffic is the deliveries of a period that have a decision.
type Traffic struct {
	Period Period
	Slots  []Slot
	Counts map[Decision]int64
	Total  int64
	// Unstored are part of the counts, but not of the history.
	Unstored int64
}

// FindTraffic counts a period in now's zone, without reading the history.
func FindTraffic(ctx context.Context, db postgres.Querier, period Period, now time.Time) (Traffic, error) {
	traffic := Traffic{Period: period, Slots: period.slots(now), Counts: map[Decision]int64{}}
	slots := traffic.Slots
	tallies, err := Tallies(ctx, db, "", listing.Range{From: slots[0].From, To: slots[len(slots)-1].To})
	for _, tally := range tallies {
		for !tally.Start.Before(slots[0].To) {
			slots = slots[1:]
		}
		count := tally.Stored + tally.Unstored
		slots[0].Counts[tally.Decision] += count
		traffic.Counts[tally.Decision] += count
		traffic.Total += count
		traffic.Unstored += tally.Unstored
	}
	return traffic, err
}
