// Package export writes a stream of typed rows as CSV, XLSX or PDF. It counts
// and totals the rows as they pass, so a summary always agrees with its rows.
package export

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/plural"
)

// MaxPDFRows is the most rows in a PDF, which is built in memory.
const MaxPDFRows = 50_000

// Format is a kind of file, and its extension.
type Format string

// The formats.
const (
	CSV  Format = "csv"
	XLSX Format = "xlsx"
	PDF  Format = "pdf"
	// Hledger is plain text, a line for each row. Nobody asks for it by its extension: the journal chooses it.
	Hledger Format = "journal"
)

// ParseFormat reads an extension without its point.
func ParseFormat(text string) (Format, error) {
	format := Format(strings.ToLower(text))
	if format != CSV && format != XLSX && format != PDF {
		return "", fault.New(fault.Invalid, "The export format %q is not known. Use csv, xlsx or pdf.", text)
	}
	return format, nil
}

// ContentType is the value for the HTTP header.
func (f Format) ContentType() string {
	switch f {
	case XLSX:
		return "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
	case PDF:
		return "application/pdf"
	case Hledger:
		return "text/plain; charset=utf-8"
	default:
		return "text/csv; charset=utf-8"
	}
}

// Options say how to write a Document.
type Options struct {
	Format Format
	// Semicolon and DecimalComma suit CSV to Excel in most of Europe.
	Semicolon, DecimalComma bool
	// NoByteOrderMark suits CSV to a program that compares the first heading exactly.
	NoByteOrderMark bool
	// SummaryOnly counts and totals the rows but leaves them out.
	SummaryOnly bool
	// Font replaces the built-in font of a PDF.
	Font *Font
}

// CheckRows refuses a number of rows that the format cannot take. Write does so
// too, but a caller that has a count can refuse before it starts.
func (o Options) CheckRows(rows int) error {
	if o.Format == PDF && !o.SummaryOnly && rows > MaxPDFRows {
		return fault.New(fault.TooLarge, "A PDF holds at most %s rows, and this export has more. "+
			"Export it as CSV or XLSX, export only the summary, or narrow the filter.", plural.GroupThousands(strconv.Itoa(MaxPDFRows)))
	}
	return nil
}

// writer is one format. It gets the rows first, because the summary depends on them.
type writer interface {
	row(Row) error
	finish(summary) error
	// close frees what the writer holds. complete is false after any failure.
	close(complete bool)
}

// Write writes the document and returns its number of rows. XLSX and PDF write
// nothing until the last row has been read. CSV streams, so after an error the
// caller must drop the file or abort the response.
func Write(ctx context.Context, out io.Writer, document Document, options Options) (rows int, err error) {
	document.Zone = cmp.Or(document.Zone, time.UTC)
	totals, err := newTotals(document.Columns)
	if err != nil {
		return 0, err
	}
	body := document.Columns
	if options.SummaryOnly {
		body = nil
	}
	file, err := newWriter(out, document, body, options)
	if err != nil {
		return 0, err
	}
	defer func() { file.close(err == nil) }()
	if document.Rows != nil {
		for row, err := range document.Rows {
			rows++
			if err := cmp.Or(err, ctx.Err(), options.CheckRows(rows), checkWidth(row, document.Columns)); err != nil {
				return 0, err
			}
			totals.add(row)
			if len(body) == 0 {
				continue
			}
			if err := file.row(row); err != nil {
				return 0, fmt.Errorf("write row %d: %w", rows, err)
			}
		}
	}
	made, err := summarise(document, rows, totals)
	if err != nil {
		return 0, err
	}
	return rows, file.finish(made)
}

func newWriter(out io.Writer, document Document, body []Column, options Options) (writer, error) {
	switch options.Format {
	case CSV:
		return newCSVWriter(out, body, document.Zone, options)
	case XLSX:
		return newXLSXWriter(out, body, document)
	case PDF:
		return &pdfWriter{out: out, columns: body, document: document, font: options.Font}, nil
	case Hledger:
		return newLinesWriter(out, document.Preamble)
	}
	return nil, fmt.Errorf("export format %q is not known", options.Format)
}

func checkWidth(row Row, columns []Column) error {
	if len(row) != len(columns) {
		return fmt.Errorf("export row has %d values for %d columns", len(row), len(columns))
	}
	return nil
}
