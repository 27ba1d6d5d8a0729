package audit

import (
	"context"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Count returns how many entries match, up to limit.
func Count(ctx context.Context, db postgres.Querier, filter Filter, limit int) (count int64, err error) {
	where, err := filter.where(ctx, db, listing.Request{Limit: limit})
	if err != nil {
		return 0, err
	}
	query := `SELECT count(*) FROM (SELECT FROM audit_entries` + where.SQL() + ` LIMIT ` + where.Arg(limit) + `) counted`
	err = db.QueryRow(ctx, query, where.Args()...).Scan(&count)
	return count, err
}
