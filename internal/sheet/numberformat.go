package sheet

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"tallyhook/internal/payment"
)

const (
	// excelDigits is how many significant digits a spreadsheet keeps.
	excelDigits = 15
	// lastSerial is the day after 9999-12-31.
	lastSerial = 2958466
	isoLocal   = "2006-01-02T15:04:05.999"
)

// formatLiteral matches what a number format prints or skips without regard to the value.
var formatLiteral = regexp.MustCompile(`"[^"]*"|\[[^\]]*\]|[\\_*].`)

// numberFormat is as much of a cell's format as changes its meaning.
type numberFormat struct {
	date bool
	// width is 5 for the format 00000, which shows 42 as 00042.
	width int
}

type styleSheet struct {
	Custom []struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	} `xml:"numFmts>numFmt"`
	Styles []struct {
		Format int `xml:"numFmtId,attr"`
	} `xml:"cellXfs>xf"`
}

func (w *workbook) loadFormats(name string) error {
	var styles styleSheet
	if err := w.decodePart(name, &styles); err != nil {
		return err
	}
	custom := map[int]numberFormat{}
	for _, format := range styles.Custom {
		code := strings.ToLower(formatLiteral.ReplaceAllString(format.Code, ""))
		parsed := numberFormat{date: strings.ContainsAny(code, "ymdh")}
		if strings.Trim(format.Code, "0") == "" {
			parsed.width = min(len(code), 64)
		}
		custom[format.ID] = parsed
	}
	w.formats = make([]numberFormat, len(styles.Styles))
	for i, style := range styles.Styles {
		format, ok := custom[style.Format]
		if id := style.Format; !ok { // The built-in date formats, East Asian ones included.
			format.date = (id >= 14 && id <= 22) || (id >= 27 && id <= 36) || (id >= 45 && id <= 47) || (id >= 50 && id <= 58)
		}
		w.formats[i] = format
	}
	return nil
}

// number gives a stored number the meaning that the spreadsheet shows.
func (w *workbook) number(stored, style string) cell {
	var format numberFormat
	if style != "" {
		if index, err := strconv.Atoi(style); err == nil && index >= 0 && index < len(w.formats) {
			format = w.formats[index]
		}
	}
	if format.date {
		if serial, err := strconv.ParseFloat(stored, 64); err == nil && serial >= 0 && serial < lastSerial {
			return cell{text: serialTime(serial, w.date1904).Format(isoLocal), kind: dateCell}
		}
	}
	amount, err := payment.ParseAmount(stored)
	if err != nil {
		return cell{text: stored}
	}
	value := amount.Decimal()
	// Digits 16 and 17 are the noise of binary floating point: 19.99 is stored as 19.989999999999998.
	// More than 17 can only have been written exactly.
	if noise := value.NumDigits() - excelDigits; (noise == 1 || noise == 2) && !value.IsInteger() {
		value = value.Round(max(0, -value.Exponent()-int32(noise)))
	}
	text := value.String()
	if value.IsInteger() && value.Sign() >= 0 {
		text = strings.Repeat("0", max(0, format.width-len(text))) + text
	}
	return cell{text: text, kind: numberCell}
}

// serialTime turns a count of days into a clock reading, to the millisecond.
func serialTime(serial float64, date1904 bool) time.Time {
	epoch := time.Date(1899, time.December, 30, 0, 0, 0, 0, time.UTC)
	if date1904 {
		epoch = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
	}
	days, fraction := math.Modf(serial)
	return epoch.AddDate(0, 0, int(days)).Add(time.Duration(fraction * float64(24*time.Hour))).Round(time.Millisecond)
}
