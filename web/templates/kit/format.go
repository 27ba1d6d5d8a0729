package kit

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"tallyhook/internal/platform/plural"
)

// FormatTime writes a time in the business zone, with that zone.
func FormatTime(ctx context.Context, moment time.Time) string {
	return moment.In(VisitOf(ctx).Zone).Format(time.DateTime) + " " + ZoneName(ctx, moment)
}

// ZoneName is the business zone's short name at a moment, such as CET or UTC+03.
func ZoneName(ctx context.Context, moment time.Time) string {
	name, _ := moment.In(VisitOf(ctx).Zone).Zone()
	if strings.HasPrefix(name, "+") || strings.HasPrefix(name, "-") {
		return "UTC" + name
	}
	return name
}

// FormatCount writes a whole number with its thousands apart: 12,345.
func FormatCount[N ~int | ~int32 | ~int64](count N) string {
	return plural.GroupThousands(strconv.FormatInt(int64(count), 10))
}

// Plural writes a count with the right noun: "1 delivery", "1,200 deliveries".
func Plural[N ~int | ~int32 | ~int64](count N, one, many string) string {
	return plural.Grouped(int64(count), one, many)
}

// FormatDuration writes a duration roughly, in one unit: "1.4 ms", "12 min", "3 days".
func FormatDuration(duration time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case duration < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", duration.Seconds()*1000)
	case duration < time.Second:
		return fmt.Sprintf("%d ms", duration.Milliseconds())
	case duration < 10*time.Second:
		return fmt.Sprintf("%.1f s", duration.Seconds())
	case duration < time.Minute:
		return fmt.Sprintf("%d s", duration/time.Second)
	case duration < 2*time.Hour:
		return fmt.Sprintf("%d min", duration/time.Minute)
	case duration < 2*day:
		return fmt.Sprintf("%d h", duration/time.Hour)
	}
	return FormatCount(duration/day) + " days"
}

// Humanize turns a stored word such as unknown_order into a label: Unknown order.
func Humanize[T ~string](word T) string {
	first, size := utf8.DecodeRuneInString(string(word))
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + strings.ReplaceAll(string(word[size:]), "_", " ")
}

// Printable makes any bytes fit to show: NUL and what is not UTF-8 become U+FFFD.
func Printable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// RelativeTime writes a time as "5 min ago" or "in 2 h".
func RelativeTime(moment, now time.Time) string {
	switch age := now.Sub(moment); {
	case age <= -10*time.Second:
		return "in " + FormatDuration(-age)
	case age < 0:
		return "in a moment"
	case age < 10*time.Second:
		return "just now"
	default:
		return FormatDuration(age) + " ago"
	}
}

// Shortened cuts a text to limit letters, and makes it fit to show.
func Shortened(text string, limit int) string {
	if letters := []rune(text); len(letters) > limit {
		text = string(letters[:limit]) + "…"
	}
	return Printable(text)
}

// CappedCount writes a count that stopped at limit as "1,000+".
func CappedCount(count, limit int64) string {
	if count >= limit {
		return FormatCount(limit) + "+"
	}
	return FormatCount(count)
}
