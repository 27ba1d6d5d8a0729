package export

import (
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"tallyhook/internal/platform/plural"
)

// display is a value as a person reads it.
func (v Value) display(zone *time.Location) string {
	switch v.kind {
	case KindAmount:
		if !v.amount.Known() {
			return "unknown"
		}
		return plural.GroupThousands(v.amount.String())
	case KindInteger:
		return plural.GroupThousands(strconv.FormatInt(v.integer, 10))
	case KindTime:
		return v.time.In(zone).Format(time.DateTime)
	case KindBool:
		if v.text == "true" {
			return "Yes"
		}
		return "No"
	default:
		return printable(v.text)
	}
}

// padded gives the amounts of a row the decimal places of its currency, so that 24.5 and 0 stand as 24.50 and 0.00 beside the others.
func padded(row Row, columns []Column) Row {
	row = slices.Clone(row)
	if currency := slices.IndexFunc(columns, func(c Column) bool { return c.Name == "currency" }); currency >= 0 {
		for i := range row {
			row[i].amount = row[i].amount.Padded(row[currency].text)
		}
	}
	return row
}

// printable puts a visible U+FFFD in place of invalid UTF-8 and of control
// characters other than tabs and line ends.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if (unicode.IsControl(r) && r != '\t' && r != '\n' && r != '\r') || r == 0xfffe || r == 0xffff {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// shorten ends a text of more than limit characters with a mark that says so.
func shorten(text string, limit int) string {
	const mark = "… [shortened]"
	if len(text) <= limit {
		return text
	}
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:max(0, limit-len(mark))]) + mark
	}
	return text
}
