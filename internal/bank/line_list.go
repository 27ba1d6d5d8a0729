package bank

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sheet"
)

// ListedLine is a line with the payout that it is matched to. Source and PayoutID are empty if there is none.
type ListedLine struct {
	Line
	Source, PayoutID string
}

// LineFilter picks lines. Its empty fields match everything.
type LineFilter struct {
	Account, Currency string
	// Matched is "true" or "false".
	Matched string
	// Query is an amount, or part of a reference or text.
	Query     string
	Statement int64
	// Range holds the lines whose day starts within it, in the zone of its ends.
	Range listing.Range
}

// ReadLineFilter reads the account, currency, matched, q, statement, from and to parameters.
func ReadLineFilter(params *listing.Params) LineFilter {
	filter := LineFilter{
		Account: params.Text("account"), Currency: payment.NormalCurrency(params.Text("currency")),
		Matched: listing.Choice(params, "matched", []string{"true", "false"}), Query: listing.Tidy(params.Text("q")), Range: params.Range(),
	}
	if text := params.Text("statement"); text != "" {
		var err error
		if filter.Statement, err = strconv.ParseInt(text, 10, 64); err != nil || filter.Statement < 1 {
			params.Fail("statement", "statement must be the number of a bank statement.")
		}
	}
	return filter
}

// ListLines returns a page of lines, the last booked first.
func ListLines(ctx context.Context, db postgres.Querier, filter LineFilter, request listing.Request) (listing.Page[ListedLine], error) {
	var where listing.Where
	where.Equal("l.account", filter.Account)
	where.Equal("l.currency", filter.Currency)
	switch filter.Matched {
	case "true":
		where.Add("m.id IS NOT NULL")
	case "false":
		// The planner sees that most lines are unmatched only if the join's own column is tested.
		where.Add("m.line IS NULL")
	}
	if filter.Query != "" {
		amount, isAmount := sheet.ParseAmount(filter.Query)
		where.Add("strpos(lower(l.reference || ' ' || l.text), lower(?)) > 0 OR (? AND abs(l.amount) = ?)", filter.Query, isAmount, amount.Abs())
	}
	if filter.Statement != 0 {
		where.Add("l.id = ANY (ARRAY(SELECT line FROM bank_statement_lines WHERE statement = ?))", filter.Statement)
	}
	where.Within("l.booked_on", listing.Range{From: firstDayFrom(filter.Range.From), To: firstDayFrom(filter.Range.To)})
	request.After.Time = request.After.Time.UTC()
	query := `
		SELECT ` + lineColumns + `, coalesce(p.source, '') AS source, coalesce(p.payout_id, '') AS payout_id
		FROM bank_lines l LEFT JOIN bank_matches m ON m.line = l.id AND m.unmatched_at IS NULL LEFT JOIN payouts p ON p.id = m.payout` +
		where.Paged("l.booked_on", "l.id", request)
	rows, err := postgres.Collect(ctx, db, pgx.RowToStructByName[ListedLine], query, where.Args()...)
	return listing.NewPage(rows, request, func(l ListedLine) listing.Cursor { return listing.Cursor{Time: l.BookedOn, ID: l.ID} }), err
}

// firstDayFrom is the first day that starts at or after a moment, in the moment's zone.
func firstDayFrom(moment time.Time) time.Time {
	if moment.IsZero() {
		return moment
	}
	year, month, day := moment.Add(-time.Nanosecond).Date()
	return time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC)
}
