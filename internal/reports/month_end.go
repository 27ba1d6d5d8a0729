package reports

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

// MonthEnd follows a month's money from the books to the bank. Closed months store it as JSON.
type MonthEnd struct {
	Sources  []MovementCoverage `json:"sources"`
	Balances []Balance          `json:"balances"`
	Books    []BookTotal        `json:"books"`
	Payouts  []PayoutTotal      `json:"payouts"`
}

// PayoutTotal holds the payouts of one source and currency that were due at the bank in a month against the bank's lines.
type PayoutTotal struct {
	Source   string `json:"source"`
	Currency string `json:"currency"`
	// Paid is what the provider says that it paid. It equals Received less Explained, plus Unmatched.
	Paid      payment.Amount `json:"paid"`
	PaidCount int64          `json:"paid_count"`
	// Received is the sum of the matched bank lines, and Explained is by how much they differ from their payouts.
	Received       payment.Amount `json:"received"`
	Explained      payment.Amount `json:"explained"`
	Unmatched      payment.Amount `json:"unmatched"`
	UnmatchedCount int64          `json:"unmatched_count"`
	// Pending and Failed count the payouts that are in none of the amounts.
	Pending int64 `json:"pending"`
	Failed  int64 `json:"failed"`
}

// Agreed reports whether every payout that has not failed is at the bank.
func (t PayoutTotal) Agreed() bool { return t.UnmatchedCount+t.Pending == 0 }

// MonthEnd is the report of a month for the month-end page. It leaves out the providers' sales totals
// where movements take their place, since those are added up row by row.
func (s *Service) MonthEnd(ctx context.Context, month Month, source string) (report Report, err error) {
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		if report, err = s.report(ctx, tx, Query{Month: month, Source: source, skipSales: true}, s.options.Zone); err != nil {
			return err
		}
		report.Now, err = s.readPresent(ctx, tx, report, true)
		return err
	})
	return report, err
}

// frozen is the month end that was stored at the close. It is nil for an open month, and for one that an earlier release closed.
func (p Period) frozen() *MonthEnd {
	if p.Closing == nil {
		return nil
	}
	return p.Closing.monthEnd
}

// IsFrozen reports whether the month end is the one that was stored at the close.
func (p Period) IsFrozen() bool { return p.frozen() != nil }

// readMonthEnd takes the sums of the month's entries. A source without movements is compared by its sales totals, which checks may have already.
func (s *Service) readMonthEnd(ctx context.Context, db postgres.Querier, period Period, entries []sum, checks Checks) (*MonthEnd, error) {
	set, err := s.sources.CurrentIn(ctx, db)
	if err != nil {
		return nil, err
	}
	// A source that was added later has no part in this month, unless it has entries there or a run has read some of it.
	names := sourcesIn(entries)
	for _, source := range set.All() {
		wasRead := slices.ContainsFunc(checks, func(c Check) bool { return c.Source == source.Name && c.CoveredDays > 0 })
		if source.CreatedAt.Before(period.To) || wasRead {
			names = append(names, source.Name)
		}
	}
	end := &MonthEnd{}
	movements, err := s.readBalances(ctx, db, period, names, end)
	if err != nil {
		return nil, err
	}
	if end.Books, err = readBookTotals(ctx, db, period.Range, end.Sources, entries, movements); err != nil {
		return nil, err
	}
	connected, err := postgres.Collect(ctx, db, pgx.RowTo[string],
		`SELECT DISTINCT source FROM entries WHERE connected AND NOT test AND `+takesEffect("$1", "$2"), freshPlan(period.From, period.To)...)
	if err != nil {
		return nil, fmt.Errorf("find the connected accounts' entries: %w", err)
	}
	for i, source := range end.Sources {
		if source.Any {
			end.Sources[i].HasConnected = slices.Contains(connected, source.Source)
			continue
		}
		sales := checks.of(source.Source).ProviderTotals()
		if len(sales) == 0 && period.Closing == nil {
			totals, err := readProviderTotals(ctx, db, source.Source, period.Range, entries)
			if err != nil {
				return nil, err
			}
			sales = Checks{{Source: source.Source, Totals: totals}}.ProviderTotals()
		}
		for _, t := range sales {
			end.Books = append(end.Books, BookTotal{
				Source: t.Source, Currency: t.Currency, Kind: payment.MovementPayment, BySales: true,
				Ours: t.Ours, Provider: t.Provider, Difference: t.Difference, Unread: !t.Provider.Known(),
			})
		}
	}
	slices.SortFunc(end.Books, BookTotal.compare)
	if end.Payouts, err = readPayoutTotals(ctx, db, period); err != nil {
		return nil, fmt.Errorf("hold the payouts against the bank: %w", err)
	}
	return end, nil
}

// Dates are the month's first day and that of the next. A payout's arrival has a date and no time, so it needs no zone.
func (m Month) Dates() (first, next string) {
	return m.first().Format(time.DateOnly), m.Add(1).first().Format(time.DateOnly)
}

func readPayoutTotals(ctx context.Context, db postgres.Querier, period Period) ([]PayoutTotal, error) {
	first, next := period.Month.Dates()
	totals, err := postgres.Collect(ctx, db, pgx.RowToStructByName[PayoutTotal], `
		SELECT source, currency, sum(paid * amount) AS paid, sum(paid) AS paid_count,
		       sum(paid * matched * (amount + difference)) AS received, sum(paid * difference) AS explained,
		       sum(paid * (1 - matched) * amount) AS unmatched, sum(paid * (1 - matched)) AS unmatched_count,
		       count(*) FILTER (WHERE status = 'pending') AS pending, count(*) FILTER (WHERE status = 'failed') AS failed
		FROM (
			SELECT source, currency, amount, status, (status = 'paid')::integer AS paid, (m.id IS NOT NULL)::integer AS matched,
			       coalesce(difference, 0) AS difference
			FROM payouts LEFT JOIN bank_matches m ON m.payout = payouts.id AND NOT returned AND unmatched_at IS NULL
			WHERE arrival_date >= $1::text::date AND arrival_date < $2::text::date) due
		GROUP BY 1, 2 ORDER BY 1, 2`, freshPlan(first, next)...)
	for i := range totals {
		payment.Align(&totals[i].Paid, &totals[i].Received, &totals[i].Explained, &totals[i].Unmatched)
	}
	return totals, err
}

// of returns one source's part, or all of it if source is empty.
func (e *MonthEnd) of(source string) *MonthEnd {
	if e == nil || source == "" {
		return e
	}
	return &MonthEnd{
		Sources:  slices.DeleteFunc(slices.Clone(e.Sources), func(c MovementCoverage) bool { return c.Source != source }),
		Balances: slices.DeleteFunc(slices.Clone(e.Balances), func(b Balance) bool { return b.Source != source }),
		Books:    slices.DeleteFunc(slices.Clone(e.Books), func(t BookTotal) bool { return t.Source != source }),
		Payouts:  slices.DeleteFunc(slices.Clone(e.Payouts), func(t PayoutTotal) bool { return t.Source != source }),
	}
}
