package orders

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sheet"
	"tallyhook/internal/tasks"
)

const (
	importBatch = 5000
	previewRows = 10
	// importsAtOnce keeps imports from taking every connection of the pool.
	importsAtOnce = 2
)

// ImportSummary is what a file of orders does, or would do.
type ImportSummary struct {
	// Rows is the sum of the four counts below. Repeated rows say the same as an earlier one.
	Rows      int64         `json:"rows"`
	New       int64         `json:"new"`
	Changed   int64         `json:"changed"`
	Unchanged int64         `json:"unchanged"`
	Repeated  int64         `json:"repeated" doc:"Rows that say the same as an earlier one."`
	Totals    []ImportTotal `json:"totals"`
	// UnknownSources are names in the source column that no source has. They are stored as written.
	UnknownSources []string `json:"unknown_sources,omitempty" doc:"Present when the source column holds names that no source has."`
	// Released is set by a preview.
	Released []ImportTotal `json:"released,omitempty" doc:"Only in a dry run: the held payments whose orders would then agree with them."`
	// FirstRows is set by a preview.
	FirstRows []ImportRow `json:"first_rows,omitempty" doc:"Only in a dry run."`
}

// ImportTotal is the sum of a file's orders in one currency.
type ImportTotal struct {
	Orders int64 `json:"orders"`
	payment.Money
}

// ImportRow is one row of a file, as it was read. What it does not state is empty.
type ImportRow struct {
	Row     int64  `json:"row"`
	OrderID string `json:"order_id"`
	payment.Money
	Status    string `json:"status"`
	Source    string `json:"source"`
	PaymentID string `json:"payment_id"`
	Customer  string `json:"customer"`
	Effect    string `json:"effect" enum:"new,changed,unchanged"`
}

// Importer registers files of orders: each file whole, or not at all.
type Importer struct {
	orders *Service
	slots  chan struct{}

	tasks       *tasks.Service
	previewTask *tasks.Kind[Upload]
	importTask  *tasks.Kind[Upload]
}

// NewImporter defines the tasks that preview and import uploads.
func NewImporter(orders *Service, runner *tasks.Service) *Importer {
	im := &Importer{orders: orders, tasks: runner, slots: make(chan struct{}, importsAtOnce)}
	im.previewTask = tasks.Define(runner, "order.preview_file", im.runPreview)
	im.importTask = tasks.Define(runner, "order.import_file", im.runImport)
	return im
}

// reporter is told how many rows are done. Its error stops the work.
type reporter func(rows int64) error

func unreported(int64) error { return nil }

// Preview says what Import would do, and changes nothing.
func (im *Importer) Preview(ctx context.Context, file File) (ImportSummary, error) {
	return im.preview(ctx, file, unreported)
}

// Import registers a file's orders. What a row leaves empty keeps its registered
// value. The orders' payments are settled a moment later.
func (im *Importer) Import(ctx context.Context, actor audit.Actor, file File) (ImportSummary, error) {
	return im.register(ctx, actor, file, unreported)
}

// withStaged stages a file and lets finish complete the summary, in one transaction.
func (im *Importer) withStaged(ctx context.Context, file File, report reporter, finish func(pgx.Tx, *ImportSummary) error) (summary ImportSummary, err error) {
	spooled, err := sheet.Spool(file.Content)
	if err != nil {
		return summary, err
	}
	defer spooled.Close()
	table, err := spooled.Table(orderFileColumns(), file.Options)
	if err != nil {
		return summary, err
	}
	set, err := im.orders.sources.Current(ctx)
	if err != nil {
		return summary, err
	}
	select {
	case im.slots <- struct{}{}:
		defer func() { <-im.slots }()
	case <-ctx.Done():
		return summary, ctx.Err()
	}
	err = pgx.BeginFunc(ctx, im.orders.pool, func(tx pgx.Tx) error {
		if summary, err = stageOrders(ctx, tx, &orderReader{table: table, sources: set.Names()}, report); err != nil {
			return err
		}
		return finish(tx, &summary)
	})
	return summary, err
}

func (s *ImportSummary) countUnchanged() { s.Unchanged = s.Rows - s.Repeated - s.New - s.Changed }

