package orders

import (
	"context"
	"fmt"
	"iter"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// maxImportTotals bounds the totals of a file whose currency column holds something else.
const maxImportTotals = 200

// freshPlan is for the statements of an import, since a plan made for a small one is ruinous for a large one.
const freshPlan = pgx.QueryExecModeDescribeExec

// In the staged table, NULL stands for what the file does not state.
const createStaged = `
	CREATE TEMPORARY TABLE staged (
		line bigint PRIMARY KEY, order_id text COLLATE "C", amount numeric, currency text COLLATE "C",
		status text COLLATE "C", source text COLLATE "C", payment_id text COLLATE "C", customer text,
		order_term bigint, payment_term bigint, customer_term bigint
	) ON COMMIT DROP`

// stagedDiffers is whether a staged row would change its registered order.
const stagedDiffers = `(staged.amount <> orders.amount OR staged.currency <> orders.currency OR staged.status <> orders.status
	OR staged.source <> orders.source OR staged.payment_id <> orders.payment_id OR staged.customer <> orders.customer)`

// stageOrders copies a file's rows into the temporary table "staged", each order once.
func stageOrders(ctx context.Context, tx pgx.Tx, reader *orderReader, progress reporter) (summary ImportSummary, err error) {
	if _, err := tx.Exec(ctx, createStaged); err != nil {
		return summary, fmt.Errorf("stage orders: %w", err)
	}
	if summary.Rows, err = copyOrders(ctx, tx, reader, progress); err != nil {
		return summary, err
	}
	if reader.unknownStatus != nil {
		return summary, reader.unknownStatus
	}
	summary.Layout, summary.Columns, summary.IgnoredColumns = reader.layout.name, reader.Format.Mapping, reader.ignored()
	summary.UnknownSources, summary.LineItems, summary.LeftOut = reader.unknown, reader.lineItems, reader.leftOut
	if summary.Rows == 0 {
		return summary, fault.New(fault.Invalid, "The file has a header, and no orders under it.")
	}
	if _, err := tx.Exec(ctx, `ANALYZE staged (line, order_id, currency)`); err != nil {
		return summary, err
	}
	if summary.LineItems+summary.LeftOut > 0 {
		if err := dropRowsWithoutAmount(ctx, tx); err != nil {
			return summary, err
		}
	}
	if summary.Repeated, err = dropRepeats(ctx, tx); err != nil {
		return summary, err
	}
	if reader.layout.repeatsOrder {
		summary.LineItems, summary.Repeated = summary.LineItems+summary.Repeated, 0
	}
	summary.PaidWithoutProvider = reader.withoutProvider
	summary.Totals, err = postgres.Collect(ctx, tx, pgx.RowToStructByName[ImportTotal],
		`SELECT count(*) AS orders, sum(amount) AS amount, currency FROM staged GROUP BY currency ORDER BY 1 DESC, 3 LIMIT $1`, freshPlan, maxImportTotals)
	return summary, err
}

func copyOrders(ctx context.Context, tx pgx.Tx, reader *orderReader, progress reporter) (int64, error) {
	var read int64
	// CopyFrom reports only the text of an error in its source.
	var problem error
	next, stop := iter.Pull2(reader.table.Rows())
	defer stop()
	nextValues := func() ([]any, error) {
		row, err, more := next()
		if !more || err != nil {
			return nil, err
		}
		order, err := reader.read(row)
		if read++; err == nil && read%importBatch == 0 {
			err = progress(read)
		}
		return stagedValues(row.Number, order), err
	}
	columns := []string{"line", "order_id", "amount", "currency", "status", "source", "payment_id", "customer", "order_term", "payment_term", "customer_term"}
	copied, err := tx.CopyFrom(ctx, pgx.Identifier{"staged"}, columns, pgx.CopyFromFunc(func() (values []any, _ error) {
		values, problem = nextValues()
		return values, problem
	}))
	if problem != nil {
		return 0, problem
	}
	return copied, err
}

func stagedValues(line int, o rules.Order) []any {
	return []any{
		int64(line), o.ID, binaryNumeric(o.Amount), o.Currency, postgres.Null(string(o.Status)), postgres.Null(o.Source), postgres.Null(o.PaymentID),
		postgres.Null(o.Customer), listing.Term(o.ID), listing.OptionalTerm(o.PaymentID), listing.OptionalTerm(o.Customer),
	}
}

func binaryNumeric(amount payment.Amount) pgtype.Numeric {
	if !amount.Known() {
		return pgtype.Numeric{}
	}
	return pgtype.Numeric{Int: amount.Decimal().Coefficient(), Exp: amount.Decimal().Exponent(), Valid: true}
}

// dropRowsWithoutAmount removes line items and the orders that are left out. It refuses
// a line item whose order is nowhere in the file, which may have been sorted or cut.
func dropRowsWithoutAmount(ctx context.Context, tx pgx.Tx) error {
	type item struct {
		Line    int64
		OrderID string
	}
	strays, err := postgres.Collect(ctx, tx, pgx.RowToStructByName[item], `
		WITH dropped AS (DELETE FROM staged WHERE amount IS NULL)
		SELECT min(line) AS line, order_id FROM staged GROUP BY order_id HAVING count(amount) + count(status) = 0 ORDER BY 1 LIMIT 1`, freshPlan)
	if err == nil && len(strays) > 0 {
		err = fault.New(fault.Invalid, "Row %d: order %.100q has no amount, on this row or any other. Export all of the order's rows.", strays[0].Line, strays[0].OrderID)
	}
	return err
}

// dropRepeats removes the rows that repeat an earlier one, and refuses an order that is stated in two ways.
func dropRepeats(ctx context.Context, tx pgx.Tx) (dropped int64, err error) {
	found, err := postgres.Row[struct {
		Count int64
		// These describe the first row that clashes with an earlier one, if any does.
		Line, FirstLine *int64
		OrderID         *string
	}](ctx, tx, `
		WITH repeats AS (
			SELECT * FROM (
				SELECT line, order_id, first_value(line) OVER same AS first_line, stated <> first_value(stated) OVER same AS differs
				FROM (SELECT line, order_id, ROW(amount, currency, status, source, payment_id, customer) AS stated FROM staged) file
				WINDOW same AS (PARTITION BY order_id ORDER BY line)) numbered
			WHERE line <> first_line
		), dropped AS (DELETE FROM staged WHERE line = ANY (ARRAY(SELECT line FROM repeats)))
		SELECT counted.*, line, first_line, order_id FROM (SELECT count(*) FROM repeats) counted
		LEFT JOIN (SELECT * FROM repeats WHERE differs ORDER BY line LIMIT 1) clash ON true`, freshPlan)
	if err == nil && found.Line != nil {
		err = fault.New(fault.Invalid, "Row %d: order %q is also on row %d, with other values. Keep one of the two rows.", *found.Line, *found.OrderID, *found.FirstLine)
	}
	return found.Count, err
}
