package listing

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
)

const (
	// summaryRows is how many rows one transaction summarizes.
	summaryRows = 32_768
	// settleTime is how long a new row may still be corrected before it is summarized.
	settleTime = 30 * time.Second
)

// Blocks finds rows by a value that nearly every row has, and whose index would therefore slow every webhook. A summary table,
// filled in the background, lists the values in each short run of ids. A query reads the blocks that hold its value, newest
// first, and all the rows that are not summarized yet. So a summary that lags makes it slower, and never wrong.
//
// Rows must take their ids as they are inserted, and their values and times must not change after settleTime.
type Blocks struct {
	// Summary has the columns first_id, last_id and holds, and one for each of Times.
	Table, Summary string
	// Rows is the most in a block. A page of a rare value reads a block for each of its rows.
	Rows int64
	// Values is the SQL for the array of a row's values.
	Values string
	// Times gives, for each range column of Summary, the SQL for the row's time that it spans.
	Times map[string]string
}

// Narrow replaces where's conditions with one that selects the ids of a page of their rows, in the order of one of Times.
// wanted is the SQL for an array, of which every matching row has at least one value.
func (b Blocks) Narrow(where *Where, wanted, by string, span Range, request Request) {
	where.Within(b.Times[by], span)
	where.After(b.Times[by], "id", request.After)
	rows := fmt.Sprintf("LATERAL (SELECT %s AS at, id FROM (SELECT * FROM %s WHERE id BETWEEN first_id AND last_id OFFSET 0) %[2]s %s OFFSET 0) hit",
		b.Times[by], b.Table, where.Take())
	where.Add("holds && " + wanted)
	where.Within("upper("+by+")", Range{From: span.From})
	where.Within("lower("+by+")", Range{To: span.To})
	where.Within("lower("+by+")", Range{To: request.After.End()})
	// Blocks may overlap in time, so the first page's worth of rows only tells how far back the page can reach.
	where.Add(fmt.Sprintf(`id = ANY (ARRAY(
		WITH blocks AS MATERIALIZED (
			SELECT first_id, last_id, upper(%[1]s) AS newest FROM %[2]s %[3]s
			UNION ALL SELECT (%[4]s) + 1, %[5]d, 'infinity'
			ORDER BY newest DESC)
		SELECT id FROM blocks, %[6]s
		WHERE newest >= (SELECT min(at) FROM (SELECT at FROM blocks, %[6]s LIMIT %[7]d) first_found)
		ORDER BY at DESC, id DESC LIMIT %[7]d))`,
		by, b.Summary, where.Take(), b.lastSummarized(), int64(math.MaxInt64), rows, request.Size()+1))
}

func (b Blocks) lastSummarized() string {
	return "SELECT coalesce((SELECT last_id FROM " + b.Summary + " ORDER BY first_id DESC LIMIT 1), 0)"
}

// Run keeps the summary up to date until ctx ends.
func (b Blocks) Run(ctx context.Context, pool *pgxpool.Pool, logger *slog.Logger) {
	for ctx.Err() == nil {
		err := b.summarizeSettled(ctx, pool)
		if wait.LogError(ctx, logger, "summarize "+b.Table, err); err != nil {
			_ = wait.For(ctx, settleTime) // The loop sees that ctx has ended.
		}
	}
}

// summarizeSettled notes the last id, and summarizes up to it once no lower one can still be committed.
func (b Blocks) summarizeSettled(ctx context.Context, pool *pgxpool.Pool) error {
	var last int64
	var nextTransaction string
	err := pool.QueryRow(ctx, `SELECT coalesce(max(id), 0), pg_snapshot_xmax(pg_current_snapshot())::text FROM `+b.Table, postgres.FreshPlan).Scan(&last, &nextTransaction)
	for settled := false; err == nil && !settled; {
		if err = wait.For(ctx, settleTime); err == nil {
			err = pool.QueryRow(ctx, `SELECT pg_snapshot_xmin(pg_current_snapshot()) >= $1::text::xid8`, nextTransaction).Scan(&settled)
		}
	}
	if err != nil {
		return err
	}
	return b.Summarize(ctx, pool, last)
}

// Summarize adds the whole blocks up to an id, and deletes those whose rows are gone. No row up to that id may be still to come.
func (b Blocks) Summarize(ctx context.Context, pool *pgxpool.Pool, last int64) error {
	var columns, spans, times string
	for _, column := range slices.Sorted(maps.Keys(b.Times)) {
		columns += ", " + column
		spans += fmt.Sprintf(", tstzrange(min(%[1]s), max(%[1]s), '[]')", column)
		times += fmt.Sprintf(", %s AS %s", b.Times[column], column)
	}
	insert := fmt.Sprintf(`
		INSERT INTO %[1]s (first_id, last_id, holds %[2]s)
		SELECT min(id), max(id), coalesce(array_agg(DISTINCT value) FILTER (WHERE value IS NOT NULL), '{}') %[3]s
		FROM (SELECT id, %[4]s AS held %[5]s FROM %[6]s WHERE id > (%[7]s) AND id <= $1 ORDER BY id LIMIT %[8]d) unsummarized
		LEFT JOIN unnest(held) value ON true GROUP BY (id - 1) / %[9]d`,
		b.Summary, columns, spans, b.Values, times, b.Table, b.lastSummarized(), summaryRows, b.Rows)
	for added := true; added; {
		err := pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			// Another copy that has the lock is doing the same work.
			if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock($1::text::regclass::bigint)`, b.Summary).Scan(&added); err != nil || !added {
				return err
			}
			result, err := tx.Exec(ctx, insert, postgres.FreshPlan, last-last%b.Rows)
			added = result.RowsAffected() > 0
			return err
		})
		if err != nil {
			return err
		}
	}
	_, err := pool.Exec(ctx, fmt.Sprintf(`DELETE FROM %s WHERE first_id < (SELECT min(id) FROM %s) - %d`, b.Summary, b.Table, b.Rows), postgres.FreshPlan)
	return err
}
