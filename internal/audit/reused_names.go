package audit

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// reusedName is a time in which the first release wrote Recorded for the token that is now called Meant.
// The SQL function meant_by reads a row's actor in the light of these.
type reusedName struct {
	Recorded, Meant string
	Since           time.Time
	// Until is nil for the last token of the name.
	Until *time.Time
}

// Match requires meant_by(column, timeColumn) to be name, in a way that the column's index serves. An empty name matches everything.
func Match(ctx context.Context, db postgres.Querier, where *listing.Where, column, timeColumn, name string) error {
	if !strings.HasPrefix(name, "token") {
		where.Equal(column, name)
		return nil
	}
	earliest, err := postgres.One(ctx, db, pgx.RowToAddrOfStructByName[reusedName], nil, `
		SELECT recorded, meant, since, nullif(until, 'infinity') AS until FROM reused_token_names
		WHERE $1 IN (recorded, meant) ORDER BY since LIMIT 1`, name)
	switch {
	case err != nil:
		return fmt.Errorf("look up a token's name: %w", err)
	case earliest == nil:
		where.Equal(column, name)
	case earliest.Recorded == name:
		where.Equal(column, name)
		where.Add(timeColumn+" < ?", earliest.Since)
	default:
		where.Add(timeColumn+" >= ?", earliest.Since)
		where.Add(column+" = ? OR "+column+" = ? AND "+timeColumn+" < coalesce(?::timestamptz, 'infinity')", name, earliest.Recorded, earliest.Until)
	}
	return nil
}
