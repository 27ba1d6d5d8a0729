package reports

import (
	"context"
	"slices"
	"time"

	"tallyhook/internal/mismatches"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Present is what the lists behind a report hold now. For an open period that is the report's own figures.
// A closed month's are frozen, while its mismatches are decided and its payouts matched.
type Present struct {
	// Unknown has the counts of the entries of unknown amount.
	Unknown Totals
	// OpenMismatches is by source.
	OpenMismatches map[string]int64
	monthEnd       *MonthEnd
}

func (s *Service) readPresent(ctx context.Context, db postgres.Querier, report Report, withMonthEnd bool) (now Present, err error) {
	now = Present{Unknown: report.Totals, monthEnd: report.MonthEnd}
	if now.OpenMismatches, err = countOpenMismatches(ctx, db); err != nil || report.Closing == nil {
		return now, err
	}
	sums := [][]sum{slices.Clone(report.Closing.sums)}
	if err := addKnownLater(ctx, db, []listing.Range{report.Range}, sums, time.Time{}); err != nil {
		return now, err
	}
	if now.Unknown = total(sums[0], report.Source); withMonthEnd && report.IsFrozen() {
		now.monthEnd, err = s.readMonthEnd(ctx, db, report.Period, report.Closing.sums, report.Closing.checks)
	}
	return now, err
}

// MismatchesAreCapped reports whether counting stopped at its limit, so that each source may have more.
func (p Present) MismatchesAreCapped() bool {
	var counted int64
	for _, count := range p.OpenMismatches {
		counted += count
	}
	return counted >= mismatches.MaxCounted
}

// Balance is a balance of the report, as its movements add up now.
func (p Present) Balance(of Balance) Balance {
	return firstWhere(p.monthEnd.Balances, func(b Balance) bool { return b.Source == of.Source && b.Currency == of.Currency })
}

// Books is a total of the report, as its entries and movements add up now.
func (p Present) Books(of BookTotal) BookTotal {
	return firstWhere(p.monthEnd.Books, func(t BookTotal) bool { return t.compare(of) == 0 })
}

// Payouts is a total of the report, as its payouts stand now.
func (p Present) Payouts(of PayoutTotal) PayoutTotal {
	return firstWhere(p.monthEnd.Payouts, func(t PayoutTotal) bool { return t.Source == of.Source && t.Currency == of.Currency })
}

func firstWhere[T any](rows []T, matches func(T) bool) (found T) {
	if i := slices.IndexFunc(rows, matches); i >= 0 {
		found = rows[i]
	}
	return found
}
