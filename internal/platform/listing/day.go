package listing

import "time"

// StartOfDay is midnight, or the moment that clocks jump past it. For a midnight
// that is skipped, time.Date may give an hour of the day before.
func StartOfDay(year int, month time.Month, day int, zone *time.Location) time.Time {
	start := time.Date(year, month, day, 0, 0, 0, 0, zone)
	if start.Hour() > 12 {
		_, start = start.ZoneBounds()
	}
	return start
}
