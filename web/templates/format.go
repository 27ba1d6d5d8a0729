package templates

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// FormatTime writes a time in the business zone, with that zone.
func FormatTime(ctx context.Context, moment time.Time) string {
	return moment.In(VisitOf(ctx).Zone).Format(time.DateTime) + " " + zoneName(ctx, moment)
}

func zoneName(ctx context.Context, moment time.Time) string {
	name, _ := moment.In(VisitOf(ctx).Zone).Zone()
	if strings.HasPrefix(name, "+") || strings.HasPrefix(name, "-") {
		return "UTC" + name
	}
	return name
}

// FormatCount writes a whole number with its thousands apart: 12,345.
func FormatCount[N ~int | ~int32 | ~int64](count N) string {
	return groupThousands(strconv.FormatInt(int64(count), 10))
}

// Plural writes a count with the right noun: "1 delivery", "1,200 deliveries".
func Plural[N ~int | ~int32 | ~int64](count N, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return FormatCount(count) + " " + many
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

func groupThousands(decimal string) string {
	end := strings.IndexByte(decimal+".", '.')
	start := len(decimal) - len(strings.TrimPrefix(decimal, "-"))
	for at := end - 3; at > start; at -= 3 {
		decimal = decimal[:at] + "," + decimal[at:]
	}
	return decimal
}

func relativeTime(moment time.Time) string {
	switch age := time.Since(moment); {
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

func shortened(text string, limit int) string {
	if letters := []rune(text); len(letters) > limit {
		text = string(letters[:limit]) + "…"
	}
	return Printable(text)
}

// cappedCount writes a count that stopped at limit as "1,000+".
func cappedCount(count, limit int64) string {
	if count >= limit {
		return FormatCount(limit) + "+"
	}
	return FormatCount(count)
}
