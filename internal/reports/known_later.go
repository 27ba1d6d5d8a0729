package reports

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// These figures count the entries of unknown amount whose money a correction has since brought into the totals.
// An entry is never edited, so the stored sums go on counting them as unknown.
const (
	creditsKnownLater = "credits_known_later"
	changesKnownLater = "changes_known_later"
)

// addKnownLater adds those figures to the sums of each part. It counts only the corrections that take effect before until, unless that is zero.
func addKnownLater(ctx context.Context, db postgres.Querier, parts []listing.Range, sums [][]sum, until time.Time) error {
	var wanted []piece
	for i, part := range parts {
		if slices.ContainsFunc(sums[i], func(s sum) bool { return s.Currency == "" }) {
			wanted = append(wanted, piece{part: i, Range: part})
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByNameLax[struct {
		Part int
		sum
	}], `
		SELECT part, source, CASE kind WHEN 'credit' THEN $6 ELSE $7 END AS figure, count(*) AS entries
		FROM (SELECT * FROM entries WHERE (amount IS NULL OR currency = '') AND NOT test OFFSET 0) entries
		JOIN `+pieceSet.From()+` ON `+takesEffect("starts", "ends")+`
		WHERE `+ledger.HasLaterAmount("$5::timestamptz IS NULL OR "+ledger.EffectiveAt+" < $5")+`
		GROUP BY 1, 2, 3`, freshPlan(append(pieceSet.Args(wanted), postgres.Null(until), creditsKnownLater, changesKnownLater)...)...)
	if err != nil {
		return fmt.Errorf("count the amounts that became known: %w", err)
	}
	for _, row := range rows {
		sums[row.Part] = append(sums[row.Part], row.sum)
	}
	return nil
}

// readPartSums returns the sums of each part of a period. A closed month goes only by the corrections within it, so that its figures never change.
func readPartSums(ctx context.Context, db postgres.Querier, period Period, parts []listing.Range) ([][]sum, error) {
	sums, err := readSums(ctx, db, parts, bucketMinutes())
	switch {
	case err != nil:
		return nil, err
	case period.Closing == nil:
		return sums, addKnownLater(ctx, db, parts, sums, time.Time{})
	case period.Closing.Format >= formatKnownLater:
		return sums, addKnownLater(ctx, db, parts, sums, period.To)
	}
	return sums, nil
}

func knownLaterIn(sums []sum) []sum {
	return slices.DeleteFunc(sums, func(s sum) bool { return s.Figure != creditsKnownLater && s.Figure != changesKnownLater })
}
