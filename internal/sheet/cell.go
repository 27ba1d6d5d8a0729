package sheet

import (
	"slices"
	"strings"
	"unicode"
)

type cellKind uint8

const (
	textCell cellKind = iota
	// numberCell is an XLSX number, written with a decimal point.
	numberCell
	// dateCell is an XLSX date, written as ISO 8601 with no zone.
	dateCell
	// errorCell is a formula that failed, or that was saved without its result.
	errorCell
)

type cell struct {
	text string
	kind cellKind
}

// record is one row that is not blank.
type record struct {
	// number is the row number that a spreadsheet program shows.
	number int
	cells  []cell
}

func (r record) at(index int) cell {
	if index < 0 || index >= len(r.cells) {
		return cell{}
	}
	return r.cells[index]
}

func (c cell) filled() bool { return c.text != "" }

func (r record) blank() bool { return !slices.ContainsFunc(r.cells, cell.filled) }

// filled returns the cells that hold something.
func (r record) filled() []cell {
	return slices.DeleteFunc(slices.Clone(r.cells), func(c cell) bool { return !c.filled() })
}

// tidy makes non-breaking spaces plain, drops invisible marks and trims.
func tidy(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		switch r {
		case '\u00a0', '\u2007', '\u2009', '\u202f':
			return ' '
		case 0, '\u200b', '\u200e', '\u200f', '\u202a', '\u202c', '\u2060', '\ufeff':
			return -1
		}
		return r
	}, text))
}

// Key is what is compared of a heading or a word, so that letter case, spaces and punctuation do not matter.
func Key(text string) string { return headerKey(text) }

// headerKey is the same for "Order ID", "order_id" and "ORDER-ID:".
func headerKey(header string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(unicode.ToUpper(r)) // Through upper case, for the Turkish dotless i.
		}
		return -1
	}, header)
}

// shorten keeps a value that is quoted in a message readable.
func shorten(text string) string {
	const longest = 60
	if runes := []rune(text); len(runes) > longest {
		return string(runes[:longest]) + "…"
	}
	return text
}
