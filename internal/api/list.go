package api

import (
	"context"
	"net/url"
	"time"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
)

// serveList answers with the page of a list that the query's filter, limit and cursor ask for.
func serveList[Filter, Row, Shape any](
	r *Request, db postgres.Querier,
	parse func(url.Values, *time.Location) (Filter, error),
	list func(context.Context, postgres.Querier, Filter, listing.Request) (listing.Page[Row], error),
	present func(Row) Shape,
) error {
	zone, err := listing.ZoneOf(r.URL.Query(), r.Zone)
	if err != nil {
		return err
	}
	page, err := route.List(r.Request, zone, db, parse, list)
	if err != nil {
		return err
	}
	return WriteList(r, page, present)
}
