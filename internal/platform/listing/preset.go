package listing

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/platform/fault"
)

// Preset is a span of time that is named from the present, so that a bookmark of it stays current.
type Preset string

// The presets. Those of several days include today.
const (
	LastHour    Preset = "last_hour"
	Last24Hours Preset = "last_24_hours"
	Today       Preset = "today"
	Yesterday   Preset = "yesterday"
	Last7Days   Preset = "last_7_days"
	Last30Days  Preset = "last_30_days"
	ThisMonth   Preset = "this_month"
	LastMonth   Preset = "last_month"
	ThisYear    Preset = "this_year"
	LastYear    Preset = "last_year"
)

// CustomPeriod is what a form sends in place of a Preset when its from and to are meant.
const CustomPeriod = "custom"

// DayPresets lists the presets that are made of whole days.
func DayPresets() []Preset {
	return []Preset{Today, Yesterday, Last7Days, Last30Days, ThisMonth, LastMonth, ThisYear, LastYear}
}

// Presets lists every preset.
func Presets() []Preset { return append([]Preset{LastHour, Last24Hours}, DayPresets()...) }

// bounds are the from and to parameters of the preset, by the calendar of now's zone.
func (p Preset) bounds(now time.Time) (from, to string) {
	year, month, day := now.Date()
	// Only the date is wanted, and UTC has no midnight that a change of the clocks skips.
	date := func(year int, month time.Month, day int) string {
		return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
	}
	switch p {
	case LastHour:
		return now.Add(-time.Hour).UTC().Format(time.RFC3339), ""
	case Last24Hours:
		return now.Add(-24 * time.Hour).UTC().Format(time.RFC3339), ""
	case Today:
		return date(year, month, day), date(year, month, day+1)
	case Yesterday:
		return date(year, month, day-1), date(year, month, day)
	case Last7Days:
		return date(year, month, day-6), date(year, month, day+1)
	case Last30Days:
		return date(year, month, day-29), date(year, month, day+1)
	case ThisMonth:
		return date(year, month, 1), date(year, month+1, 1)
	case LastMonth:
		return date(year, month-1, 1), date(year, month, 1)
	case ThisYear:
		return date(year, 1, 1), date(year+1, 1, 1)
	case LastYear:
		return date(year-1, 1, 1), date(year, 1, 1)
	}
	return "", ""
}

// PeriodOf names the parameter that holds a Preset for a range: period for from, and paid_period for paid_from.
func PeriodOf(from string) string { return strings.TrimSuffix(from, "from") + "period" }

// rangeOf is the reverse of PeriodOf.
func rangeOf(name string) (from, to string, isPeriod bool) {
	prefix, isPeriod := strings.CutSuffix(name, "period")
	return prefix + "from", prefix + "to", isPeriod
}

// ExpandPresets returns query with the from and to of each Preset in its place. now is in the business zone.
func ExpandPresets(query url.Values, now time.Time) (expanded url.Values, err error) {
	expanded = maps.Clone(query)
	for name := range query {
		from, to, isPeriod := rangeOf(name)
		if !isPeriod {
			continue
		}
		expanded.Del(name)
		preset := Preset(query.Get(name))
		if !slices.Contains(Presets(), preset) {
			err = fault.At(name, fault.New(fault.Invalid, "%s must be one of the choices in its menu.", name))
			continue
		}
		start, end := preset.bounds(now)
		expanded.Set(from, start)
		if end != "" {
			expanded.Set(to, end)
		}
	}
	return expanded, err
}

// Submitted returns what a form of filters means: its query without the empty fields, and without the
// from and to that the form hides, yet sends, while their period is anything but CustomPeriod.
func Submitted(query url.Values) url.Values {
	meant := maps.Clone(query)
	for name := range query {
		switch from, to, isPeriod := rangeOf(name); {
		case isPeriod && query.Get(name) == CustomPeriod:
			meant.Del(name)
		case isPeriod:
			meant.Del(from)
			meant.Del(to)
		}
	}
	maps.DeleteFunc(meant, func(_ string, values []string) bool { return strings.Join(values, "") == "" })
	return meant
}
