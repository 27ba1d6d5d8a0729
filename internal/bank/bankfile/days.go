package bankfile

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sheet"
)

var numericDate = regexp.MustCompile(`\b(\d{4}-\d\d-\d\d|\d\d?[-./]\d\d?[-./]\d{4})\b`)

// Period is a run of days, both ends included, for which a file holds every line in one currency.
type Period struct {
	Currency          string
	FirstDay, LastDay time.Time
}

// include widens the period to hold a day, unless that is zero.
func (p *Period) include(day time.Time) {
	if !day.IsZero() && (p.FirstDay.IsZero() || day.Before(p.FirstDay)) {
		p.FirstDay = day
	}
	if day.After(p.LastDay) {
		p.LastDay = day
	}
}

// dayOf is the date as it was written, whatever the zone.
func dayOf(at time.Time) time.Time {
	return time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, time.UTC)
}

func (p *Period) holds(other Period) bool {
	return !p.FirstDay.After(other.FirstDay) && !p.LastDay.Before(other.LastDay)
}

func (p *Period) words() string {
	return p.FirstDay.Format(time.DateOnly) + " to " + p.LastDay.Format(time.DateOnly)
}

// coveredDays are those that a person gives, else those of the title, else those from the first line to the last.
func (r *tableReader) coveredDays() (Period, error) {
	days := r.days
	if titled, found := r.titledDays(); found {
		days = titled
		r.Notes = append(r.Notes, fmt.Sprintf("The rows above the header say that the file covers %s.", days.words()))
	}
	for field, end := range map[string]*time.Time{"first_day": &days.FirstDay, "last_day": &days.LastDay} {
		text := r.settings.choice(field)
		if text == "" {
			continue
		}
		day, err := time.Parse(time.DateOnly, text)
		switch {
		case err != nil:
			return days, fault.At(field, fault.New(fault.Invalid, "%s must be a date such as 2026-01-31.", field))
		case day.After(dayOf(r.settings.Now)):
			return days, fault.At(field, fault.New(fault.Invalid, "The days covered cannot be after today, %s.", r.settings.Now.Format(time.DateOnly)))
		}
		*end = day
	}
	if days.holds(r.days) {
		return days, nil
	}
	field := "last_day"
	if days.FirstDay.After(r.days.FirstDay) {
		field = "first_day"
	}
	return days, fault.At(field, fault.New(fault.Invalid, "The file has lines from %s, so the days covered must include those dates.", r.days.words()))
}

// titledDays finds a title row with two dates around all the lines, such as "Period: 01.11.2026 - 30.11.2026".
// One that ends today or later is passed over, since the bank cannot yet vouch for its last day.
func (r *tableReader) titledDays() (days Period, found bool) {
	layout := "2 1 2006"
	if r.Format.DateOrder == sheet.MonthFirst {
		layout = "1 2 2006"
	}
	parse := func(text string) time.Time {
		day, err := time.Parse(time.DateOnly, text)
		if err != nil && (r.Format.DateOrder != "" || strings.Contains(text, ".")) {
			day, _ = time.Parse(layout, strings.NewReplacer("-", " ", ".", " ", "/", " ").Replace(text))
		}
		return day
	}
	for _, title := range r.table.TitleRows() {
		if dates := numericDate.FindAllString(title, 3); len(dates) == 2 {
			days = Period{FirstDay: parse(dates[0]), LastDay: parse(dates[1])}
			if !days.FirstDay.IsZero() && days.holds(r.days) && days.LastDay.Before(dayOf(r.settings.Now)) {
				return days, true
			}
		}
	}
	return Period{}, false
}
