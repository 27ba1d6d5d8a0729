package orders

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sheet"
	"tallyhook/internal/tasks"
)

const (
	importBatch = 5000
	previewRows = 10
	// importsAtOnce keeps imports from taking every connection that exports could use.
	importsAtOnce = 2
)

// ImportSummary is what a file of orders does, or would do.
type ImportSummary struct {
	// Rows is the sum of the six counts below. Repeated rows say the same as an earlier one.
	Rows      int64         `json:"rows"`
	New       int64         `json:"new"`
	Changed   int64         `json:"changed"`
	Unchanged int64         `json:"unchanged"`
	Repeated  int64         `json:"repeated" doc:"Rows that say the same as an earlier one."`
	LineItems int64         `json:"line_items,omitempty" doc:"Rows of a shop's export that only add a product to an order."`
	LeftOut   int64         `json:"left_out,omitempty" doc:"Rows that are not imported because of their status, such as drafts."`
	Totals    []ImportTotal `json:"totals"`

	Layout         string            `json:"layout,omitempty" enum:"shopify,woocommerce,woocommerce_advanced_export,woocommerce_analytics" doc:"Present when the file is a shop's export that is known."`
	Columns        map[string]string `json:"columns" doc:"The heading that each field is read from."`
	IgnoredColumns []string          `json:"ignored_columns,omitempty" doc:"The headings of the columns that are not read."`
	// PaidWithoutProvider and PaidWithoutPayment count orders that the file calls paid.
	PaidWithoutProvider int64 `json:"paid_without_provider,omitempty" doc:"Orders that are free, or paid in cash or the like. Their status is not imported."`
	PaidWithoutPayment  int64 `json:"paid_without_payment,omitempty" doc:"Only in a dry run: paid or fulfilled orders that have no paid payment here."`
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
	importTask  *tasks.Kind[confirmedUpload]
}

// NewImporter defines the tasks that preview and import uploads.
func NewImporter(orders *Service, runner *tasks.Service) *Importer {
	im := &Importer{orders: orders, tasks: runner, slots: make(chan struct{}, importsAtOnce)}
	im.previewTask = tasks.Define(runner, "order.preview_file", auth.ImportFiles, im.runPreview)
	im.importTask = tasks.Define(runner, "order.import_file", auth.RegisterOrders, im.runImport)
	return im
}

// reporter is told how many rows are done. Its error stops the work.
type reporter func(rows int64) error

func unreported(int64) error { return nil }

// Preview says what Import would do, and changes nothing.
func (im *Importer) Preview(ctx context.Context, file File) (ImportSummary, error) {
	preview, err := im.preview(ctx, file, unreported)
	return preview.Summary, err
}

// Import registers a file's orders. What a row leaves empty keeps its registered
// value. The orders' payments are settled a moment later.
func (im *Importer) Import(ctx context.Context, actor audit.Actor, file File) (ImportSummary, error) {
	return im.register(ctx, actor, file, nil, unreported, nil)
}

// withStaged stages a file and lets finish complete the summary, in one transaction. It returns the Reading also with an error.
func (im *Importer) withStaged(ctx context.Context, file File, report reporter, finish func(pgx.Tx, *ImportSummary) error) (summary ImportSummary, _ Reading, err error) {
	spooled, err := sheet.Spool(file.Content)
	if err != nil {
		return summary, Reading{}, err
	}
	defer spooled.Close()
	set, err := im.orders.sources.Current(ctx)
	if err != nil {
		return summary, Reading{}, err
	}
	reader := &orderReader{sources: set.Names(), meanings: map[string]Meaning{}}
	if err := reader.open(spooled, file); err != nil {
		return summary, reader.Reading, err
	}
	select {
	case im.slots <- struct{}{}:
		defer func() { <-im.slots }()
	case <-ctx.Done():
		return summary, reader.Reading, ctx.Err()
	}
	err = pgx.BeginFunc(postgres.For(ctx, postgres.Bulk), im.orders.pool, func(tx pgx.Tx) error {
		if summary, err = stageOrders(ctx, tx, reader, report); err != nil {
			return err
		}
		return finish(tx, &summary)
	})
	return summary, reader.Reading, err
}

