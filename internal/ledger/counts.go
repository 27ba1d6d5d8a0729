package ledger

import (
	"context"

	"tallyhook/internal/listing"
	"tallyhook/internal/postgres"
)

// CountPayments returns how many payments match, up to limit.
func CountPayments(ctx context.Context, db postgres.Querier, filter PaymentFilter, limit int) (count int64, err error) {
	var where listing.Where
	where.Equal("source", filter.Source)
	where.Equal("state", string(filter.State))
	where.Equal("standing", string(filter.Standing))
	filter.Mode.restrict(&where)
	narrow := matchPayment(&where, filter.PaymentID, filter.OrderID, filter.Search)
	query := paymentFacets.Count(&where, narrow, filter.Range, limit)
	err = db.QueryRow(ctx, query, where.Args()...).Scan(&count)
	return count, err
}

// CountMismatches returns how many mismatches match, up to limit.
func CountMismatches(ctx context.Context, db postgres.Querier, filter MismatchFilter, limit int) (count int64, err error) {
	var where listing.Where
	query := mismatchFacets.Count(&where, filter.restrict(&where), filter.Range, limit)
	err = db.QueryRow(ctx, query, where.Args()...).Scan(&count)
	return count, err
}
