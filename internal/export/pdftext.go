package export

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/bidi"
	"golang.org/x/text/unicode/norm"
)

const (
	numberStart = "[U+"
	numbersNote = "[U+...] is the Unicode number of a character that this PDF cannot draw. The CSV and Excel files hold the text itself."
)

// lettering prepares the text of one PDF for its font.
type lettering struct {
	font     *Font
	drawable map[rune]bool
	// numbered is set once any character has been written as its number.
	numbered bool
}

// fit writes each character that cannot be drawn as its Unicode number, such as [U+8BA2], from which a reader
// can get it back. A bracket that would pass for the start of one is numbered too. All text must pass through fit.
func (l *lettering) fit(text string) string {
	text = norm.NFC.String(text)
	var fitted strings.Builder
	fitted.Grow(len(text))
	for at, r := range text {
		switch {
		case r == '\r':
		case r != '\n' && unicode.IsSpace(r):
			fitted.WriteByte(' ')
		case l.canDraw(r) && !strings.HasPrefix(text[at:], numberStart):
			fitted.WriteRune(r)
		default:
			l.numbered = true
			fmt.Fprintf(&fitted, "%s%04X]", numberStart, r)
		}
	}
	return fitted.String()
}

func (l *lettering) canDraw(r rune) bool {
	if r == '\n' || (r >= ' ' && r <= '~') {
		return true
	}
	drawable, known := l.drawable[r]
	if !known {
		// The library encodes nothing past U+FFFF, and would spell a right-to-left word backwards.
		// An invisible character would make two different ids look the same.
		properties, _ := bidi.LookupRune(r)
		backwards := unicode.IsLetter(r) && (properties.Class() == bidi.R || properties.Class() == bidi.AL)
		drawable = r <= 0xffff && !backwards && !unicode.In(r, unicode.Cc, unicode.Cf) && l.font.has(r)
		l.drawable[r] = drawable
	}
	return drawable
}
