package export

import (
	"archive/zip"
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/xuri/excelize/v2"
)

// sampleRows are held back to size the columns, which a streamed sheet needs before its first row.
const sampleRows = 200

type xlsxWriter struct {
	out      io.Writer
	document Document
	columns  []Column
	folder   string
	book     *excelize.File
	cells    *xlsxCells
	sample   []Row
	widths   []float64
	// rowsPerSheet includes the header.
	rowsPerSheet int
	sheets       int
	stream       *excelize.StreamWriter
	lastRow      int
}

func newXLSXWriter(out io.Writer, columns []Column, document Document) (*xlsxWriter, error) {
	// excelize spills sheets to disk, and a folder of our own is sure to be cleared.
	folder, err := os.MkdirTemp("", "tallyhook-export-*")
	if err != nil {
		return nil, fmt.Errorf("create temporary folder: %w", err)
	}
	book := excelize.NewFile(excelize.Options{TmpDir: folder})
	return &xlsxWriter{
		out: out, document: document, columns: columns, folder: folder, book: book,
		cells: newXLSXCells(book, document.Zone), rowsPerSheet: excelize.TotalRows,
	}, nil
}

func (w *xlsxWriter) row(row Row) error {
	if row = padded(row, w.columns); w.stream != nil {
		return w.write(row)
	}
	if w.sample = append(w.sample, row); len(w.sample) < sampleRows {
		return nil
	}
	return w.start()
}

func (w *xlsxWriter) start() error {
	w.widths = w.cells.widths(w.columns, w.sample)
	if err := w.openDataSheet(); err != nil {
		return err
	}
	for _, row := range w.sample {
		if err := w.write(row); err != nil {
			return err
		}
	}
	return nil
}

func (w *xlsxWriter) write(row Row) error {
	if w.lastRow == w.rowsPerSheet {
		if err := w.closeDataSheet(); err != nil {
			return err
		}
		if err := w.openDataSheet(); err != nil {
			return err
		}
	}
	return w.append(w.cells.row(row))
}

func (w *xlsxWriter) append(cells []any) error {
	w.lastRow++
	return cmp.Or(w.cells.err, w.stream.SetRow(fmt.Sprintf("A%d", w.lastRow), cells))
}

func (w *xlsxWriter) openSheet(name string, widths []float64) (err error) {
	if w.sheets++; w.sheets == 1 {
		err = w.book.SetSheetName(w.book.GetSheetName(0), name)
	} else {
		_, err = w.book.NewSheet(name)
	}
	if err != nil {
		return err
	}
	if err := cmp.Or(
		// The size is not known yet, and some readers would believe the default of one cell.
		w.book.SetSheetDimension(name, ""),
		// Printed, a sheet is one page wide.
		w.book.SetSheetProps(name, &excelize.SheetPropsOptions{FitToPage: new(true)}),
		w.book.SetPageLayout(name, &excelize.PageLayoutOptions{Orientation: new("landscape"), FitToHeight: new(0)}),
	); err != nil {
		return err
	}
	if w.stream, err = w.book.NewStreamWriter(name); err != nil {
		return err
	}
	w.lastRow = 0
	// Backwards, because excelize puts each new column first and Excel wants them in order.
	for i, width := range slices.Backward(widths) {
		if err := w.stream.SetColWidth(i+1, i+1, width); err != nil {
			return err
		}
	}
	return nil
}

func (w *xlsxWriter) openDataSheet() error {
	name := "Data"
	if w.sheets > 0 {
		name = fmt.Sprintf("Data %d", w.sheets+1)
	}
	if err := w.openSheet(name, w.widths); err != nil {
		return err
	}
	if err := w.stream.SetPanes(&excelize.Panes{Freeze: true, YSplit: 1, TopLeftCell: "A2", ActivePane: "bottomLeft"}); err != nil {
		return err
	}
	return w.append(w.cells.header(w.columns))
}

func (w *xlsxWriter) closeDataSheet() error {
	corner, err := excelize.CoordinatesToCellName(len(w.columns), w.lastRow)
	if err != nil {
		return err
	}
	return cmp.Or(w.book.AutoFilter(w.stream.Sheet, "A1:"+corner, nil), w.stream.Flush())
}

func (w *xlsxWriter) finish(made summary) error {
	if len(w.columns) > 0 {
		if w.stream == nil {
			if err := w.start(); err != nil {
				return err
			}
		}
		if err := w.closeDataSheet(); err != nil {
			return err
		}
	}
	if err := w.writeSummary(made); err != nil {
		return err
	}
	when := w.document.Made.UTC().Format(time.RFC3339)
	if err := w.book.SetDocProps(&excelize.DocProperties{
		Title: printable(w.document.Title), Creator: printable(w.document.Author), Created: when, Modified: when,
	}); err != nil {
		return err
	}
	// Left to itself, excelize builds the whole archive in memory first.
	w.book.SetZipWriter(func(io.Writer) excelize.ZipWriter { return zip.NewWriter(w.out) })
	return w.book.Write(io.Discard)
}

func (w *xlsxWriter) writeSummary(made summary) error {
	const widestLastColumn = 22
	lines := [][]any{{w.cells.text(w.document.Title, titleLook)}, nil}
	widths := []float64{18, 22}
	for _, fact := range made.facts {
		widths[0] = max(widths[0], columnWidth(fact.Label))
		lines = append(lines, []any{w.cells.text(fact.Label, labelLook), w.cells.value(fact.Value, "left")})
	}
	for _, table := range made.tables {
		lines = append(lines, nil, []any{w.cells.text(table.Title, labelLook)}, w.cells.header(table.Columns))
		for _, row := range table.Rows {
			lines = append(lines, w.cells.row(padded(row, table.Columns)))
		}
		for note := range strings.Lines(table.Note) {
			lines = append(lines, []any{w.cells.text(strings.TrimSuffix(note, "\n"), look{})})
		}
		for i, width := range w.cells.widths(table.Columns, table.Rows) {
			// The tables share their columns. Text at the end of a row runs on over the empty cells, and need not widen the others.
			if i > 0 && i == len(table.Columns)-1 && table.Columns[i].Kind == KindText {
				width = min(width, widestLastColumn)
			}
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], width)
		}
	}
	if err := w.openSheet("Summary", widths); err != nil {
		return err
	}
	for _, line := range lines {
		if err := w.append(line); err != nil {
			return err
		}
	}
	return w.stream.Flush()
}

func (w *xlsxWriter) close(bool) {
	_ = w.book.Close()
	_ = os.RemoveAll(w.folder)
}
