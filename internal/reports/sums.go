package reports

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
)

const foldInterval = 10 * time.Second

// bucketMinutes are the lengths of the buckets in entry_sums, longest first.
func bucketMinutes() []int { return []int{24 * 60, 60, 15} }

// sum is one figure of one source in one currency. Closed months store it as JSON.
type sum struct {
	Source string `json:"source"`
	// Figure is a kind of entry, or a ledger.EntryTrait.
	Figure string `json:"figure"`
	// Currency is empty for entries of unknown amount.
	Currency string `json:"currency"`
	// Adjusts is the closed month of late changes.
	Adjusts Month          `json:"adjusts,omitempty"`
	Entries int64          `json:"entries"`
	Amount  payment.Amount `json:"amount"`
}

// piece is a stretch of whole buckets of one length, or with no length a stretch that only the entries can answer.
type piece struct {
	part, minutes int
	listing.Range
}

// pieces covers a range with the fewest buckets.
func pieces(part int, span listing.Range, lengths []int) []piece {
	if !span.From.Before(span.To) {
		return nil
	}
	if len(lengths) == 0 {
		return []piece{{part, 0, span}}
	}
	length := time.Duration(lengths[0]) * time.Minute
	whole := listing.Range{From: span.From.Add(length - time.Nanosecond).Truncate(length), To: span.To.Truncate(length)}
	if !whole.From.Before(whole.To) {
		return pieces(part, span, lengths[1:])
	}
	cover := append(pieces(part, listing.Range{From: span.From, To: whole.From}, lengths[1:]), piece{part, lengths[0], whole})
	return append(cover, pieces(part, listing.Range{From: whole.To, To: span.To}, lengths[1:])...)
}

var pieceSet = postgres.Set[piece]{
	postgres.Col("part", "integer", func(p piece) int { return p.part }),
	postgres.Col("minutes", "integer", func(p piece) int { return p.minutes }),
	postgres.Col("starts", "timestamptz", func(p piece) time.Time { return p.From }),
	postgres.Col("ends", "timestamptz", func(p piece) time.Time { return p.To }),
}

// takesEffect is the condition that an entry takes effect between two SQL expressions.
func takesEffect(from, to string) string {
	return fmt.Sprintf("%[1]s >= %[2]s AND %[1]s < %[3]s", ledger.EffectiveAt, from, to)
}

// readSums returns the sums of each part. With no lengths it adds up the entries themselves.
func readSums(ctx context.Context, db postgres.Querier, parts []listing.Range, lengths []int) ([][]sum, error) {
	var cover []piece
	for i, part := range parts {
		cover = append(cover, pieces(i, part, lengths)...)
	}
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByName[struct {
		Part int
		sum
	}], ledger.EntryFacets().With()+`
		SELECT part, source, figure, currency, '' AS adjusts, sum(entries) AS entries, sum(amount) AS amount FROM `+pieceSet.From()+`, LATERAL (
			(SELECT source, figure, currency, entries, amount FROM entry_sums
			 WHERE minutes = input.minutes AND bucket >= starts AND bucket < ends OFFSET 0)
			UNION ALL
			(SELECT source, figure, currency, entries, amount FROM entry_sum_changes
			 WHERE input.minutes > 0 AND bucket >= starts AND bucket < ends OFFSET 0)
			UNION ALL
			(SELECT (hit.e).source, f.figure, f.currency, 1, f.amount
			 FROM facets, LATERAL (SELECT e FROM entries e WHERE `+ledger.EntryFacets().Same()+` AND `+takesEffect("starts", "ends")+` OFFSET 0) hit,
			      figures_of(hit.e) f
			 WHERE input.minutes = 0 OFFSET 0)) found
		GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4`, freshPlan(pieceSet.Args(cover)...)...)
	if err != nil {
		return nil, fmt.Errorf("add up the books: %w", err)
	}
	sums := make([][]sum, len(parts))
	for _, row := range rows {
		sums[row.Part] = append(sums[row.Part], row.sum)
	}
	return sums, nil
}

// readLateSums adds up the entries that adjust a month that was already closed.
func readLateSums(ctx context.Context, db postgres.Querier, span listing.Range) ([]sum, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[sum], `
		SELECT entry_source AS source, 'late_change' AS figure, entry_currency AS currency, month AS adjusts, count(*) AS entries, sum(entry_amount) AS amount
		FROM late_entries WHERE `+takesEffect("$1", "$2")+` GROUP BY 1, 3, 4 ORDER BY 1, 3, 4`, freshPlan(span.From, span.To)...)
}

// freshPlan puts postgres.FreshPlan before the arguments.
func freshPlan(args ...any) []any { return append([]any{postgres.FreshPlan}, args...) }

// Run folds the changes that writers append into the sums, until ctx ends.
func (s *Service) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := s.Fold(ctx); err != nil && ctx.Err() == nil {
			s.options.Logger.WarnContext(ctx, "the sums of the books were not folded", "error", err)
		}
		_ = wait.For(ctx, foldInterval) // The loop sees that ctx has ended.
	}
}

// Fold makes reports quicker without changing them. Run calls it.
func (s *Service) Fold(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `
		WITH moved AS (
			DELETE FROM entry_sum_changes WHERE (SELECT pg_try_advisory_xact_lock('entry_sums'::regclass::bigint)) RETURNING *)
		INSERT INTO entry_sums
		SELECT minutes, date_bin(make_interval(mins => minutes), bucket, 'epoch'), source, figure, currency, sum(entries), sum(amount)
		FROM moved, unnest($1::integer[]) minutes GROUP BY 1, 2, 3, 4, 5 ORDER BY 1, 2
		ON CONFLICT (minutes, bucket, source, figure, currency)
		DO UPDATE SET entries = entry_sums.entries + excluded.entries, amount = entry_sums.amount + excluded.amount`, bucketMinutes())
	return err
}
