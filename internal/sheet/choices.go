package sheet

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

var numberedTitle = regexp.MustCompile(`^(.+) \(([1-9]\d*) of \d+\)$`)

// Choices are the Headers under titles that a Mapping can tell apart: two columns
// called Total become "Total (1 of 2)" and "Total (2 of 2)".
func (i Inspection) Choices() []Header {
	keys := i.header().keys
	total, seen := map[string]int{}, map[string]int{}
	for _, key := range keys {
		total[key]++
	}
	choices := slices.Clone(i.Headers)
	for at, key := range keys {
		if seen[key]++; total[key] > 1 {
			choices[at].Title = fmt.Sprintf("%s (%d of %d)", choices[at].Title, seen[key], total[key])
		}
	}
	return choices
}

// Candidates are the titles of the Choices that could be the column. Where there are several, a person must pick one.
func (i Inspection) Candidates(column Column) (titles []string) {
	choices := i.Choices()
	for _, at := range i.header().locate(column) {
		titles = append(titles, choices[at].Title)
	}
	return titles
}

func (i Inspection) header() *header {
	var row record
	for _, title := range i.Titles() {
		row.cells = append(row.cells, cell{text: title})
	}
	return newHeader(grid{}, row, nil)
}

// locateNumbered finds the column that Choices gave a numbered title.
func (h *header) locateNumbered(title string) []int {
	parts := numberedTitle.FindStringSubmatch(title)
	if parts == nil {
		return nil
	}
	same := indexesOf(h.keys, parts[1])
	if number, err := strconv.Atoi(parts[2]); err == nil && number <= len(same) {
		return same[number-1 : number]
	}
	return nil
}
