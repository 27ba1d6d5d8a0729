package reports

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Report is the live entries of a period, added up. It goes by when they took effect.
type Report struct {
	Period
	// Source is empty for all.
	Source string
	Totals
	// Parts are the period's days, or the months of one that is not Daily.
	Parts    []Part
	BySource []SourceTotals
	// Checks of a closed month are as they stood when it was closed.
	Checks Checks
	// MonthEnd is nil for a range. That of a closed month is frozen too, unless an earlier release closed it.
	MonthEnd *MonthEnd
	// Now is set by Report and MonthEnd, for pages.
	Now Present
	// Ended is set once the whole period is past.
	Ended bool
	// OpenBefore are the earlier months that have entries and are still open, oldest first. It is set only if CanClose.
	OpenBefore []Month
}

// Part is the totals of one day or month, without late changes set apart.
type Part struct {
	listing.Range
	Totals
}

// SourceTotals is the totals of one source.
type SourceTotals struct {
	Source string
	Totals
}

// CanClose reports whether the report is of a month that has ended and is still open.
func (r Report) CanClose() bool { return r.Month != "" && r.Ended && r.Closing == nil }

// Report adds up the books in the business time zone.
func (s *Service) Report(ctx context.Context, query Query) (report Report, err error) {
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		if report, err = s.report(ctx, tx, query, s.options.Zone); err != nil {
			return err
		}
		report.Now, err = s.readPresent(ctx, tx, report, false)
		return err
	})
	return report, err
}

func (s *Service) report(ctx context.Context, db postgres.Querier, query Query, zone *time.Location) (Report, error) {
	period, err := s.period(ctx, db, query, zone)
	if err != nil {
		return Report{}, err
	}
	report := Report{Period: period, Source: query.Source, Ended: period.Closing != nil || !s.options.Now().Before(period.To)}
	parts := period.split(period.Daily())
	partSums, err := readPartSums(ctx, db, period, parts)
	if err != nil {
		return Report{}, err
	}
	for i, part := range parts {
		report.Parts = append(report.Parts, Part{part, total(partSums[i], query.Source)})
	}
	var sums []sum
	if period.Closing != nil {
		sums, report.Checks = slices.Concat(period.Closing.sums, knownLaterIn(slices.Concat(partSums...))), period.Closing.checks
	} else {
		late, err := readLateSums(ctx, db, period.Range)
		if err != nil {
			return Report{}, err
		}
		sums = append(slices.Concat(partSums...), late...)
		if report.Checks, err = s.readChecks(ctx, db, period, sums, !query.skipSales); err != nil {
			return Report{}, err
		}
	}
	if report.MonthEnd = period.frozen(); report.MonthEnd == nil && period.Month != "" {
		if report.MonthEnd, err = s.readMonthEnd(ctx, db, period, sums, report.Checks); err != nil {
			return Report{}, err
		}
	}
	report.MonthEnd = report.MonthEnd.of(query.Source)
	report.Totals, report.Checks = total(sums, query.Source), report.Checks.of(query.Source)
	for _, source := range sourcesIn(sums) {
		if query.Source == "" || source == query.Source {
			report.BySource = append(report.BySource, SourceTotals{source, total(sums, source)})
		}
	}
	if query.Source != "" && len(report.Checks) == 0 {
		return report, s.requireSource(ctx, db, query.Source)
	}
	if report.CanClose() {
		report.OpenBefore, err = openMonthsBefore(ctx, db, period)
	}
	return report, err
}

func openMonthsBefore(ctx context.Context, db postgres.Querier, period Period) ([]Month, error) {
	// Every time zone starts its months on a quarter of an hour, so each bucket lies in one month.
	// OFFSET 0 keeps EXISTS as one index probe for each month. As a join, it reads every bucket.
	return postgres.Collect(ctx, db, pgx.RowTo[Month], `
		WITH buckets AS NOT MATERIALIZED (SELECT bucket FROM entry_sums WHERE minutes = 15 UNION ALL SELECT bucket FROM entry_sum_changes)
		SELECT to_char(month, 'YYYY-MM')
		FROM generate_series(
			date_trunc('month', least((SELECT min(bucket) FROM entry_sums WHERE minutes = 15), (SELECT min(bucket) FROM entry_sum_changes)) AT TIME ZONE $1),
			$2::timestamptz AT TIME ZONE $1, '1 month') month
		WHERE to_char(month, 'YYYY-MM') NOT IN (SELECT closed.month FROM closed_periods closed)
		  AND EXISTS (SELECT FROM buckets WHERE bucket >= month AT TIME ZONE $1 AND bucket < least((month + '1 month') AT TIME ZONE $1, $2) OFFSET 0)
		ORDER BY 1`, freshPlan(period.Zone.String(), period.From)...)
}

// period finds what a query covers. Seen from a zone that is not its own, a month is only a range of dates.
func (s *Service) period(ctx context.Context, db postgres.Querier, query Query, zone *time.Location) (Period, error) {
	if !query.From.IsZero() {
		return Period{Range: query.Range, Zone: zone}, nil
	}
	month := query.Month
	if month == "" {
		month = MonthOf(s.options.Now(), zone)
	}
	period, err := monthPeriod(ctx, db, month, s.options.Zone)
	if err == nil && zone.String() != s.options.Zone.String() && zone.String() != period.Zone.String() {
		period = Period{Range: month.in(zone), Zone: zone}
	}
	return period, err
}

// requireSource keeps a misspelt name from giving a report of zeros.
func (s *Service) requireSource(ctx context.Context, db postgres.Querier, name string) error {
	set, err := s.sources.CurrentIn(ctx, db)
	if err != nil || set.Find(name) != nil {
		return err
	}
	_, err = postgres.One(ctx, db, pgx.RowTo[string], fault.New(fault.NotFound, "There is no source %.100q.", name),
		`SELECT source FROM entries WHERE source = $1 ORDER BY source, kind LIMIT 1`, freshPlan(name)...)
	return err
}

func sourcesIn(sums []sum) (names []string) {
	for _, s := range sums {
		if !slices.Contains(names, s.Source) {
			names = append(names, s.Source)
		}
	}
	slices.Sort(names)
	return names
}

// MonthState is a month that a report can be asked for.
type MonthState struct {
	Month  Month
	Closed bool
}

// Months lists the months from the first with an entry or a movement to the present one, newest first.
func (s *Service) Months(ctx context.Context) ([]MonthState, error) {
	now := s.options.Now()
	var first time.Time
	var closed []Month
	err := s.pool.QueryRow(ctx, `
		SELECT least((SELECT min(bucket) FROM entry_sums WHERE minutes = 15), (SELECT min(bucket) FROM entry_sum_changes),
		             (SELECT min(day) FROM movement_sums WHERE movements > 0), $1),
		       ARRAY(SELECT month FROM closed_periods ORDER BY month)`, freshPlan(now)...).Scan(&first, &closed)
	if err != nil {
		return nil, err
	}
	oldest := slices.Min(append(slices.Clone(closed), MonthOf(first, s.options.Zone)))
	var months []MonthState
	for month := MonthOf(now, s.options.Zone); month >= oldest; month = month.Add(-1) {
		months = append(months, MonthState{month, slices.Contains(closed, month)})
	}
	return months, nil
}

// MonthRange is the time that a month's report covers.
func (s *Service) MonthRange(ctx context.Context, month Month) (listing.Range, error) {
	period, err := monthPeriod(ctx, s.pool, month, s.options.Zone)
	return period.Range, err
}
