package export

import (
	"cmp"
	"slices"
	"strings"
)

// Lengths in a table are in ems, so that they scale with its type.
const (
	padX = 0.5
	padY = 0.4
	// Numbers and words up to these widths are kept whole. Longer ones wrap.
	wholeNumber = 16.0
	wholeWord   = 9.5
	// widestColumn keeps one long value from taking the room of the others.
	widestColumn = 42.0
)

// tableSizes are the type sizes to try, in points.
var tableSizes = []float64{8.5, 7.5, 7, 6.5, 6}

type pdfTable struct {
	Table
	header    []string
	cells     [][]string
	fullWidth bool
	// least is each column's width with wrapping, and most its width without, in ems.
	least, most []float64
	// size and widths are set by layOut, in points.
	size   float64
	widths []float64
}

func newPDFTable(c *canvas, table Table, cells [][]string) *pdfTable {
	count := len(table.Columns)
	t := &pdfTable{Table: table, cells: cells, header: make([]string, count), least: make([]float64, count), most: make([]float64, count)}
	for i, column := range table.Columns {
		t.header[i] = c.fit(column.title())
		t.measure(c, i, t.header[i], textStyle{size: 1, bold: true})
	}
	for _, row := range cells {
		for i := range row {
			row[i] = c.fit(row[i])
			t.measure(c, i, row[i], textStyle{size: 1})
		}
	}
	return t
}

func (t *pdfTable) measure(c *canvas, column int, text string, em textStyle) {
	width := min(c.width(text, em), widestColumn) + 2*padX
	t.most[column] = max(t.most[column], width)
	whole := wholeWord
	if t.Columns[column].Kind.numeric() {
		whole = wholeNumber
	}
	if t.least[column] >= min(width, whole+2*padX) {
		return
	}
	for word := range strings.FieldsSeq(text) {
		t.least[column] = max(t.least[column], min(c.width(word, em), whole)+2*padX)
	}
}

func (t *pdfTable) naturalWidth(size float64) float64 { return sum(t.most) * size }

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

// layOut takes the largest type that leaves wrapped columns some room, and shares that room out.
func (t *pdfTable) layOut(available float64) {
	least, most := sum(t.least), sum(t.most)
	for _, t.size = range tableSizes {
		// A table that fits the second size unwrapped takes that, as the choice of the page's orientation assumes.
		if most*t.size <= available || (most*tableSizes[1] > available && (least+(most-least)/3)*t.size <= available) {
			break
		}
	}
	ems := available / t.size
	t.widths = slices.Clone(t.least)
	if least < ems {
		t.widen(ems - least)
	}
	for i := range t.widths {
		t.widths[i] *= t.size * min(1, ems/least)
	}
}

// widen gives each column an equal share of the spare room, up to what it can
// use. So the columns that nearly fit are the first to stop wrapping.
func (t *pdfTable) widen(spare float64) {
	const mostSlack = 4
	need := func(i int) float64 { return t.most[i] - t.least[i] }
	order := make([]int, len(t.widths))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(need(a), need(b)) })
	for done, i := range order {
		share := min(need(i), spare/float64(len(order)-done))
		t.widths[i] += share
		spare -= share
	}
	slack := spare / float64(len(order))
	if !t.fullWidth {
		slack = min(slack, mostSlack)
	}
	for i := range t.widths {
		t.widths[i] += slack
	}
}

func (t *pdfTable) height(lines int) float64 { return (float64(lines)*leading + 2*padY) * t.size }

// wrapped is the lines of each cell of a row.
type wrapped [][]string

func (w wrapped) lines() (count int) {
	for _, cell := range w {
		count = max(count, len(cell))
	}
	return count
}

// split cuts a row after its first n lines.
func (w wrapped) split(n int) (head, rest wrapped) {
	head, rest = slices.Clone(w), slices.Clone(w)
	for i, cell := range w {
		head[i], rest[i] = cell[:min(n, len(cell))], cell[min(n, len(cell)):]
	}
	return head, rest
}

func (r *report) table(t *pdfTable) {
	t.layOut(r.innerWidth())
	plain, bold := textStyle{size: t.size, colour: ink}, textStyle{size: t.size, bold: true, colour: ink}
	header := r.wrapRow(t, t.header, bold)
	r.y += 14
	r.need(headingStyle.size*leading + 5 + t.height(header.lines()) + r.keptWithHeading(t, plain))
	r.paragraph(0, t.Title, headingStyle)
	r.y += 5
	r.drawRow(t, header, bold, &band)
	for i, cells := range t.cells {
		var fill *colour
		if i%2 == 1 {
			fill = &stripe
		}
		r.placeRow(t, r.wrapRow(t, cells, plain), plain, fill, func() { r.drawRow(t, header, bold, &band) })
	}
	r.box(margin, r.y, sum(t.widths), 0.5, rule)
	r.y += 4
	if len(t.cells) == 0 {
		r.paragraph(padX*t.size, "No rows.", labelStyle)
	}
	if t.Note != "" {
		r.paragraph(0, t.Note, noteStyle)
	}
}

// keptWithHeading is the height of the rows that must be on the page of a table's heading: all of a short table, and else its first.
func (r *report) keptWithHeading(t *pdfTable, style textStyle) (height float64) {
	const shortTable = 10
	if len(t.cells) == 0 {
		return t.height(1)
	}
	lines := 0
	for _, cells := range t.cells {
		rowLines := r.wrapRow(t, cells, style).lines()
		if lines += rowLines; lines > shortTable {
			return t.height(min(r.wrapRow(t, t.cells[0], style).lines(), linesKeptTogether))
		}
		height += t.height(rowLines)
	}
	return height + float64(strings.Count(t.Note, "\n")+1)*noteStyle.size*leading + 4
}

// linesKeptTogether is the tallest row that moves whole to the next page. A taller one runs on over pages.
const linesKeptTogether = 20

func (r *report) placeRow(t *pdfTable, row wrapped, style textStyle, fill *colour, repeatHeader func()) {
	for row.lines() > 0 {
		if t.height(min(row.lines(), linesKeptTogether)) > r.room() {
			r.newPage()
			repeatHeader()
		}
		if t.height(row.lines()) <= r.room() {
			r.drawRow(t, row, style, fill)
			return
		}
		var head wrapped
		head, row = row.split(max(1, int((r.room()-t.height(0))/(t.size*leading))))
		r.drawRow(t, head, style, fill)
	}
}

func (r *report) wrapRow(t *pdfTable, cells []string, style textStyle) wrapped {
	row := make(wrapped, len(cells))
	for i, text := range cells {
		row[i] = r.wrap(text, t.widths[i]-2*padX*t.size, style)
	}
	return row
}

func (r *report) drawRow(t *pdfTable, row wrapped, style textStyle, fill *colour) {
	height := t.height(row.lines())
	if fill != nil {
		r.box(margin, r.y, sum(t.widths), height, *fill)
	}
	left := margin
	for i, lines := range row {
		for n, line := range lines {
			x := left + padX*t.size
			if t.Columns[i].Kind.numeric() {
				x = left + t.widths[i] - padX*t.size - r.width(line, style)
			}
			r.text(x, r.y+(padY+float64(n)*leading)*t.size, line, style)
		}
		left += t.widths[i]
	}
	r.y += height
}
