// Package kit holds the components that pages share. Package gallery shows each in use.
//
// Siblings inside a page's layout, a Card or a Form are spaced for you.
// Pages need no CSS of their own, and the Content-Security-Policy forbids inline style and script.
// A few classes are for direct use: num and wrap on a table cell, muted and mono on any text.
package kit

import (
	"context"
	"net/url"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/platform/listing"
)

// Visit is what every component may know about the request that it answers.
type Visit struct {
	Principal auth.Principal
	// Zone is the business time zone.
	Zone *time.Location
	// Now is when the page is drawn, by the server's clock.
	Now            time.Time
	URL            *url.URL
	Flash          Flash
	OpenMismatches int
	// Sources and RemovedSources are names, in order.
	Sources, RemovedSources []string
	// Mistake is set when the page is shown again because of one of its fields.
	Mistake *Mistake
	Sent    SentForm
	// Filter is set when the page is drawn for something other than its rows.
	Filter *FilterState
	Lists  RecentLists
}

// Flash reports the outcome of the last action at the top of a page.
type Flash struct {
	Tone    Tone
	Message string
	// Secret is shown this once, to be copied.
	Secret string
}

type visitKey struct{}

// WithVisit returns the context to render a page with.
func WithVisit(ctx context.Context, visit Visit) context.Context {
	return context.WithValue(ctx, visitKey{}, visit)
}

// VisitOf returns the Visit in ctx, or one by nobody, in UTC.
func VisitOf(ctx context.Context) Visit {
	if visit, ok := ctx.Value(visitKey{}).(Visit); ok {
		return visit
	}
	return Visit{Zone: time.UTC, Now: time.Now(), URL: &url.URL{Path: "/"}}
}

// Can reports whether the user has a permission, so that a page offers only what will work.
func Can(ctx context.Context, permission auth.Permission) bool {
	return VisitOf(ctx).Principal.Can(permission)
}

// FilterQuery is the query of the page without its paging and its empty values. Time presets
// are given as from and to, so that an export or a bulk action keeps to the days that it was asked for.
func FilterQuery(ctx context.Context) url.Values {
	visit := VisitOf(ctx)
	query, _ := listing.ExpandPresets(visit.URL.Query(), visit.Now.In(visit.Zone)) // The FilterBar shows an unknown preset.
	for name := range query {
		if name == "cursor" || name == "limit" || query.Get(name) == "" {
			delete(query, name)
		}
	}
	return query
}

// IsFiltered reports whether the page has a filter, so that an empty list can say why it is empty.
func IsFiltered(ctx context.Context) bool { return len(FilterQuery(ctx)) > 0 }

// Address joins a path and a query.
func Address(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// AddressWith is the first page of this list with one parameter changed, or removed if value is empty.
func AddressWith(ctx context.Context, name, value string) string {
	current := VisitOf(ctx).URL
	query := current.Query()
	query.Del("cursor")
	query.Del(name)
	if value != "" {
		query.Set(name, value)
	}
	return Address(current.EscapedPath(), query)
}
