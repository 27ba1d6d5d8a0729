package export

import (
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/xuri/excelize/v2"
)

const (
	// excelDigits is how many significant digits Excel keeps, and excelPlaces how many places it can show.
	excelDigits = 15
	excelPlaces = 30
	// unixEpochSerial is 1970-01-01 in Excel's count of days.
	unixEpochSerial = 25569
	secondsPerDay   = 24 * 60 * 60
)

// look is a cell style. Each is added to the workbook when first used.
type look struct {
	format, align string
	bold, shaded  bool
	size          float64
}

var (
	titleLook = look{bold: true, size: 15}
	labelLook = look{bold: true}
)

// xlsxCells turns values into styled cells. It keeps its first error, as a bufio.Writer does.
type xlsxCells struct {
	book   *excelize.File
	zone   *time.Location
	styles map[look]int
	err    error
}

func newXLSXCells(book *excelize.File, zone *time.Location) *xlsxCells {
	return &xlsxCells{book: book, zone: zone, styles: map[look]int{}}
}

func (c *xlsxCells) styled(value any, wanted look) excelize.Cell {
	id, ok := c.styles[wanted]
	if !ok {
		id = c.addStyle(wanted)
	}
	return excelize.Cell{StyleID: id, Value: value}
}

func (c *xlsxCells) addStyle(wanted look) int {
	style := &excelize.Style{
		Font: &excelize.Font{Family: "Calibri", Bold: wanted.bold, Size: cmp.Or(wanted.size, 11)},
		// A number wider than its column shrinks instead of showing ####.
		Alignment: &excelize.Alignment{Horizontal: wanted.align, ShrinkToFit: wanted.format != "" && wanted.format != "@"},
	}
	if wanted.format != "" {
		style.CustomNumFmt = &wanted.format
	}
	if wanted.shaded {
		style.Fill = excelize.Fill{Type: "pattern", Pattern: 1, Color: []string{"E8ECF2"}}
	}
	if wanted.shaded && wanted.align == "right" {
		style.Alignment.Indent = 2 // Clear of the filter button.
	}
	id, err := c.book.NewStyle(style)
	c.styles[wanted], c.err = id, cmp.Or(c.err, err)
	return id
}

func (c *xlsxCells) header(columns []Column) []any {
	cells := make([]any, len(columns))
	for i, column := range columns {
		wanted := look{bold: true, shaded: true}
		if column.Kind.numeric() {
			wanted.align = "right"
		}
		cells[i] = c.text(c.title(column), wanted)
	}
	return cells
}

// title carries the zone, which an Excel date cannot.
func (c *xlsxCells) title(column Column) string {
	if column.Kind == KindTime {
		return column.title() + " (" + c.zone.String() + ")"
	}
	return column.title()
}

func (c *xlsxCells) row(row Row) []any {
	cells := make([]any, len(row))
	for i, value := range row {
		cells[i] = c.value(value, "")
	}
	return cells
}

// value is nil for an empty cell. An empty align leaves numbers on the right and the rest on the left.
func (c *xlsxCells) value(value Value, align string) any {
	switch value.kind {
	case KindAmount:
		return c.number(value.amount.String(), align)
	case KindInteger:
		return c.number(strconv.FormatInt(value.integer, 10), align)
	case KindTime:
		return c.styled(dateSerial(value.time.In(c.zone)), look{format: "yyyy-mm-dd hh:mm:ss", align: "left"})
	case KindBool:
		return c.styled(value.text == "true", look{align: "left"})
	default:
		if value.text == "" {
			return nil
		}
		return c.text(value.text, look{format: "@", align: align})
	}
}

// dateSerial is a time, to the second, in Excel's count of days. Few seconds are an exact fraction of a day, and
// LibreOffice shows one that falls short as the second before: 09:59:59 for 10:00:00. So any but midnight is
// raised in the tenth place, which is the last that Excel keeps. That adds under 18 microseconds.
func dateSerial(at time.Time) float64 {
	const places = 1e10
	_, offset := at.Zone()
	seconds := at.Unix() + int64(offset) + unixEpochSerial*secondsPerDay
	fraction := seconds % secondsPerDay * places / secondsPerDay
	if fraction > 0 {
		fraction += 2 // One makes up for the division, and one for the float.
	}
	return float64(seconds/secondsPerDay*places+fraction) / places
}

// number is a real number if Excel can hold it exactly, and text if not.
func (c *xlsxCells) number(digits, align string) any {
	if digits == "" {
		return nil
	}
	whole, fraction, _ := strings.Cut(digits, ".")
	significant := strings.TrimLeft(whole+strings.TrimRight(fraction, "0"), "-0")
	// excelize takes a fraction only as a float64. It writes the shortest text that
	// reads back the same, which for 15 digits or fewer is these very digits.
	number, err := strconv.ParseFloat(digits, 64)
	if err != nil || len(significant) > excelDigits || len(fraction) > excelPlaces {
		return c.text(digits, look{format: "@", align: cmp.Or(align, "right")})
	}
	format := "#,##0"
	if fraction != "" {
		format += "." + strings.Repeat("0", len(fraction))
	}
	return c.styled(number, look{format: format, align: align})
}

func (c *xlsxCells) text(text string, wanted look) any {
	text = printable(text)
	if len(text) > excelize.TotalCellChars {
		// Excel counts in UTF-16, where some characters take two units.
		if units := utf16.Encode([]rune(text)); len(units) > excelize.TotalCellChars {
			text = shorten(text, len(utf16.Decode(units[:excelize.TotalCellChars]))-1)
		}
	}
	return c.styled(text, wanted)
}

func (c *xlsxCells) widths(columns []Column, rows []Row) []float64 {
	const filterButton = 3
	widths := make([]float64, len(columns))
	for i, column := range columns {
		widths[i] = columnWidth(c.title(column)) + filterButton
		for _, row := range rows {
			widths[i] = max(widths[i], columnWidth(row[i].display(c.zone)))
		}
	}
	return widths
}

// columnWidth is in digits, and has room for a transaction hash.
func columnWidth(text string) float64 {
	return float64(min(max(utf8.RuneCountInString(text)*11/10+3, 8), 76))
}
