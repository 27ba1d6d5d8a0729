// Package formula keeps a spreadsheet program from running the text of a CSV cell as a formula.
package formula

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Guard puts an apostrophe before a text that could run. A text that only looks
// guarded is guarded again, so that Unguard gives back exactly what was written.
func Guard(text string) string {
	if couldRun(text) {
		return "'" + text
	}
	return text
}

// Unguard undoes Guard.
func Unguard(cell string) string {
	if text, quoted := strings.CutPrefix(cell, "'"); quoted && couldRun(text) {
		return text
	}
	return cell
}

// couldRun looks past whatever a program may trim or ignore at the start of a cell.
func couldRun(text string) bool {
	for _, r := range text {
		switch {
		case r == '\t' || r == '\r' || r == '\n':
			return true
		case r == '\'' || r == ' ':
		case r < utf8.RuneSelf && !unicode.IsControl(r):
			return strings.ContainsRune("=+-@", r)
		case !isInvisible(r):
			// NFKC turns the full-width and small signs, which East Asian editions of Excel accept, into the usual ones.
			return strings.ContainsAny(norm.NFKC.String(string(r)), "=+-@−")
		}
	}
	return false
}

func isInvisible(r rune) bool {
	const blankBraille = '\u2800'
	return r == blankBraille || unicode.In(r, unicode.White_Space, unicode.Cc, unicode.Cf, unicode.Mn, unicode.Other_Default_Ignorable_Code_Point)
}
