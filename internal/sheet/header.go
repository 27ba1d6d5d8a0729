package sheet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/xuri/excelize/v2"

	"tallyhook/internal/platform/fault"
)

// headerSearchRows is how many rows that are not blank may stand above the header.
const headerSearchRows = 100

// Column is a column that the caller wants.
type Column struct {
	// Name is how the caller asks a Row for the value, and the header it expects.
	Name string
	// Label is what people call the column, such as "Payment id".
	Label string
	// Aliases are other headers that mean the same, likeliest first. Case, spacing and punctuation do not matter.
	Aliases []string
	// Required refuses a file without the column. Its cells may still be empty.
	Required bool
}

// header is a row that may be the header, with the columns found in it.
type header struct {
	grid grid
	record
	keys []string
	// found holds, for each wanted column, the cells that name it, likeliest first.
	found [][]int
	// matched and required count columns found, and words the cells with a letter in them.
	matched, required, words int
	hasRows                  bool
	// problem is what stopped the search of its grid.
	problem error
}

func newHeader(in grid, row record, columns []Column) *header {
	h := &header{grid: in, record: row, keys: make([]string, len(row.cells)), found: make([][]int, len(columns))}
	for i, c := range row.cells {
		h.keys[i] = headerKey(c.text)
		if c.kind == textCell && strings.ContainsFunc(c.text, unicode.IsLetter) {
			h.words++
		}
	}
	for i, column := range columns {
		h.found[i] = h.locate(column)
		if len(h.found[i]) > 0 {
			h.matched++
			if column.Required {
				h.required++
			}
		}
	}
	// One familiar word among numbers is data, such as the status "Paid".
	if h.matched == 1 && len(columns) > 1 && h.words < len(row.filled()) {
		h.matched, h.required = 0, 0
	}
	return h
}

// locate finds a column by its name, else by its aliases, else with a note such as "(USD)" left off.
func (h *header) locate(column Column) []int {
	if exact := indexesOf(h.keys, column.Name); len(exact) > 0 {
		return exact
	}
	if aliased := indexesOf(h.keys, column.Aliases...); len(aliased) > 0 {
		return aliased
	}
	if numbered := h.locateNumbered(column.Name); numbered != nil {
		return numbered
	}
	bare := make([]string, len(h.cells))
	for i, c := range h.cells {
		if note := strings.IndexAny(c.text, "(["); note > 0 && strings.ContainsAny(c.text[len(c.text)-1:], ")]") {
			bare[i] = headerKey(c.text[:note])
		}
	}
	return indexesOf(bare, append([]string{column.Name}, column.Aliases...)...)
}

func indexesOf(keys []string, names ...string) (indexes []int) {
	for _, name := range names {
		wanted := headerKey(name)
		for i, key := range keys {
			if key != "" && key == wanted && !slices.Contains(indexes, i) {
				indexes = append(indexes, i)
			}
		}
	}
	return indexes
}

// beats prefers the row that names more of the wanted columns. Between equals
// the earlier stays, unless the later is clearly wider, as a header is than a title.
func (h *header) beats(other *header) bool {
	if other == nil {
		return true
	}
	if order := cmp.Or(cmp.Compare(h.named(), other.named()), cmp.Compare(h.required, other.required)); order != 0 {
		return order > 0
	}
	return h.words > other.words
}

// named discounts a label beside its value, such as "Currency: EUR" above the table.
func (h *header) named() int {
	if h.matched == 1 && h.words <= 2 && len(h.found) > 1 {
		return 0
	}
	return h.matched
}

// findHeaders returns the likeliest header of each grid, best first.
func (f *File) findHeaders(columns []Column, worksheet string) (headers []*header, problem error) {
	for _, candidate := range f.grids {
		if worksheet != "" && candidate.worksheet != "" && !strings.EqualFold(candidate.worksheet, worksheet) {
			continue
		}
		best, err := searchGrid(candidate, columns)
		problem = cmp.Or(problem, err)
		switch {
		case best == nil:
		case len(headers) > 0 && (best.beats(headers[0]) || (!headers[0].hasRows && !headers[0].beats(best))):
			headers = slices.Insert(headers, 0, best)
		default:
			headers = append(headers, best)
		}
	}
	switch {
	case len(headers) > 0 && f.workbook == nil: // What goes wrong under the wrong separator is no fault of the file.
		return headers, headers[0].problem
	case len(headers) > 0 || problem != nil:
		return headers, problem
	case worksheet != "" && f.workbook != nil:
		return nil, fault.New(fault.Invalid, "The workbook has no worksheet %q with anything on it.", shorten(worksheet))
	}
	return nil, fault.New(fault.Invalid, "The file is empty.")
}

func searchGrid(in grid, columns []Column) (best *header, err error) {
	seen := 0
	for row, err := range in.records {
		if err != nil {
			if best != nil {
				best.problem = err
			}
			return best, err
		}
		if candidate := newHeader(in, row, columns); candidate.beats(best) {
			best = candidate
		} else {
			best.hasRows = true
		}
		if seen++; seen > headerSearchRows {
			break
		}
	}
	return best, nil
}

// place names a row as a person would look for it.
func (g grid) place(number int) string {
	if g.worksheet == "" {
		return fmt.Sprintf("Row %d", number)
	}
	return fmt.Sprintf("Row %d of worksheet %q", number, shorten(g.worksheet))
}

func (h *header) missing(column Column) error {
	const listed = 20
	var names []string
	for _, c := range h.filled() {
		names = append(names, fmt.Sprintf("%q", shorten(c.text)))
	}
	if len(names) > listed {
		names = append(names[:listed], "more")
	}
	return fault.New(fault.Invalid, "The file has no column %q. %s looks most like the header, and has %s. Pick the column from those.",
		column.Name, h.grid.place(h.number), strings.Join(names, ", "))
}

func (h *header) duplicate(column Column, first, second int) error {
	describe := func(index int) string {
		letters, _ := excelize.ColumnNumberToName(index + 1)
		return fmt.Sprintf("%s (%q)", letters, shorten(h.cells[index].text))
	}
	return fault.New(fault.Invalid, "%s has two columns that could be %q: %s and %s. Pick the one that holds it.",
		h.grid.place(h.number), column.Name, describe(first), describe(second))
}
