package api

import (
	"time"

	"tallyhook/internal/platform/listing"
)

func timeInUTC(at *time.Time) *time.Time {
	if at == nil {
		return nil
	}
	return new(at.UTC())
}

func milliseconds(duration time.Duration) float64 { return float64(duration.Microseconds()) / 1000 }

func isDryRun(params *listing.Params) bool {
	return listing.Choice(params, "dry_run", []string{"true", "false"}) == "true"
}
