package api

import (
	"context"
	"net/http"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
)

// NextCursor is where the next page starts.
type NextCursor string

// Page is one page of a list.
type Page[View any] struct {
	Data       []View      `json:"data"`
	NextCursor *NextCursor `json:"next_cursor"`
}

// PageOf presents each row of a page.
func PageOf[Row, View any](rows listing.Page[Row], present func(Row) View) Page[View] {
	page := Page[View]{Data: make([]View, len(rows.Rows))}
	for i, row := range rows.Rows {
		page.Data[i] = present(row)
	}
	if !rows.Next.IsZero() {
		page.NextCursor = new(NextCursor(rows.Next.String()))
	}
	return page
}

// onlyPage presents a list that is never long enough to need a second page.
func onlyPage[Row, View any](rows []Row, present func(Row) View) Page[View] {
	return PageOf(listing.Page[Row]{Rows: rows}, present)
}

type listFunc[Filter, Row any] = func(context.Context, postgres.Querier, Filter, listing.Request) (listing.Page[Row], error)

// readPage returns the page that the query's filter, limit and cursor ask for.
func readPage[Filter, Row, View any](
	r *Request, db postgres.Querier, readFilter func(*listing.Params) Filter, list listFunc[Filter, Row], present func(Row) View,
) (Page[View], error) {
	zone, err := listing.ZoneOf(r.URL.Query(), r.Zone)
	if err != nil {
		return Page[View]{}, err
	}
	rows, err := route.List(r.Request, zone, db, readFilter, list)
	return PageOf(rows, present), err
}

// lists makes the handler of a list that is filtered and paged.
func lists[Filter, Row, View any](db postgres.Querier, readFilter func(*listing.Params) Filter, list listFunc[Filter, Row], present func(Row) View) Handler {
	return Returns(http.StatusOK, "One page, newest first.", func(r *Request) (Page[View], error) {
		return readPage(r, db, readFilter, list, present)
	}).paged().reading(listing.Describe(readFilter)...)
}
