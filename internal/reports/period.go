package reports

import (
	"context"
	"slices"
	"time"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

const (
	monthLayout = "2006-01"
	maxYears    = 20
	// firstYear and lastYear bound the months that can be asked for.
	firstYear, lastYear = 1970, 9000
	// maxDailyDays is the longest period that is broken down by day; a longer one goes by month.
	maxDailyDays = 93
)

// Month is a calendar month, written 2026-11.
type Month string

// ParseMonth reads a month such as 2026-11.
func ParseMonth(text string) (Month, error) {
	if first, err := time.Parse(monthLayout, text); err != nil || first.Year() < firstYear || first.Year() > lastYear {
		return "", fault.New(fault.Invalid, "%.50q is not a month such as 2026-11.", text)
	}
	return Month(text), nil
}

// MonthOf is the month that holds a moment, seen from zone.
func MonthOf(moment time.Time, zone *time.Location) Month {
	return Month(moment.In(zone).Format(monthLayout))
}

func (m Month) first() time.Time {
	first, _ := time.Parse(monthLayout, string(m)) // ParseMonth has checked it.
	return first
}

// Add moves by a number of months.
func (m Month) Add(months int) Month { return MonthOf(m.first().AddDate(0, months, 0), time.UTC) }

// Name is the month in words: November 2026.
func (m Month) Name() string { return m.first().Format("January 2006") }

// ShortName is Name with the month cut short: Nov 2026.
func (m Month) ShortName() string { return m.first().Format("Jan 2006") }

func (m Month) in(zone *time.Location) listing.Range {
	year, month, _ := m.first().Date()
	return listing.Range{From: listing.StartOfDay(year, month, 1, zone), To: listing.StartOfDay(year, month+1, 1, zone)}
}

func startOfYear(year int) time.Time { return listing.StartOfDay(year, time.January, 1, time.UTC) }

// Query asks for a report on a Month or on a Range.
type Query struct {
	Month Month
	listing.Range
	Source string
	// skipSales leaves the providers' sales totals out of the checks.
	skipSales bool
}

// ReadQuery reads month, or from and to, and source. With no dates it asks for the present month.
func ReadQuery(params *listing.Params) Query {
	query := readPeriod(params)
	switch {
	case query.From.IsZero() && !query.To.IsZero():
		params.Fail("from", "A range needs both from and to.")
	case query.To.IsZero() && !query.From.IsZero():
		params.Fail("to", "A range needs both from and to.")
	case query.To.After(query.From.AddDate(maxYears, 0, 0)):
		params.Fail("to", "A report covers at most %d years.", maxYears)
	}
	return query
}

func readPeriod(params *listing.Params) Query {
	query := Query{Range: params.Range(), Source: params.Text("source")}
	month := params.Text("month")
	switch hasRange := query.Range != (listing.Range{}); {
	case month != "" && hasRange:
		params.Fail("month", "Give either month, or from and to.")
	case hasRange && query.From.Equal(query.To):
		params.Fail("to", "to must be later than from.")
	}
	if month != "" {
		var err error
		if query.Month, err = ParseMonth(month); err != nil {
			params.Fail("month", "%s", err)
		}
	}
	return query
}

// Period is the time that a report covers.
type Period struct {
	// Month is empty for a range.
	Month Month
	listing.Range
	Zone *time.Location
	// Closing is set once the month is closed.
	Closing *Closing
}

// monthPeriod finds a month's bounds. A closed month keeps its own, and an open one
// meets its closed neighbours, so a change of zone neither drops nor repeats an entry.
func monthPeriod(ctx context.Context, db postgres.Querier, month Month, zone *time.Location) (Period, error) {
	closings, err := readClosings(ctx, db, month.Add(-1), month.Add(1))
	period := Period{Month: month, Range: month.in(zone), Zone: zone}
	for _, closing := range closings {
		switch {
		case closing.Month == month:
			return closing.period()
		case closing.Month < month:
			period.From = closing.To
		default:
			period.To = closing.From
		}
	}
	return period, err
}

// Name says in words which period it is.
func (p Period) Name() string {
	if p.Month != "" {
		return p.Month.Name()
	}
	from, to := p.From.In(p.Zone), p.To.In(p.Zone)
	last := to.Add(-time.Nanosecond)
	if !p.startsDay(from) || !p.startsDay(to) {
		return from.Format("2 Jan 2006 15:04") + " to " + to.Format("2 Jan 2006 15:04")
	}
	if from.Format(time.DateOnly) == last.Format(time.DateOnly) {
		return from.Format("2 January 2006")
	}
	return from.Format("2 Jan 2006") + " to " + last.Format("2 Jan 2006")
}

func (p Period) startsDay(moment time.Time) bool {
	year, month, day := moment.In(p.Zone).Date()
	return moment.Equal(listing.StartOfDay(year, month, day, p.Zone))
}

// Daily reports whether the period is broken down by day, not by month.
func (p Period) Daily() bool { return p.To.Sub(p.From) <= maxDailyDays*24*time.Hour }

func (p Period) endedDays(now time.Time) []listing.Range {
	// A balance may be asked for over centuries, most of which need not be cut into days.
	if first := startOfYear(firstYear); p.From.Before(first) {
		p.From = first
	}
	if last := startOfYear(now.Year() + 2); p.To.After(last) {
		p.To = last
	}
	return slices.DeleteFunc(p.split(true), func(day listing.Range) bool { return day.To.After(now) })
}

// split cuts the period at the start of each day or each month.
func (p Period) split(daily bool) (parts []listing.Range) {
	for from := p.From.In(p.Zone); from.Before(p.To); {
		year, month, day := from.Date()
		to := listing.StartOfDay(year, month+1, 1, p.Zone)
		if daily {
			to = listing.StartOfDay(year, month, day+1, p.Zone)
		}
		// The second test is for a zone whose clocks go back across midnight.
		if to.After(p.To) || !to.After(from) {
			to = p.To.In(p.Zone)
		}
		parts, from = append(parts, listing.Range{From: from, To: to}), to
	}
	return parts
}
