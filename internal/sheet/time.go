package sheet

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tallyhook/internal/platform/fault"
)

// DateOrder says how to read 01/02/2026. Empty leaves it to the file.
type DateOrder string

// The orders of day and month.
const (
	DayFirst   DateOrder = "day_first"
	MonthFirst DateOrder = "month_first"
)

func (o DateOrder) check() error {
	if o != "" && o != DayFirst && o != MonthFirst {
		return fault.New(fault.Invalid, "The date order %q is not known. Use day_first or month_first.", shorten(string(o)))
	}
	return nil
}

func (o DateOrder) words() string { return strings.ReplaceAll(string(o), "_", " ") }

var (
	// timeShape splits a lower-case time into date, hour, minute, second, fraction, am or pm, and zone.
	timeShape = regexp.MustCompile(`^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(.+?)` +
		`(?:(?:t|,? (?:at |- )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?([ap]m)? ?(.*))?$`)
	offsetShape = regexp.MustCompile(`^(?:utc|gmt)? ?([-+])(\d\d?):?(\d\d)?(?: \(?[a-z]+\)?)?$`)
	numericDate = regexp.MustCompile(`^(\d\d?)([-/.]) ?(\d\d?)[-/.] ?(\d{4}|\d\d)\.?$`)
	unixTime    = regexp.MustCompile(`^(?:(\d{9,10})(?:\.(\d{1,9}))?|(\d{10})(\d{3}|\d{6}))$`)
	ordinal     = regexp.MustCompile(`(\d)(?:st|nd|rd|th)\b`)
	datePauses  = strings.NewReplacer("-", " ", "/", " ", ".", " ", ",", " ", "sept ", "sep ")
)

// Time reads a date, a date with a time, or Unix time. An empty cell is the zero time.
func (r Row) Time(column string) (time.Time, error) {
	if index, ok := r.table.indexes[column]; ok && strings.HasSuffix(r.table.header.keys[index], "utc") {
		return r.timeIn(column, time.UTC)
	}
	return r.timeIn(column, r.table.zone)
}

// timeIn uses unstated for a time that has no zone of its own.
func (r Row) timeIn(column string, unstated *time.Location) (time.Time, error) {
	c, err := r.value(column)
	if err != nil || c.text == "" {
		return time.Time{}, err
	}
	if parts := unixTime.FindStringSubmatch(c.text); parts != nil {
		return time.Unix(int64(integer(parts[1]+parts[3])), int64(nanoseconds(parts[2]+parts[4]))).UTC(), nil
	}
	parts := splitTime(r.formatSerial(c))
	if parts == nil {
		return time.Time{}, r.notATime(column)
	}
	day, err := r.date(column, parts[1])
	if err != nil {
		return time.Time{}, err
	}
	hour, minute, second, ok := readClock(parts[2], parts[3], parts[4], parts[6])
	if !ok {
		return time.Time{}, r.notATime(column)
	}
	zone, err := r.zone(column, parts[7], unstated)
	if err != nil {
		return time.Time{}, err
	}
	return time.Date(day.Year(), day.Month(), day.Day(), hour, minute, second, nanoseconds(parts[5]), zone), nil
}

// readClock takes digits that a pattern has matched, and am, pm or nothing.
func readClock(hours, minutes, seconds, half string) (hour, minute, second int, ok bool) {
	hour, minute, second = integer(hours), integer(minutes), integer(seconds)
	ok = hour <= 23 && minute <= 59 && second <= 59 && (half == "" || hour <= 12)
	switch half {
	case "am":
		hour %= 12
	case "pm":
		hour = hour%12 + 12
	}
	return hour, minute, second, ok
}

// formatSerial reads a spreadsheet date that has lost its format, if it falls between 1982 and 2119.
func (r Row) formatSerial(c cell) string {
	if serial, err := strconv.ParseFloat(strings.Replace(c.text, ",", ".", 1), 64); err == nil && serial > 30_000 && serial < 80_000 {
		book := r.table.file.workbook
		return serialTime(serial, book != nil && book.date1904).Format(isoLocal)
	}
	return c.text
}

func splitTime(text string) []string {
	return timeShape.FindStringSubmatch(strings.Join(strings.Fields(strings.ToLower(text)), " "))
}

func (r Row) notATime(column string) error {
	return r.Invalid(column, "is not a date or time. Write it like 2026-11-30 21:30:00.")
}

func (r Row) date(column, text string) (time.Time, error) {
	layouts := []string{"2006 1 2", "20060102", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 Jan 06", "2006 Jan 2"}
	if parts := numericDate.FindStringSubmatch(text); parts != nil {
		order, err := r.dateOrder(column, parts)
		if err != nil {
			return time.Time{}, err
		}
		layouts = []string{"2 1 2006", "2 1 06"}
		if order == MonthFirst {
			layouts = []string{"1 2 2006", "1 2 06"}
		}
	}
	words := strings.Join(strings.Fields(datePauses.Replace(ordinal.ReplaceAllString(text, "$1"))), " ")
	for _, layout := range layouts {
		if day, err := time.Parse(layout, words); err == nil {
			return day, nil
		}
	}
	return time.Time{}, r.notATime(column)
}

func (r Row) dateOrder(column string, date []string) (DateOrder, error) {
	order := &r.table.order
	if shown := orderShown(date); !order.observe(shown, r.Number) {
		return "", r.Invalid(column, "has the %s, but %s the %s. Write every date the same way.",
			shown.words(), settledBy(order.row), order.value.words())
	}
	if integer(date[1]) == integer(date[3]) || min(integer(date[1]), integer(date[3])) > 12 {
		return DayFirst, nil // Either order gives the same day, or none.
	}
	settled, err := order.settle(r.table, column)
	switch {
	case err != nil || settled != "":
		return settled, err
	case date[2] == ".": // Wherever dates are written with points, the day comes first.
		return DayFirst, nil
	}
	return "", r.Invalid(column, "could have the day or the month first, and no other date in the file settles it. "+
		"Choose the date format, or write dates like 2026-11-30.")
}

func orderShown(date []string) DateOrder {
	switch first, second := integer(date[1]), integer(date[3]); {
	case first > 12 && second <= 12:
		return DayFirst
	case second > 12 && first <= 12:
		return MonthFirst
	}
	return ""
}

func orderEvidence(text string) DateOrder {
	if parts := splitTime(text); parts != nil {
		if date := numericDate.FindStringSubmatch(parts[1]); date != nil {
			return orderShown(date)
		}
	}
	return ""
}

func (r Row) zone(column, text string, unstated *time.Location) (*time.Location, error) {
	switch text {
	case "":
		if unstated == nil {
			return nil, r.Invalid(column, "does not say its time zone. Choose the zone that the file is in.")
		}
		return unstated, nil
	case "z", "utc", "gmt", "(utc)":
		return time.UTC, nil
	}
	parts := offsetShape.FindStringSubmatch(text)
	if parts == nil || integer(parts[2]) > 14 || integer(parts[3]) > 59 {
		// Abbreviations are refused: CST and IST each name three zones.
		return nil, r.Invalid(column, "has a time zone that cannot be read with certainty. Write an offset such as +03:00, or leave it out.")
	}
	return time.FixedZone("", integer(parts[1]+"1")*(integer(parts[2])*3600+integer(parts[3])*60)), nil
}

// integer reads digits that a pattern has already matched; none are 0.
func integer(digits string) int {
	value, _ := strconv.Atoi(cmp.Or(digits, "0"))
	return value
}

func nanoseconds(fraction string) int { return integer((fraction + "000000000")[:9]) }