func (im *Importer) preview(ctx context.Context, file File, report reporter) (ImportSummary, error) {
	return im.withStaged(ctx, file, report, func(tx pgx.Tx, summary *ImportSummary) error {
		err := tx.QueryRow(ctx, `
			SELECT count(*) FILTER (WHERE orders.id IS NULL), count(*) FILTER (WHERE `+stagedDiffers+`)
			FROM staged LEFT JOIN orders USING (order_id)`, freshPlan).Scan(&summary.New, &summary.Changed)
		if err != nil {
			return err
		}
		summary.countUnchanged()
		if summary.Changed > 0 {
			if summary.Released, err = postgres.Collect(ctx, tx, pgx.RowToStructByName[ImportTotal], selectReleased, freshPlan); err != nil {
				return err
			}
		}
		summary.FirstRows, err = postgres.Collect(ctx, tx, pgx.RowToStructByName[ImportRow], `
			SELECT line AS row, order_id, staged.amount, staged.currency, coalesce(staged.status, '') AS status, coalesce(staged.source, '') AS source,
			       coalesce(staged.payment_id, '') AS payment_id, coalesce(staged.customer, '') AS customer,
			       CASE WHEN orders.id IS NULL THEN 'new' WHEN `+stagedDiffers+` THEN 'changed' ELSE 'unchanged' END AS effect
			FROM (SELECT * FROM staged ORDER BY line LIMIT $1) staged LEFT JOIN orders USING (order_id) ORDER BY line`, freshPlan, previewRows)
		return err
	})
}

// register reports each row as half done once it is read, and as done once it is written.
func (im *Importer) register(ctx context.Context, actor audit.Actor, file File, report reporter) (ImportSummary, error) {
	defer im.orders.ordersChanged.Send()
	halves := func(count int64) error { return report(count / 2) }
	return im.withStaged(ctx, file, halves, func(tx pgx.Tx, summary *ImportSummary) error {
		// Two imports that met each other's rows in opposite order would deadlock.
		_, err := tx.Exec(ctx, `SELECT set_config('enable_seqscan', 'off', true), pg_advisory_xact_lock(hashtext('order import'), 0)`)
		if err != nil {
			return err
		}
		now, lastLine := im.orders.options.Now(), int64(0)
		for written := int64(0); written < summary.Rows-summary.Repeated; written += importBatch {
			if lastLine, err = writeStaged(ctx, tx, lastLine, now, summary); err != nil {
				return fmt.Errorf("write imported orders: %w", err)
			}
			if err := halves(summary.Rows + min(written+importBatch, summary.Rows)); err != nil {
				return err
			}
		}
		summary.countUnchanged()
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "order.import", Subject: strings.TrimSpace("orders " + file.Name), After: summary})
	})
}

// writeStaged writes the next batch. It leaves the orders' payments to
// followImported, so that an import never holds the lock on the books.
func writeStaged(ctx context.Context, tx pgx.Tx, afterLine int64, now time.Time, summary *ImportSummary) (lastLine int64, err error) {
	written, err := postgres.Row[struct{ LastLine, Added, Changed int64 }](ctx, tx, `
		WITH batch AS (SELECT * FROM staged WHERE line > $1 ORDER BY line LIMIT $2),
		changed AS (
			UPDATE orders SET amount = staged.amount, currency = staged.currency, updated_at = $3,
				status = coalesce(staged.status, orders.status), source = coalesce(staged.source, orders.source),
				payment_id = coalesce(staged.payment_id, orders.payment_id), payment_term = coalesce(staged.payment_term, orders.payment_term),
				customer = coalesce(staged.customer, orders.customer), customer_term = coalesce(staged.customer_term, orders.customer_term)
			FROM batch staged WHERE orders.order_id = staged.order_id AND `+stagedDiffers+` RETURNING orders.order_id),
		added AS (
			INSERT INTO orders (order_id, amount, currency, status, source, payment_id, customer, order_term, payment_term, customer_term, created_at, updated_at)
			SELECT order_id, amount, currency, coalesce(status, 'open'), coalesce(source, ''), coalesce(payment_id, ''), coalesce(customer, ''),
			       order_term, payment_term, customer_term, $3, $3
			FROM batch ORDER BY line ON CONFLICT (order_id) DO NOTHING RETURNING order_id),
		queued AS (
			INSERT INTO orders_to_follow (order_ids)
			SELECT array_agg(order_id) FROM (TABLE changed UNION ALL TABLE added) written HAVING count(*) > 0)
		SELECT (SELECT max(line) FROM batch) AS last_line, (SELECT count(*) FROM added) AS added, (SELECT count(*) FROM changed) AS changed`,
		freshPlan, afterLine, importBatch, now)
	summary.New += written.Added
	summary.Changed += written.Changed
	return written.LastLine, err
}
