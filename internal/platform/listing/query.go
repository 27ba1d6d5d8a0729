package listing

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/platform/fault"
)

// ZoneOf is the zone that the query's tz names, or else fallback.
func ZoneOf(query url.Values, fallback *time.Location) (*time.Location, error) {
	name := strings.TrimSpace(query.Get("tz"))
	if name == "" {
		return fallback, nil
	}
	zone, err := time.LoadLocation(strings.ReplaceAll(name, " ", "+")) // An unescaped "+" arrives as a space.
	if err != nil || name == "Local" {
		return nil, fault.New(fault.Invalid, "tz must be the name of a time zone, such as UTC or Europe/Istanbul.")
	}
	return zone, nil
}

// RequireKnown is for bulk work, where a misspelt filter must not select everything.
func RequireKnown(query url.Values, known ...string) error {
	for name := range query {
		if !slices.Contains(known, name) {
			return fault.New(fault.Invalid, "%.50q is not a filter. Use %s.", name, strings.Join(known, ", "))
		}
	}
	return nil
}
