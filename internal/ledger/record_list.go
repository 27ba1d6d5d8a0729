package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Record is what a listed refund and a listed dispute have in common.
type Record[Status ~string] struct {
	// Row is the number of the stored row, by which lists page.
	Row int64
	// ID is the provider's, and is empty when it names none.
	ID string
	rules.Key
	OrderID string
	payment.Money
	Status    Status
	Test      bool
	CreatedAt time.Time
}

func (r Record[Status]) cursor() listing.Cursor { return listing.Cursor{Time: r.CreatedAt, ID: r.Row} }

// Refund is a row of the list of refunds.
type Refund struct {
	Record[payment.RefundStatus]
	FailedAt *time.Time
}

// Dispute is a row of the list of disputes. Its amount is unknown when it is for the whole payment.
type Dispute struct {
	Record[payment.DisputeStatus]
	DueAt *time.Time
}

// RecordFilter selects refunds or disputes. Range goes by the provider's date.
type RecordFilter struct {
	Source, Status     string
	Mode               Mode
	PaymentID, OrderID string
	// Search matches the record's own id exactly, or its payment as a PaymentFilter does.
	Search string
	listing.Range
}

// ReadRefundFilter reads a filter from a URL query.
func ReadRefundFilter(params *listing.Params) RecordFilter {
	return readRecordFilter(params, payment.RefundStatuses())
}

// ReadDisputeFilter reads a filter from a URL query.
func ReadDisputeFilter(params *listing.Params) RecordFilter {
	return readRecordFilter(params, payment.DisputeStatuses())
}

func readRecordFilter[Status ~string](params *listing.Params, statuses []Status) RecordFilter {
	return RecordFilter{
		Source:    params.Text("source"),
		Status:    string(listing.Choice(params, "status", statuses)),
		Mode:      listing.Choice(params, "mode", []Mode{Live, Test}),
		PaymentID: params.Text("payment_id"),
		OrderID:   params.Text("order_id"),
		Search:    params.Text("q"),
		Range:     params.Range(),
	}
}

func (t recordTable) facets() listing.Facets {
	return listing.Facets{Table: t.name, Columns: []string{"source", "status", "test"}, Time: "created_at"}
}

func (f RecordFilter) restrict(where *listing.Where, table recordTable) (narrow bool) {
	var named, found string
	if matchPayment(where, f.PaymentID, f.OrderID, "") {
		named = takePayments(where)
	}
	if matchPayment(where, "", "", f.Search) {
		found = takePayments(where)
		// A record's id also finds its payment, and must not bring the payment's other records with it.
		own := "provider_id = " + where.Arg(f.Search)
		where.Add(own + " OR " + found + " AND NOT EXISTS (SELECT FROM " + table.name + " WHERE " + own + ")")
	}
	if named != "" {
		where.Add(named)
	}
	where.Equal("source", f.Source)
	where.Equal("status", f.Status)
	f.Mode.restrict(where)
	return named+found != ""
}

// ListRefunds returns a page of refunds, newest first.
func ListRefunds(ctx context.Context, db postgres.Querier, filter RecordFilter, request listing.Request) (listing.Page[Refund], error) {
	return listRecords(ctx, db, refundTable, filter, request, Refund.cursor)
}

// ListDisputes returns a page of disputes, newest first.
func ListDisputes(ctx context.Context, db postgres.Querier, filter RecordFilter, request listing.Request) (listing.Page[Dispute], error) {
	return listRecords(ctx, db, disputeTable, filter, request, Dispute.cursor)
}

func listRecords[Row any](ctx context.Context, db postgres.Querier, table recordTable, filter RecordFilter, request listing.Request,
	cursor func(Row) listing.Cursor,
) (listing.Page[Row], error) {
	var where listing.Where
	page := table.facets().Page(&where, filter.restrict(&where, table), filter.Range, request)
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByName[Row], `
		SELECT page.id AS row, provider_id AS id, source, payment_id, order_id, amount, currency, status, test, created_at, `+table.ownDate+`
		FROM (SELECT * FROM `+table.name+page+`) page, LATERAL (SELECT payment_id, order_id FROM payments WHERE id = page.payment OFFSET 0) paid
		ORDER BY created_at DESC, page.id DESC`, where.Args()...)
	return listing.NewPage(rows, request, cursor), err
}

// CountRefunds returns how many refunds match, up to limit.
func CountRefunds(ctx context.Context, db postgres.Querier, filter RecordFilter, limit int) (int64, error) {
	return refundTable.count(ctx, db, filter, limit)
}

// CountDisputes returns how many disputes match, up to limit.
func CountDisputes(ctx context.Context, db postgres.Querier, filter RecordFilter, limit int) (int64, error) {
	return disputeTable.count(ctx, db, filter, limit)
}

func (t recordTable) count(ctx context.Context, db postgres.Querier, filter RecordFilter, limit int) (count int64, err error) {
	var where listing.Where
	query := t.facets().Count(&where, filter.restrict(&where, t), filter.Range, limit)
	err = db.QueryRow(ctx, query, where.Args()...).Scan(&count)
	return count, err
}

// OpenDisputes sums up one source's open disputes of live payments.
type OpenDisputes struct {
	Source string
	Count  int64
	// PastDue of them are past their deadline.
	PastDue int64
	// NextDue is the first deadline that is still to come.
	NextDue *time.Time
	// NewsAt is the latest time at which one of them became known here, or came within the notice of its deadline.
	NewsAt time.Time
}

// SumUpOpenDisputes covers the sources that have any.
func SumUpOpenDisputes(ctx context.Context, db postgres.Querier, now time.Time, notice time.Duration) ([]OpenDisputes, error) {
	return postgres.Collect(ctx, db, pgx.RowToStructByName[OpenDisputes], `
		SELECT source, count(*), count(*) FILTER (WHERE due_at <= $1) AS past_due, min(due_at) FILTER (WHERE due_at > $1) AS next_due,
		       greatest(max(recorded_at), max(due_at - $2::interval) FILTER (WHERE due_at - $2::interval <= $1)) AS news_at
		FROM disputes WHERE status = 'open' AND NOT test GROUP BY 1 ORDER BY 1`, postgres.FreshPlan, now, notice)
}
