package listing_test

import (
	"net/url"
	"testing"
	"time"

	"tallyhook/internal/platform/listing"
)

func TestADayWithoutAMidnightStartsWhenTheClocksJump(t *testing.T) {
	zone, err := time.LoadLocation("America/Santiago")
	if err != nil {
		t.Fatal(err)
	}
	for day, want := range map[int]string{5: "2026-09-05T00:00:00-04:00", 6: "2026-09-06T01:00:00-03:00"} {
		start := listing.StartOfDay(2026, time.September, day, zone)
		parsed := listing.NewParams(url.Values{"from": {want[:len(time.DateOnly)]}}, zone).Time("from")
		if start.Format(time.RFC3339) != want || !parsed.Equal(start) {
			t.Errorf("day %d starts at %s, and as a parameter at %s, want %s", day, start, parsed, want)
		}
	}
}
