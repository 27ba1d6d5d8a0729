package mismatches

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"tallyhook/internal/audit"
	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Step is something that was done about a mismatch.
type Step struct {
	audit.Entry
	Effects []string
}

// History returns the latest thousand decisions and notes, oldest first. It comes
// from the audit log, since the mismatch itself starts afresh when its facts change.
func History(ctx context.Context, db postgres.Querier, id int64) ([]Step, error) {
	page, err := audit.List(ctx, db, audit.Filter{Subject: ledger.MismatchSubject(id)}, listing.Request{Limit: listing.MaxLimit})
	if err != nil {
		return nil, err
	}
	var steps []Step
	for _, entry := range slices.Backward(page.Rows) {
		var after struct {
			Effects []string `json:"effects"`
		}
		if entry.After != "" {
			if err := json.Unmarshal([]byte(entry.After), &after); err != nil {
				return nil, fmt.Errorf("read audit entry %d: %w", entry.ID, err)
			}
		}
		steps = append(steps, Step{Entry: entry, Effects: after.Effects})
	}
	return steps, nil
}
