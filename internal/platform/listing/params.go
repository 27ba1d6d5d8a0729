package listing

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"tallyhook/internal/platform/fault"
)

// Range is a span of time, start included and end excluded. A zero end is open.
type Range struct {
	From, To time.Time
}

// Params reads a list's filter from a URL query and keeps the first mistake.
type Params struct {
	query url.Values
	zone  *time.Location
	err   error
	// read lists the parameters that were asked for, for Describe.
	read []Parameter
}

// Parameter is one that a filter reads. Choices is nil if it takes any text.
type Parameter struct {
	Name    string
	Choices []string
}

// Parse reads a filter from query, and returns it with the first mistake.
func Parse[Filter any](query url.Values, zone *time.Location, read func(*Params) Filter) (Filter, error) {
	params := NewParams(query, zone)
	filter := read(params)
	return filter, params.Err()
}

// Describe lists the parameters that a filter reads, so that the API's description cannot miss one.
func Describe[Filter any](read func(*Params) Filter) []Parameter {
	params := NewParams(nil, time.UTC)
	read(params)
	return params.read
}

// NewParams reads query, taking times that carry no offset to be in zone.
func NewParams(query url.Values, zone *time.Location) *Params {
	return &Params{query: query, zone: zone}
}

// Err is the first mistake found by the other methods.
func (p *Params) Err() error { return p.err }

// Fail records a mistake in the named parameter. A page shows it beside that field.
func (p *Params) Fail(name, format string, args ...any) {
	if p.err == nil {
		p.err = fault.At(name, fault.New(fault.Invalid, format, args...))
	}
}

// Text returns a trimmed parameter that PostgreSQL can compare.
func (p *Params) Text(name string) string {
	p.read = append(p.read, Parameter{Name: name})
	text := strings.TrimSpace(p.query.Get(name))
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		p.Fail(name, "%s holds bytes that are not text.", name)
		return ""
	}
	return text
}

// All returns every value of a parameter that may be repeated.
func (p *Params) All(name string) []string {
	p.read = append(p.read, Parameter{Name: name})
	return p.query[name]
}

// RunID reads the number of a run. Absent, it is zero.
func (p *Params) RunID(name string) int64 {
	text := p.Text(name)
	id, err := strconv.ParseInt(text, 10, 64)
	if text != "" && (err != nil || id < 1) {
		p.Fail(name, "%s must be the number of a run.", name)
	}
	return id
}

// Time reads RFC 3339, a date and time, or a date. Absent, it is zero.
func (p *Params) Time(name string) time.Time {
	text := p.Text(name)
	if text == "" {
		return time.Time{}
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return StartOfDay(day.Year(), day.Month(), day.Day(), p.zone)
	}
	// An unescaped "+" in an offset arrives as a space.
	if len(text) > len(time.DateOnly) {
		text = text[:len(time.DateOnly)] + "T" + strings.ReplaceAll(text[len(time.DateOnly)+1:], " ", "+")
	}
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if parsed, err := time.ParseInLocation(layout, text, p.zone); err == nil {
			return parsed
		}
	}
	p.Fail(name, "%s must be a date such as 2026-01-31 or a time such as 2026-01-31T09:00:00Z.", name)
	return time.Time{}
}

// Range reads the from and to parameters.
func (p *Params) Range() Range { return p.NamedRange("from", "to") }

// NamedRange reads a range from two parameters.
func (p *Params) NamedRange(from, to string) Range {
	span := Range{From: p.Time(from), To: p.Time(to)}
	if !span.To.IsZero() && span.To.Before(span.From) {
		p.Fail(to, "%s is earlier than %s.", to, from)
	}
	return span
}

// Choice returns a parameter that is empty or one of allowed.
func Choice[T ~string](p *Params, name string, allowed []T) T {
	value := T(strings.ToLower(p.Text(name)))
	names := make([]string, len(allowed))
	for i, option := range allowed {
		names[i] = string(option)
	}
	p.read[len(p.read)-1].Choices = names
	if value == "" || slices.Contains(allowed, value) {
		return value
	}
	p.Fail(name, "%s must be one of %s.", name, strings.Join(names, ", "))
	return ""
}
