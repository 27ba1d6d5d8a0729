package export

import (
	"fmt"
	"io"
	"time"
)

const (
	margin       = 36.0
	footerHeight = 14.0
	// leading leaves room for two accents above a capital, as in Vietnamese.
	leading = 1.37
	// maxPDFText keeps one long reply or note from filling pages. Ids are never shortened.
	maxPDFText = 1000
)

var (
	portrait  = size{595.28, 841.89}
	landscape = size{841.89, 595.28}

	ink    = colour{24, 30, 42}
	muted  = colour{92, 101, 117}
	accent = colour{52, 72, 168}
	band   = colour{232, 236, 242}
	stripe = colour{246, 248, 251}
	rule   = colour{208, 214, 224}

	titleStyle   = textStyle{size: 19, bold: true, colour: ink}
	headingStyle = textStyle{size: 11, bold: true, colour: ink}
	bodyStyle    = textStyle{size: 9, colour: ink}
	labelStyle   = textStyle{size: 9, colour: muted}
	noteStyle    = textStyle{size: 7.5, colour: muted}
)

// pdfWriter keeps the rows until the last, because the totals stand before them.
type pdfWriter struct {
	out      io.Writer
	document Document
	columns  []Column
	font     *Font
	rows     [][]string
}

func (w *pdfWriter) row(row Row) error {
	w.rows = append(w.rows, displayRow(row, w.columns, w.document.Zone))
	return nil
}

func displayRow(row Row, columns []Column, zone *time.Location) []string {
	cells := make([]string, len(row))
	for i, value := range padded(row, columns) {
		if cells[i] = value.display(zone); columns[i].Kind != KindID {
			cells[i] = shorten(cells[i], maxPDFText)
		}
	}
	return cells
}

func (w *pdfWriter) close(bool) {}

func (w *pdfWriter) finish(made summary) (err error) {
	if w.font == nil {
		if w.font, err = builtInFont(); err != nil {
			return err
		}
	}
	return drawPDF(w.out, w.font, w.document, func(c *canvas) {
		r := &report{canvas: c, page: portrait}
		tables := w.tables(c, made)
		for _, table := range tables {
			if table.naturalWidth(tableSizes[1]) > r.innerWidth() {
				r.page = landscape
			}
		}
		r.newPage()
		r.title(w.document.Title)
		r.facts(made.facts, w.document.Zone)
		for _, table := range tables {
			r.table(table)
		}
		r.footers(w.document)
	})
}

func (w *pdfWriter) tables(c *canvas, made summary) (tables []*pdfTable) {
	for _, table := range made.tables {
		rows := make([][]string, len(table.Rows))
		for i, row := range table.Rows {
			rows[i] = displayRow(row, table.Columns, w.document.Zone)
		}
		tables = append(tables, newPDFTable(c, table, rows))
	}
	if len(w.columns) > 0 {
		body := newPDFTable(c, Table{Title: "Details", Columns: w.columns}, w.rows)
		body.fullWidth = true
		tables = append(tables, body)
	}
	return tables
}

// report lays blocks down the pages.
type report struct {
	*canvas
	page size
	y    float64
}

func (r *report) innerWidth() float64 { return r.page.width - 2*margin }

// room is the height left on this page.
func (r *report) room() float64 { return r.page.height - margin - footerHeight - r.y }

func (r *report) newPage() {
	r.addPage(r.page)
	r.y = margin
}

func (r *report) need(height float64) {
	if height > r.room() {
		r.newPage()
	}
}

func (r *report) paragraph(indent float64, text string, style textStyle) {
	for _, line := range r.wrap(r.fit(text), r.innerWidth()-indent, style) {
		r.need(style.size * leading)
		r.text(margin+indent, r.y, line, style)
		r.y += style.size * leading
	}
}

func (r *report) title(title string) {
	r.paragraph(0, title, titleStyle)
	r.box(margin, r.y+5, r.innerWidth(), 1.2, accent)
	r.y += 16
}

func (r *report) facts(facts []Fact, zone *time.Location) {
	const gap = 18
	indent := 0.0
	for _, fact := range facts {
		indent = max(indent, min(r.width(r.fit(fact.Label), labelStyle), r.innerWidth()/3))
	}
	for _, fact := range facts {
		label := r.wrap(r.fit(fact.Label), indent, labelStyle)
		height := float64(len(label)) * labelStyle.size * leading
		r.need(height)
		for i, line := range label {
			r.text(margin, r.y+float64(i)*labelStyle.size*leading, line, labelStyle)
		}
		page, bottom := r.pages(), r.y+height
		r.paragraph(indent+gap, fact.Value.display(zone), bodyStyle)
		if page == r.pages() {
			r.y = max(r.y, bottom)
		}
		r.y += 2.5
	}
}

// footers come last, when the number of pages is known.
func (r *report) footers(document Document) {
	const numberWidth = 110
	about := r.wrap(r.fit(fmt.Sprintf("%s · Times in %s", shorten(document.Title, 70), document.Zone)), r.innerWidth()-numberWidth, noteStyle)
	y := r.page.height - margin
	for page, pages := 1, r.pages(); page <= pages; page++ {
		r.revisit(page)
		number := fmt.Sprintf("Page %d of %d", page, pages)
		r.text(margin, y, about[0], noteStyle)
		if r.numbered {
			r.text(margin, y+noteStyle.size*leading, numbersNote, noteStyle)
		}
		r.text(r.page.width-margin-r.width(number, noteStyle), y, number, noteStyle)
	}
}
