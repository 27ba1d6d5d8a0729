package reports

import (
	"context"
	"io"
	"maps"
	"net/url"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/export"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// MaxDirectRows is the most rows that a page sends at once. A larger export runs in the background.
const MaxDirectRows = 20_000

const exportAction = "export.create"

// ExportRequest asks for an export. It is what the audit log records.
type ExportRequest struct {
	// File is the dataset and the format, such as credits.csv.
	File string `json:"file"`
	// Query is the list's filter, with tz, separator, decimal and summary, as in a URL.
	Query string `json:"query"`
}

// Export is a request that has been checked.
type Export struct {
	ExportRequest
	Dataset string
	export.Options

	zone *time.Location
	content
}

// content is what a dataset makes of a filter.
type content struct {
	// name is the dataset's, such as "Audit log".
	name  string
	scope scope
	// Filter says in words which rows were chosen.
	Filter string
	// adapt, if set, overrides how the file is written.
	adapt func(*export.Options)
	// count counts the rows, up to limit.
	count func(ctx context.Context, db postgres.Querier, limit int) (int64, error)
	// fill adds the rows and the summary. The rows are read from db when the document is written.
	fill func(ctx context.Context, db postgres.Querier, document *export.Document) error
}

// PrepareExport checks that the principal may have the export, and that its parameters can be used.
func (s *Service) PrepareExport(who auth.Principal, file string, query url.Values) (*Export, error) {
	name, _, _ := strings.Cut(file, ".")
	if err := who.Require(auth.ExportPermission(name)); err != nil {
		return nil, err
	}
	query = maps.Clone(query)
	maps.DeleteFunc(query, func(key string, _ []string) bool { return key == "cursor" || key == "limit" || query.Get(key) == "" })
	return s.prepare(ExportRequest{File: file, Query: query.Encode()})
}

func (s *Service) prepare(request ExportRequest) (*Export, error) {
	name, extension, _ := strings.Cut(request.File, ".")
	datasets := s.datasets()
	if datasets[name] == nil {
		return nil, fault.New(fault.NotFound, "There is no export %.50q. Use one of %s.", name, strings.Join(s.Datasets(), ", "))
	}
	e := &Export{ExportRequest: request, Dataset: name, Options: export.Options{Font: s.options.Font}, zone: s.options.Zone}
	query, err := url.ParseQuery(request.Query)
	if err != nil {
		return nil, err
	}
	if e.Format, err = export.ParseFormat(extension); err != nil {
		return nil, err
	}
	if err := e.readOptions(query); err != nil {
		return nil, err
	}
	e.content, err = datasets[name](query, e.zone, e.Format)
	if e.adapt != nil {
		e.adapt(&e.Options)
	}
	return e, err
}

func (e *Export) readOptions(query url.Values) (err error) {
	if e.zone, err = listing.ZoneOf(query, e.zone); err != nil {
		return err
	}
	params := listing.NewParams(query, e.zone)
	e.Semicolon = listing.Choice(params, "separator", []string{"comma", "semicolon"}) == "semicolon"
	mark := listing.Choice(params, "decimal", []string{"point", "comma"})
	e.DecimalComma = mark == "comma" || (mark == "" && e.Semicolon)
	e.SummaryOnly = listing.Choice(params, "summary", []string{"true", "false"}) == "true"
	return params.Err()
}

// Title names the dataset, the period and the filter.
func (e *Export) Title() string { return e.scope.title(e.name) }

// FileName is the name to save the export under. It starts with the dataset, by which OpenExport knows who may have a stored file.
func (s *Service) FileName(e *Export) string {
	name := e.scope.fileName(e.Dataset, s.options.Now())
	if e.SummaryOnly {
		name += "-summary"
	}
	return name + "." + string(e.Format)
}

// CountRows counts an export's rows, but stops one past the most that a PDF holds.
func (s *Service) CountRows(ctx context.Context, e *Export) (int, error) {
	rows, err := e.count(ctx, s.pool, export.MaxPDFRows+1)
	return int(rows), err
}

// WriteExport audits an export and writes it to out. After an error, what was written must be dropped.
func (s *Service) WriteExport(ctx context.Context, actor audit.Actor, e *Export, out io.Writer) error {
	release, err := s.pdfTurn(ctx, e, time.After(s.options.Patience))
	if err != nil {
		return err
	}
	defer release()
	return s.longSnapshot(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, `SELECT`); err != nil { // The snapshot is taken now, before the export's own audit entry.
			return err
		}
		document, err := s.document(ctx, tx, actor, e)
		if err != nil {
			return err
		}
		// Before the first byte, so that a download which is broken off is on record too.
		err = audit.Record(postgres.For(ctx, postgres.Nested), s.pool, audit.Action{
			Actor: actor, Name: exportAction, Subject: "export " + e.Dataset, Reason: document.Filter, After: e.ExportRequest,
		})
		if err == nil {
			_, err = export.Write(ctx, out, document, e.Options)
		}
		return err
	})
}

// pdfTurn refuses a PDF that is too long, and has the others wait for each other.
func (s *Service) pdfTurn(ctx context.Context, e *Export, giveUp <-chan time.Time) (release func(), err error) {
	if e.Format != export.PDF || e.SummaryOnly {
		return func() {}, nil
	}
	rows, err := s.CountRows(ctx, e)
	if err == nil {
		err = e.CheckRows(rows)
	}
	if fault.KindOf(err) == fault.TooLarge {
		err = fault.New(fault.TooLarge, "%v For the summary, add summary=true.", err)
	}
	if err != nil {
		return nil, err
	}
	return s.pdfs.take(ctx, giveUp)
}

func (s *Service) document(ctx context.Context, db postgres.Querier, actor audit.Actor, e *Export) (export.Document, error) {
	document := export.Document{Title: e.Title(), Filter: e.Filter, Zone: e.zone, Author: string(actor), Made: s.options.Now()}
	err := e.fill(ctx, db, &document)
	return document, err
}
