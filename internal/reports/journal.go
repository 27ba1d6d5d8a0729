package reports

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/journal"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// namedUnknown is how many entries of unknown amount the journal's page names.
const namedUnknown = 5

// JournalQuery asks for the journal of a Month, of a Range that may be open at either end, or of all dates.
type JournalQuery struct {
	Query
	Currency string
	Daily    bool
	Layout   journal.Layout
	// Part and Version choose one file of a journal.Import.
	Part    int
	Version string
}

// IsImport reports whether the layout is one with a single currency and a limit on its lines.
func (q JournalQuery) IsImport() bool {
	return q.Layout == journal.Xero || q.Layout == journal.QuickBooks
}

// ReadJournalQuery reads month, or from and to, and source, currency, by, layout, part and version.
func ReadJournalQuery(params *listing.Params) JournalQuery {
	query := JournalQuery{
		Query:    Query{Range: params.Range(), Source: params.Text("source")},
		Currency: payment.NormalCurrency(params.Text("currency")),
		Daily:    listing.Choice(params, "by", []string{"transaction", "day"}) == "day",
		Layout:   listing.Choice(params, "layout", journal.Layouts()),
		Version:  params.Text("version"),
	}
	var err error
	if month := params.Text("month"); month != "" {
		if query.Month, err = ParseMonth(month); err != nil {
			params.Fail("month", "%s", err)
		} else if query.Range != (listing.Range{}) {
			params.Fail("month", "Give either month, or from and to.")
		}
	}
	if part := params.Text("part"); part != "" {
		if query.Part, err = strconv.Atoi(part); err != nil || query.Part < 1 {
			params.Fail("part", "part must be a whole number, from 1.")
		} else if !query.IsImport() {
			params.Fail("part", "Only the layouts xero and quickbooks come in parts.")
		}
	}
	return query
}

func (s *Service) openJournal(ctx context.Context, db postgres.Querier, query JournalQuery, zone *time.Location) (postings journal.Journal, period Period, err error) {
	if period = (Period{Range: query.Range, Zone: zone}); query.Month != "" {
		if period, err = s.period(ctx, db, query.Query, zone); err != nil {
			return postings, period, err
		}
	}
	postings, err = journal.Open(ctx, db, journal.Query{Range: period.Range, Source: query.Source, Currency: query.Currency, Daily: query.Daily, Zone: period.Zone})
	if err == nil && query.Source != "" && !slices.Contains(postings.Settings.Sources(), query.Source) {
		err = fault.New(fault.NotFound, "There is no source %.100q.", query.Source)
	}
	return postings, period, err
}

func unknownEntries(query journal.Query) ledger.EntryFilter {
	return ledger.EntryFilter{Source: query.Source, Mode: ledger.Live, With: ledger.StillUnknown, By: ledger.ByEffect, Range: query.Range}
}

func countUnknown(ctx context.Context, db postgres.Querier, query journal.Query) (int64, error) {
	return ledger.CountEntries(ctx, db, unknownEntries(query), math.MaxInt32)
}

// TrialBalance is the totals of the journal for a period.
type TrialBalance struct {
	Period
	Totals   []journal.Total
	Settings journal.Settings
	// Unknown counts the entries that post nothing because nobody stated their amount, and NewestUnknown are a few of them.
	Unknown       int64
	NewestUnknown []rules.Entry
}

// OrPresentMonth is the query, or if that has no dates, the query for the present month.
func (s *Service) OrPresentMonth(query JournalQuery) JournalQuery {
	if query.Range == (listing.Range{}) {
		query.Month = cmp.Or(query.Month, MonthOf(s.options.Now(), s.options.Zone))
	}
	return query
}

// TrialBalance adds up the journal.
func (s *Service) TrialBalance(ctx context.Context, query JournalQuery) (balance TrialBalance, err error) {
	err = s.snapshot(ctx, func(tx pgx.Tx) error {
		postings, period, err := s.openJournal(ctx, tx, query, s.options.Zone)
		if err != nil {
			return err
		}
		balance.Period, balance.Settings = period, postings.Settings
		if balance.Totals, err = postings.Totals(ctx); err != nil {
			return err
		}
		if balance.Unknown, err = countUnknown(ctx, tx, postings.Query); err != nil || balance.Unknown == 0 {
			return err
		}
		page, err := ledger.ListEntries(ctx, tx, unknownEntries(postings.Query), listing.Request{Limit: namedUnknown})
		balance.NewestUnknown = page.Rows
		return err
	})
	return balance, err
}

// PlanImport lists the files in which Xero or QuickBooks can take the journal.
func (s *Service) PlanImport(ctx context.Context, query JournalQuery) (plan journal.Import, period Period, err error) {
	err = s.longSnapshot(ctx, func(tx pgx.Tx) (err error) {
		var postings journal.Journal
		if postings, period, err = s.openJournal(ctx, tx, query, s.options.Zone); err == nil {
			plan, err = postings.PlanImport(ctx, query.Layout)
		}
		return err
	})
	return plan, period, err
}
