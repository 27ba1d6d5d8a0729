package reconcile_test

import (
	"fmt"
	"testing"
	"time"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

func TestReachOfASourceWithoutASchedule(t *testing.T) {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(days int) time.Time { return start.AddDate(0, 0, days) }
	for name, c := range map[string]struct {
		windows [][2]int
		now     int
		want    string
	}{
		"new":                          {nil, 3, "gaps [], overdue false"},
		"never reconciled":             {nil, 40, "gaps [], overdue true"},
		"from before it was added":     {[][2]int{{-30, 20}}, 21, "gaps [], overdue false, through 20"},
		"only from before":             {[][2]int{{-60, -30}}, 1, "gaps [], overdue false, through -30"},
		"its first days are missing":   {[][2]int{{-9, -5}, {2, 20}}, 21, "gaps [[0 2]], overdue false, through 20"},
		"a stretch is missing":         {[][2]int{{0, 5}, {7, 20}}, 60, "gaps [[5 7]], overdue true, through 20"},
		"a gap too old to be repaired": {[][2]int{{0, 5}, {7, 200}}, 201, "gaps [], overdue false, through 200"},
	} {
		var covered []listing.Range
		for _, window := range c.windows {
			covered = append(covered, listing.Range{From: at(window[0]), To: at(window[1])})
		}
		reach := reconcile.ReachOf(&sources.Source{CreatedAt: start}, covered, at(c.now))
		var gaps [][2]int
		for _, gap := range reach.Gaps {
			gaps = append(gaps, [2]int{int(gap.From.Sub(start) / day), int(gap.To.Sub(start) / day)})
		}
		got := fmt.Sprintf("gaps %v, overdue %t", gaps, reach.Overdue)
		if !reach.Through.IsZero() {
			got += fmt.Sprint(", through ", int(reach.Through.Sub(start)/day))
		}
		if got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}
