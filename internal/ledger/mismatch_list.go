package ledger

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

var mismatchFacets = listing.Facets{Table: "mismatches", Columns: []string{"state", "source", "kind"}, Time: "opened_at"}

const mismatchColumns = `id, kind, subject, against, state, source, payment_id, order_id, summary, amount, currency, ours, theirs,
	report, fingerprint, cause, via, coalesce(run_id, 0), opened_at, closed_at, closed_by, reason, first_approver, agreed_plan, linked_order`

func scanMismatch(row pgx.CollectableRow) (*Mismatch, error) {
	m := &Mismatch{}
	var closedAt *time.Time
	err := row.Scan(&m.ID, &m.Kind, &m.subject, &m.Against, &m.State, &m.Source, &m.PaymentID, &m.OrderID, &m.Summary,
		&m.Money.Amount, &m.Money.Currency, &m.Ours, &m.Theirs, &m.report, &m.Fingerprint, &m.Cause, &m.Via, &m.RunID,
		&m.OpenedAt, &closedAt, &m.ClosedBy, &m.Reason, &m.FirstApprover, &m.agreedPlan, &m.LinkedOrder)
	if closedAt != nil {
		m.ClosedAt = *closedAt
	}
	return m, err
}

// GetMismatch returns one mismatch.
func GetMismatch(ctx context.Context, db postgres.Querier, id int64) (*Mismatch, error) {
	return postgres.One(ctx, db, scanMismatch, fault.New(fault.NotFound, "There is no mismatch %d.", id),
		`SELECT `+mismatchColumns+` FROM mismatches WHERE id = $1`, id)
}

// MismatchFilter selects mismatches. Range goes by when they were opened.
type MismatchFilter struct {
	Source             string
	State              MismatchState
	Kind               MismatchKind
	PaymentID, OrderID string
	// RunID selects those that one run opened.
	RunID int64
	// Search matches a payment id or an order id in any letter case.
	Search string
	listing.Range
}

// ParseMismatchFilter reads a filter from a URL query.
func ParseMismatchFilter(query url.Values, zone *time.Location) (MismatchFilter, error) {
	params := listing.NewParams(query, zone)
	filter := MismatchFilter{
		Source:    params.Text("source"),
		State:     listing.Choice(params, "state", MismatchStates()),
		Kind:      listing.Choice(params, "kind", MismatchKinds()),
		PaymentID: params.Text("payment_id"),
		OrderID:   params.Text("order_id"),
		Search:    params.Text("q"),
		Range:     params.Range(),
	}
	if run := params.Text("run"); run != "" {
		var err error
		if filter.RunID, err = strconv.ParseInt(run, 10, 64); err != nil || filter.RunID < 1 {
			params.Fail("run must be the number of a run.")
		}
	}
	return filter, params.Err()
}

func (f MismatchFilter) restrict(where *listing.Where) (narrow bool) {
	where.Equal("source", f.Source)
	where.Equal("state", string(f.State))
	where.Equal("kind", string(f.Kind))
	where.Equal("payment_id", f.PaymentID)
	where.AnyTerm(f.PaymentID, "payment_term")
	where.Equal("order_id", f.OrderID)
	where.AnyTerm(f.OrderID, "order_term")
	where.AnyTerm(f.Search, "payment_term", "order_term")
	if f.RunID != 0 {
		where.Add("run_id = ?", f.RunID)
	}
	return f.RunID != 0 || f.PaymentID+f.OrderID+f.Search != ""
}

// ListMismatches returns a page of mismatches, newest first.
func ListMismatches(ctx context.Context, db postgres.Querier, filter MismatchFilter, request listing.Request) (listing.Page[*Mismatch], error) {
	var where listing.Where
	narrow := filter.restrict(&where)
	query := `SELECT ` + mismatchColumns + ` FROM mismatches` + mismatchFacets.Page(&where, narrow, filter.Range, request)
	rows, err := postgres.Collect(ctx, db, scanMismatch, query, where.Args()...)
	return listing.NewPage(rows, request, func(m *Mismatch) listing.Cursor { return listing.Cursor{Time: m.OpenedAt, ID: m.ID} }), err
}

// CountMismatches returns how many mismatches match, up to limit.
func CountMismatches(ctx context.Context, db postgres.Querier, filter MismatchFilter, limit int) (count int64, err error) {
	var where listing.Where
	query := mismatchFacets.Count(&where, filter.restrict(&where), filter.Range, limit)
	err = db.QueryRow(ctx, query, where.Args()...).Scan(&count)
	return count, err
}

// MaxCountedMismatches bounds the counts and totals that pages show.
const MaxCountedMismatches = 10_000

// CountOpenMismatches counts up to MaxCountedMismatches.
func CountOpenMismatches(ctx context.Context, db postgres.Querier) (count int, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FROM (SELECT FROM mismatches WHERE state = 'open' LIMIT $1) counted`, MaxCountedMismatches).Scan(&count)
	return count, err
}

// Total is a number of rows and their sum in one currency. Rows of unknown amount have a Total of their own.
type Total struct {
	Count int
	Money payment.Money
}

// MismatchTotals sums what is at stake per currency, over up to MaxCountedMismatches rows.
func MismatchTotals(ctx context.Context, db postgres.Querier, filter MismatchFilter) ([]Total, error) {
	var where listing.Where
	filter.restrict(&where)
	where.Within("opened_at", filter.Range)
	query := `
		SELECT count(*), sum(amount), CASE WHEN amount IS NULL THEN '' ELSE currency END
		FROM (SELECT amount, currency FROM mismatches` + where.SQL() + ` LIMIT ` + where.Arg(MaxCountedMismatches) + `) counted
		GROUP BY 3, amount IS NULL ORDER BY amount IS NULL, 3`
	return postgres.Collect(ctx, db, func(row pgx.CollectableRow) (total Total, err error) {
		err = row.Scan(&total.Count, &total.Money.Amount, &total.Money.Currency)
		return total, err
	}, query, where.Args()...)
}
