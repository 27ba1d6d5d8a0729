package export

import (
	"bufio"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"tallyhook/internal/platform/formula"
)

const (
	// byteOrderMark tells Excel that the file is UTF-8.
	byteOrderMark = "\ufeff"
	// failureLine ends a file that broke off, for a client that keeps a cut download.
	failureLine = "EXPORT FAILED: this file is incomplete"
)

type csvWriter struct {
	out          *watchedWriter
	csv          *csv.Writer
	zone         *time.Location
	decimalComma bool
	hasBody      bool
	fields       []string
}

// watchedWriter knows whether any byte has left.
type watchedWriter struct {
	io.Writer
	started bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.started = true
	return w.Writer.Write(p)
}

func newCSVWriter(out io.Writer, columns []Column, zone *time.Location, options Options) (*csvWriter, error) {
	w := &csvWriter{out: &watchedWriter{Writer: out}, zone: zone, decimalComma: options.DecimalComma, hasBody: len(columns) > 0}
	buffer := bufio.NewWriterSize(w.out, 64<<10)
	if !options.NoByteOrderMark {
		_, _ = buffer.WriteString(byteOrderMark) // It fits the buffer.
	}
	w.csv = csv.NewWriter(buffer)
	w.csv.UseCRLF = true
	if options.Semicolon {
		w.csv.Comma = ';'
	}
	if !w.hasBody {
		return w, nil
	}
	return w, w.header(columns)
}

func (w *csvWriter) header(columns []Column) error {
	names := make(Row, len(columns))
	for i, column := range columns {
		names[i] = Text(column.Name)
	}
	return w.row(names)
}

func (w *csvWriter) row(row Row) error {
	w.fields = w.fields[:0]
	for _, value := range row {
		w.fields = append(w.fields, w.field(value))
	}
	return w.csv.Write(w.fields)
}

func (w *csvWriter) field(value Value) string {
	switch value.kind {
	case KindAmount:
		if w.decimalComma {
			return strings.Replace(value.amount.String(), ".", ",", 1)
		}
		return value.amount.String()
	case KindInteger:
		return strconv.FormatInt(value.integer, 10)
	case KindTime:
		return value.time.In(w.zone).Format(time.RFC3339)
	default:
		return formula.Guard(printable(value.text))
	}
}

// finish writes one table of the summary in place of a missing body: a CSV file has room for only one.
func (w *csvWriter) finish(made summary) error {
	if !w.hasBody {
		table := made.firstTable()
		if err := w.header(table.Columns); err != nil {
			return err
		}
		for _, row := range table.Rows {
			if err := w.row(row); err != nil {
				return err
			}
		}
	}
	w.csv.Flush()
	return w.csv.Error()
}

func (s summary) firstTable() Table {
	if len(s.tables) > 0 {
		return s.tables[0]
	}
	table := Table{Columns: []Column{{Name: "fact"}, {Name: "value"}}}
	for _, fact := range s.facts {
		table.Rows = append(table.Rows, Row{Text(fact.Label), fact.Value})
	}
	return table
}

// close sends nothing after an early failure, so that the caller can still answer with an error.
func (w *csvWriter) close(complete bool) {
	if !complete && w.out.started {
		_ = w.csv.Write([]string{failureLine})
		w.csv.Flush()
	}
}
