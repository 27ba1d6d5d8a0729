package payload

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"
)

func FuzzStorable(f *testing.F) {
	for _, seed := range []string{"plain", "İş 😀", "\x00", "\xff", "\uFFFD", "\uFFFD00", "\uFFFDuD800", "\xed\xa0\x80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		text := Storable(raw)
		if !utf8.ValidString(text) || strings.ContainsRune(text, 0) || Original(text) != raw {
			t.Errorf("%q became %q, then %q", raw, text, Original(text))
		}
	})
}

func TestID(t *testing.T) {
	for literal, want := range map[string][2]string{
		`9007199254740993`:          {"9007199254740993", "9007199254740993"},
		`"a\/\n\u00e9\ud83d\ude00"`: {"a/\né😀", "a/\né😀"},
		`"a\u0000b"`:                {"a\uFFFD00b", "a\x00b"},
		`"\ud800\u0041"`:            {"\uFFFDuD800A", "\xed\xa0\x80A"},
		`"\ufffd"`:                  {"\uFFFD\uFFFD", "\uFFFD"},
		"\"\xff\"":                  {"\uFFFDFF", "\xff"},
		`{"not":"text"}`:            {},
	} {
		document := ReadObject([]byte(`{"id":` + literal + `}`))
		if got := document.ID("id"); got != want[0] || Original(got) != want[1] || document.Err() != nil {
			t.Errorf("%s gave %q, %v", literal, got, document.Err())
		}
	}
}

func TestAmounts(t *testing.T) {
	for _, c := range []struct {
		literal, want  string
		bad, badAsSide bool
	}{
		{literal: `1.000000000000000001`, want: "1.000000000000000001"},
		{literal: `" 12.50"`, want: "12.50"},
		{literal: `1e-8`, want: "0.00000001"},
		{literal: `null`},
		{literal: `""`},
		{literal: `"n/a"`, bad: true},
		{literal: `{"value":1}`, bad: true},
		{literal: `-1`, bad: true, badAsSide: true},
		{literal: `"1e999999999"`, bad: true, badAsSide: true},
	} {
		strict, side := Read([]byte(`{"a":`+c.literal+`}`)), Read([]byte(`{"a":`+c.literal+`}`))
		if strict.Amount("a").String() != c.want || side.SideAmount("a").String() != c.want ||
			(strict.Err() != nil) != c.bad || (side.Err() != nil) != c.badAsSide {
			t.Errorf("%s gave %v and %v", c.literal, strict.Err(), side.Err())
		}
	}
}

func TestTime(t *testing.T) {
	want := time.Unix(1700000000, 0)
	for _, literal := range []string{
		`1700000000`, `1700000000000`, `"1700000000"`, `"2023-11-14T22:13:20Z"`, `"2023-11-15T01:13:20.000+03:00"`, `"2023-11-14 22:13:20"`,
	} {
		if got := Read([]byte(`[` + literal + `]`)).Time("0"); !got.Equal(want) {
			t.Errorf("%s gave %s", literal, got)
		}
	}
	for _, literal := range []string{`"soon"`, `-1`, `99999999999999999999`, `"0000-01-01"`, `{}`} {
		if got := Read([]byte(`[` + literal + `]`)).Time("0"); !got.IsZero() {
			t.Errorf("%s gave %s", literal, got)
		}
	}
}

func TestNestingUpToTheLimitIsRead(t *testing.T) {
	if err := Read([]byte("\uFEFF" + strings.Repeat("[", MaxDepth) + strings.Repeat("]", MaxDepth))).Err(); err != nil {
		t.Error(err)
	}
}
