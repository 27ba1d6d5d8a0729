package reports

import (
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
)

const (
	// maxNameWord and maxNameWords keep a title to a line or two, and a file's name well under the 255 bytes that file systems take.
	maxNameWord  = 40
	maxNameWords = 120
)

// scope is what an export is named after, in its title, its file's name and its task. The summary has the filter in full.
type scope struct {
	// period may be open at either end or both.
	period Period
	// words are the filter's other values, such as a source and a status.
	words []string
	// variant tells apart the files of one filter, such as a journal's parts. It is never cut from a name.
	variant []string
}

func scopeOf(span listing.Range, zone *time.Location, words ...string) scope {
	period := Period{Range: span, Zone: zone}
	if month := MonthOf(span.From, zone); month.in(zone).From.Equal(span.From) && month.in(zone).To.Equal(span.To) {
		period.Month = month
	}
	return scope{period: period, words: words}
}

func (q Query) scope(zone *time.Location, words ...string) scope {
	found := scopeOf(q.Range, zone, append([]string{q.Source}, words...)...)
	if q.Month != "" {
		found.period.Month = q.Month
	}
	return found
}

// listScope takes the parameters of a list that have an effect.
func listScope(query url.Values, zone *time.Location, applied []string) scope {
	params := listing.NewParams(query, zone)
	found := scopeOf(params.Range(), zone)
	for _, name := range applied {
		value := strings.ReplaceAll(strings.Join(query[name], " "), "_", " ")
		switch name {
		case "source":
			found.words = slices.Insert(found.words, 0, query.Get(name))
		case "paid_from", "paid_to", "arrival_from", "arrival_to":
			date, _, _ := strings.Cut(name, "_")
			found.words = append(found.words, date+" "+scopeOf(params.NamedRange(date+"_from", date+"_to"), zone).period.inDigits())
		case "q":
			// What may identify a customer stays out of names, which outlive an erasure in tasks and on people's disks.
			found.words = append(found.words, "search")
		case "customer_email", "last4":
			found.words = append(found.words, "one customer")
		case "kind":
			if value == "all" {
				value = "all kinds"
			}
			found.words = append(found.words, value)
		case "status", "state", "standing", "mode", "type", "decision", "with", "action":
			found.words = append(found.words, value)
		case "currency":
			found.words = append(found.words, payment.NormalCurrency(value))
		default:
			found.words = append(found.words, strings.ReplaceAll(name, "_", " ")+" "+strings.Join(query[name], " "))
		}
	}
	found.words = slices.Compact(found.words)
	return found
}

// title is such as "Payments for November 2026: shop, credited".
func (s scope) title(dataset string) string {
	title := strings.TrimSpace(dataset + " " + s.period.inWords())
	if words := append(s.shortWords(), s.variant...); len(words) > 0 {
		title += ": " + strings.Join(words, ", ")
	}
	return title
}

// fileName is such as "payments-2026-11-shop-credited". Rows that reach up to the present are named after the day of the export.
func (s scope) fileName(dataset string, now time.Time) string {
	parts := slices.Concat([]string{dataset, s.period.inDigits()}, s.shortWords(), s.variant)
	if s.period.Zone != nil && s.period.Month == "" && s.period.To.IsZero() {
		parts = append(parts, "as of "+now.In(s.period.Zone).Format(time.DateOnly))
	}
	return safeName(strings.Join(parts, " "))
}

func (s scope) shortWords() (words []string) {
	length := 0
	for _, word := range s.words {
		letters := []rune(strings.Join(strings.Fields(word), " "))
		if len(letters) > maxNameWord {
			letters = append(letters[:maxNameWord], '…')
		}
		if length += len(letters); length > maxNameWords {
			return append(words, "and more")
		}
		if len(letters) > 0 {
			words = append(words, string(letters))
		}
	}
	return words
}

// safeName keeps ASCII letters and digits, which any header, shell and file system takes, and joins the words with hyphens.
func safeName(text string) string {
	unaccented := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.String(text))
	return strings.Join(strings.FieldsFunc(unaccented, func(r rune) bool {
		return r > unicode.MaxASCII || (!unicode.IsLetter(r) && !unicode.IsDigit(r))
	}), "-")
}

// inWords follows a dataset's title. Unlike Name, it takes a period that is open at either end.
func (p Period) inWords() string {
	switch {
	case p.Month != "" || (!p.From.IsZero() && !p.To.IsZero()):
		return "for " + p.Name()
	case !p.From.IsZero():
		return "from " + p.bound(p.From, "2 Jan 2006", " 15:04")
	case !p.To.IsZero():
		return "before " + p.bound(p.To, "2 Jan 2006", " 15:04")
	}
	return ""
}

// inDigits is inWords for a file's name, where it sorts by date. Whole days are named by the first and the last.
func (p Period) inDigits() string {
	write := func(moment time.Time) string { return p.bound(moment, time.DateOnly, "T1504") }
	switch {
	case p.Month != "":
		return string(p.Month)
	case p.From.IsZero() && p.To.IsZero():
		return ""
	case p.To.IsZero():
		return "from " + write(p.From)
	case p.From.IsZero():
		return "before " + write(p.To)
	case !p.startsDay(p.From) || !p.startsDay(p.To):
		return write(p.From) + " before " + write(p.To)
	}
	return strings.Join(slices.Compact([]string{write(p.From), p.To.Add(-time.Nanosecond).In(p.Zone).Format(time.DateOnly)}), " to ")
}

func (p Period) bound(moment time.Time, day, clock string) string {
	if p.startsDay(moment) {
		clock = ""
	}
	return moment.In(p.Zone).Format(day + clock)
}
