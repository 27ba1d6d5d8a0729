package reports

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/journal"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// journalContent is the journal, in the plain layout or that of an accounting program.
func (s *Service) journalContent(values url.Values, zone *time.Location, format export.Format) (content, error) {
	query, err := listing.Parse(values, zone, ReadJournalQuery)
	if err != nil {
		return content{}, err
	}
	if query.Layout != "" && (format != export.CSV || strings.EqualFold(strings.TrimSpace(values.Get("summary")), "true")) {
		return content{}, fault.New(fault.Invalid, "layout=%s is a file for that program to read, so ask for journal.csv, without summary.", query.Layout)
	}
	return content{
		name: "Journal", scope: query.fileScope(zone), Filter: query.describe(zone), adapt: query.adapt,
		count: func(ctx context.Context, db postgres.Querier, limit int) (int64, error) {
			postings, _, err := s.openJournal(ctx, db, query, zone)
			if err != nil {
				return 0, err
			}
			if !query.IsImport() {
				return postings.CountPostings(ctx, limit)
			}
			_, part, err := query.plan(ctx, postings)
			return int64(part.Lines), err
		},
		fill: func(ctx context.Context, db postgres.Querier, document *export.Document) error {
			postings, _, err := s.openJournal(ctx, db, query, zone)
			if err != nil {
				return err
			}
			document.Zone = postings.Zone
			return query.fill(ctx, db, postings, document, format)
		},
	}, nil
}

func (q JournalQuery) fill(ctx context.Context, db postgres.Querier, postings journal.Journal, document *export.Document, format export.Format) error {
	if q.IsImport() {
		plan, _, err := q.plan(ctx, postings)
		plan.Fill(ctx, document, q.Part)
		return err
	}
	unknown, err := countUnknown(ctx, db, postings.Query)
	if err != nil {
		return err
	}
	if unknown > 0 {
		document.Facts = []export.Fact{{Label: "Entries not posted because their amount is unknown", Value: export.Integer(unknown)}}
	}
	if q.Layout == journal.Hledger {
		return postings.FillHledger(ctx, document)
	}
	postings.FillPlain(ctx, document, format)
	return nil
}

func (q JournalQuery) plan(ctx context.Context, postings journal.Journal) (journal.Import, journal.Part, error) {
	plan, err := postings.PlanImport(ctx, q.Layout)
	if err != nil {
		return plan, journal.Part{}, err
	}
	part, err := plan.Part(q.Part, q.Version)
	return plan, part, err
}

// adapt writes a program's file as the program expects it, whatever would suit a spreadsheet.
func (q JournalQuery) adapt(options *export.Options) {
	switch {
	case q.Layout == journal.Hledger:
		*options = export.Options{Format: export.Hledger}
	case q.IsImport():
		*options = export.Options{Format: export.CSV, NoByteOrderMark: true}
	}
}

func (q JournalQuery) fileScope(zone *time.Location) scope {
	found := q.scope(zone, q.Currency)
	if q.Layout != "" {
		found.variant = append(found.variant, string(q.Layout))
	}
	if q.Daily {
		found.variant = append(found.variant, "daily")
	}
	if q.Part > 0 {
		found.variant = append(found.variant, "part "+strconv.Itoa(q.Part))
	}
	return found
}

func (q JournalQuery) describe(zone *time.Location) string {
	dates := cmp.Or(describeRange(q.Range, zone), "at any date")
	if q.Month != "" {
		dates = "in " + q.Month.Name()
	}
	words := fmt.Sprintf("Source: %s; currency: %s; effective %s", cmp.Or(q.Source, "all"), cmp.Or(q.Currency, "any"), dates)
	if q.Daily {
		words += "; summed by day"
	}
	if q.Layout != "" {
		words += "; for " + q.Layout.Program()
	}
	if q.Part > 0 {
		words += "; part " + strconv.Itoa(q.Part)
	}
	return words + "; test payments left out"
}
