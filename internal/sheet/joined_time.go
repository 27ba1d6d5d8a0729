package sheet

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// clockShape also finds the time of day in a spreadsheet's date, which is how a workbook stores a time alone.
var clockShape = regexp.MustCompile(`^(?:[-\d]+t)?(\d\d?)[:.](\d\d)(?:[:.](\d\d)(?:[.,]\d+)?)? ?([ap]m)?$`)

// zoneHours are the abbreviations that providers write in a zone column, and that mean one offset there.
var zoneHours = map[string]int{
	"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CDT": -5, "EST": -5, "EDT": -4, "BRT": -3, "WET": 0, "WEST": 1, "BST": 1,
	"CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3, "HKT": 8, "SGT": 8, "AWST": 8, "JST": 9,
	"AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}

// IsClock reports whether text is a time of day and nothing more.
func IsClock(text string) bool {
	return clockShape.MatchString(strings.ToLower(text)) && strings.Contains(text, ":")
}

// JoinedTime reads a time that is spread over a date, a time of day and a zone. The file may lack the last two.
func (r Row) JoinedTime(dateColumn, clockColumn, zoneColumn string) (time.Time, error) {
	at, err := r.Time(dateColumn)
	if err != nil || at.IsZero() || r.Text(clockColumn)+r.Text(zoneColumn) == "" {
		return at, err
	}
	zone := at.Location()
	if r.Text(zoneColumn) != "" {
		if zone, err = r.namedZone(zoneColumn, at); err != nil {
			return time.Time{}, err
		}
	}
	// A midnight that daylight saving skips would otherwise move the date.
	if at, err = r.timeIn(dateColumn, time.UTC); err != nil {
		return time.Time{}, err
	}
	hour, minute, second := at.Clock()
	if r.Text(clockColumn) != "" {
		if hour, minute, second, err = r.clock(clockColumn); err != nil {
			return time.Time{}, err
		}
	}
	return time.Date(at.Year(), at.Month(), at.Day(), hour, minute, second, 0, zone), nil
}

func (r Row) clock(column string) (hour, minute, second int, err error) {
	c := r.cell(column)
	if share, err := strconv.ParseFloat(c.text, 64); err == nil && c.kind == numberCell && share >= 0 && share < 1 {
		hour, minute, second = time.Time{}.Add(time.Duration(share * 24 * float64(time.Hour))).Round(time.Second).Clock()
		return hour, minute, second, nil
	}
	if parts := clockShape.FindStringSubmatch(strings.ToLower(c.text)); parts != nil {
		if hour, minute, second, ok := readClock(parts[1], parts[2], parts[3], parts[4]); ok {
			return hour, minute, second, nil
		}
	}
	return 0, 0, 0, r.Invalid(column, "is not a time of day. Write it like 21:30:00.")
}

// namedZone reads a zone's name, offset or abbreviation. The chosen zone settles an abbreviation such as CST, which several share.
func (r Row) namedZone(column string, about time.Time) (*time.Location, error) {
	text := r.Text(column)
	if zone := r.table.zones[text]; zone != nil {
		return zone, nil
	}
	zone, err := r.zone(column, strings.ToLower(text), nil)
	if err != nil {
		zone = r.abbreviatedZone(strings.ToUpper(strings.TrimSuffix(text, ".")), about.Year())
	}
	if zone == nil && strings.Contains(text, "/") {
		zone, _ = time.LoadLocation(text)
	}
	if zone == nil {
		return nil, r.Invalid(column, "does not name one time zone. Choose the zone that the file is in, such as America/Chicago.")
	}
	if r.table.zones == nil {
		r.table.zones = map[string]*time.Location{}
	}
	r.table.zones[text] = zone
	return zone, nil
}

func (r Row) abbreviatedZone(abbreviation string, year int) *time.Location {
	for _, month := range []time.Month{time.January, time.July} {
		if name, offset := time.Date(year, month, 1, 0, 0, 0, 0, cmp.Or(r.table.zone, time.UTC)).Zone(); name == abbreviation {
			return time.FixedZone(name, offset)
		}
	}
	if hours, known := zoneHours[abbreviation]; known {
		return time.FixedZone(abbreviation, hours*3600)
	}
	return nil
}
