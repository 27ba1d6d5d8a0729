package api

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/fault"
	"tallyhook/internal/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/route"
)

// serveList answers with the page of a list that the query's filter, limit and cursor ask for.
func serveList[Filter, Row, Shape any](
	r *Request, db postgres.Querier,
	parse func(url.Values, *time.Location) (Filter, error),
	list func(context.Context, postgres.Querier, Filter, listing.Request) (listing.Page[Row], error),
	present func(Row) Shape,
) error {
	page, err := route.List(r.Request, r.Zone, db, parse, list)
	if err != nil {
		return err
	}
	return WriteList(r, page, present)
}

// requireKnownFilters is for actions on all that a filter matches, where ignoring a misspelt name would widen the action.
func requireKnownFilters(r *Request, known ...string) error {
	for name := range r.URL.Query() {
		if !slices.Contains(known, name) {
			return fault.New(fault.Invalid, "%.50q is not a filter. Use %s.", name, strings.Join(known, ", "))
		}
	}
	return nil
}
