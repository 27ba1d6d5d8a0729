package export

import (
	"testing"
	"unicode"
)

func builtInLettering(t *testing.T) *lettering {
	t.Helper()
	font, err := builtInFont()
	if err != nil {
		t.Fatal(err)
	}
	return &lettering{font: font, drawable: map[rune]bool{}}
}

func TestTheBuiltInFontCoversItsScripts(t *testing.T) {
	letters := builtInLettering(t)
	// The font is of Unicode 13, so it lacks a few later letters for medieval texts, and the newest currency signs.
	isLater := func(r rune) bool {
		return (r >= 0xa7c0 && r <= 0xa7f4) || r == 0x1c89 || r == 0x1c8a || r == 0x20c0 || r == 0x20c1
	}
	for r := range rune(0x10000) {
		wanted := unicode.In(r, unicode.Latin, unicode.Greek, unicode.Cyrillic, unicode.Sc) || (r >= 0x300 && r <= 0x36f)
		if fullWidth := r >= 0xff21 && r <= 0xff5a; wanted && !fullWidth && !isLater(r) && !letters.canDraw(r) {
			t.Errorf("%#U cannot be drawn", r)
		}
	}
}

func TestWhatAPDFCannotDrawIsNumbered(t *testing.T) {
	for text, want := range map[string]string{
		"Nguyễn Thị Hằng, 250.000 ₫": "Nguyễn Thị Hằng, 250.000 ₫",
		"Nguye\u0302\u0303n":         "Nguyễn",
		"Ọ\u0300yọ\u0301":            "Ọ\u0300yọ\u0301",
		"订单 😀":                       "[U+8BA2][U+5355] [U+1F600]",
		"a\u200bb":                   "a[U+200B]b",
		"שי":                         "[U+05E9][U+05D9]",
		"[1] [U+8BA2]":               "[1] [U+005B]U+8BA2]",
	} {
		if got := builtInLettering(t).fit(text); got != want {
			t.Errorf("%+q is written %+q, want %+q", text, got, want)
		}
	}
}