// orders counts the different orders that are imported.
func (s *ImportSummary) orders() int64 { return s.Rows - s.Repeated - s.LineItems - s.LeftOut }

func (s *ImportSummary) countUnchanged() { s.Unchanged = s.orders() - s.New - s.Changed }

// countPaidWithoutPayment counts the staged orders that a run would seek a payment for.
const countPaidWithoutPayment = `
	SELECT count(*) FROM staged LEFT JOIN orders USING (order_id) WHERE staged.status IN ('paid', 'fulfilled')
		AND NOT EXISTS (SELECT FROM payments WHERE order_id = staged.order_id AND order_id <> '' AND standing <> 'unpaid')
		AND NOT EXISTS (SELECT FROM payments WHERE payment_id = coalesce(staged.payment_id, orders.payment_id) AND standing <> 'unpaid')`

func (im *Importer) preview(ctx context.Context, file File, report reporter) (preview ImportPreview, err error) {
	preview.Summary, preview.Reading, err = im.withStaged(ctx, file, report, func(tx pgx.Tx, summary *ImportSummary) error {
		err := tx.QueryRow(ctx, `
			SELECT count(*) FILTER (WHERE orders.id IS NULL), count(*) FILTER (WHERE `+stagedDiffers+`)
			FROM staged LEFT JOIN orders USING (order_id)`, freshPlan).Scan(&summary.New, &summary.Changed)
		if err != nil {
			return err
		}
		summary.countUnchanged()
		if err := tx.QueryRow(ctx, countPaidWithoutPayment, freshPlan).Scan(&summary.PaidWithoutPayment); err != nil {
			return err
		}
		if summary.Changed > 0 {
			if preview.Baseline, err = readBaseline(ctx, tx, file.uploadedAt); err != nil {
				return err
			}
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
	return preview, err
}

// register reports each row as half done once it is read, and as done once it is written.
// promised is nil unless a person has confirmed a preview. finish, if set, is the last step of the transaction.
func (im *Importer) register(ctx context.Context, actor audit.Actor, file File, promised *promise, report reporter, finish func(pgx.Tx, ImportSummary) error) (ImportSummary, error) {
	defer im.orders.ordersChanged.Send()
	halves := func(count int64) error { return report(count / 2) }
	summary, _, err := im.withStaged(ctx, file, halves, func(tx pgx.Tx, summary *ImportSummary) error {
		// Two imports that met each other's rows in opposite order would deadlock.
		_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(`+importLock+`)`)
		if err == nil && promised != nil {
			err = promised.lockAndCheck(ctx, tx)
		}
		if err == nil {
			_, err = tx.Exec(ctx, `SET LOCAL enable_seqscan = off`)
		}
		if err != nil {
			return err
		}
		now, lastLine := im.orders.options.Now(), int64(0)
		for written := int64(0); written < summary.orders(); written += importBatch {
			if lastLine, err = writeStaged(ctx, tx, lastLine, now, summary); err != nil {
				return fmt.Errorf("write imported orders: %w", err)
			}
			if err := halves(summary.Rows + summary.Rows*min(written+importBatch, summary.orders())/summary.orders()); err != nil {
				return err
			}
		}
		// The promised orders were locked, so any further one was added or changed by someone else while this import ran.
		if promised != nil && summary.Changed != promised.Changed {
			return errOutdated
		}
		summary.countUnchanged()
		if finish != nil {
			if err := finish(tx, *summary); err != nil {
				return err
			}
		}
		return audit.Record(ctx, tx, audit.Action{Actor: actor, Name: "order.import", Subject: strings.TrimSpace("orders " + file.Name), After: summary})
	})
	return summary, err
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
