package mismatches

import (
	"context"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

var mismatchFacets = listing.Facets{Table: "mismatches", Columns: []string{"state", "source", "kind"}, Time: "opened_at"}

// Filter selects mismatches. Range goes by when they were opened.
type Filter struct {
	Source             string
	State              rules.MismatchState
	Kind               rules.MismatchKind
	PaymentID, OrderID string
	// RunID selects those that one run opened.
	RunID int64
	// Search matches any id or detail of the payment, on record or not.
	Search string
	listing.Range
}

// ReadFilter reads a filter from a URL query.
func ReadFilter(params *listing.Params) Filter {
	return Filter{
		Source:    params.Text("source"),
		State:     listing.Choice(params, "state", rules.MismatchStates()),
		Kind:      listing.Choice(params, "kind", rules.MismatchKinds()),
		PaymentID: params.Text("payment_id"),
		OrderID:   params.Text("order_id"),
		Search:    params.Text("q"),
		Range:     params.Range(),
		RunID:     params.RunID("run"),
	}
}

func (f Filter) restrict(where *listing.Where) (narrow bool) {
	where.Equal("source", f.Source)
	where.Equal("state", string(f.State))
	where.Equal("kind", string(f.Kind))
	where.Equal("payment_id", f.PaymentID)
	where.AnyTerm(f.PaymentID, "payment_term")
	where.Equal("order_id", f.OrderID)
	where.AnyTerm(f.OrderID, "order_term")
	ledger.MatchMismatches(where, f.Search)
	if f.RunID != 0 {
		where.Add("run_id = ?", f.RunID)
	}
	return f.RunID != 0 || f.PaymentID+f.OrderID+f.Search != ""
}

// List returns a page of mismatches, newest first.
func List(ctx context.Context, db postgres.Querier, filter Filter, request listing.Request) (listing.Page[*rules.Mismatch], error) {
	var where listing.Where
	narrow := filter.restrict(&where)
	clauses := mismatchFacets.Page(&where, narrow, filter.Range, request)
	rows, err := ledger.SelectMismatches(ctx, db, clauses, where.Args()...)
	return listing.NewPage(rows, request, func(m *rules.Mismatch) listing.Cursor { return listing.Cursor{Time: m.OpenedAt, ID: m.ID} }), err
}

// Oldest returns up to limit of the mismatches that match, in the order in which they were opened.
func Oldest(ctx context.Context, db postgres.Querier, filter Filter, limit int) ([]*rules.Mismatch, error) {
	var where listing.Where
	filter.restrict(&where)
	where.Within("opened_at", filter.Range)
	return ledger.SelectMismatches(ctx, db, where.SQL()+` ORDER BY opened_at, id LIMIT `+where.Arg(limit), where.Args()...)
}

// Count returns how many mismatches match, up to limit.
func Count(ctx context.Context, db postgres.Querier, filter Filter, limit int) (count int64, err error) {
	var where listing.Where
	query := mismatchFacets.Count(&where, filter.restrict(&where), filter.Range, limit)
	err = db.QueryRow(ctx, query, where.Args()...).Scan(&count)
	return count, err
}

// MaxCounted bounds the counts and totals that pages show.
const MaxCounted = 10_000

// CountOpen counts up to MaxCounted.
func CountOpen(ctx context.Context, db postgres.Querier) (count int, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FROM (SELECT FROM mismatches WHERE state = 'open' LIMIT $1) counted`, MaxCounted).Scan(&count)
	return count, err
}

// Total is a number of rows and their sum in one currency. Rows of unknown amount have a Total of their own.
type Total struct {
	Count int
	payment.Money
}

// Totals sums what is at stake per currency, over up to MaxCounted rows.
func Totals(ctx context.Context, db postgres.Querier, filter Filter) ([]Total, error) {
	var where listing.Where
	filter.restrict(&where)
	where.Within("opened_at", filter.Range)
	query := `
		SELECT count(*), sum(amount) AS amount, CASE WHEN amount IS NULL THEN '' ELSE currency END AS currency
		FROM (SELECT amount, currency FROM mismatches` + where.SQL() + ` LIMIT ` + where.Arg(MaxCounted) + `) counted
		GROUP BY 3, counted.amount IS NULL ORDER BY counted.amount IS NULL, 3`
	return postgres.Collect(ctx, db, pgx.RowToStructByName[Total], query, where.Args()...)
}
