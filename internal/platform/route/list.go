package route

import (
	"context"
	"net/http"
	"time"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// List reads the page of a list that the filter, limit and cursor in the query of r ask for.
func List[Filter, Row any](
	r *http.Request, zone *time.Location, db postgres.Querier,
	readFilter func(*listing.Params) Filter,
	list func(context.Context, postgres.Querier, Filter, listing.Request) (listing.Page[Row], error),
) (listing.Page[Row], error) {
	query := r.URL.Query()
	filter, err := listing.Parse(query, zone, readFilter)
	if err != nil {
		return listing.Page[Row]{}, err
	}
	request, err := listing.ParseRequest(query)
	if err != nil {
		return listing.Page[Row]{}, err
	}
	return list(r.Context(), db, filter, request)
}
