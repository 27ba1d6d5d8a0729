package export

import (
	"fmt"
	"slices"
)

// summary is what stands first in a PDF, and on the summary sheet of a workbook.
type summary struct {
	facts  []Fact
	tables []Table
}

func summarise(document Document, rows int, totals totals) (summary, error) {
	facts := []Fact{
		{"Filter", Text(document.Filter)},
		{"Time zone", Text(document.Zone.String())},
		{"Exported by", Text(document.Author)},
		{"Exported at", Time(document.Made)},
	}
	if len(document.Columns) > 0 {
		facts = append(facts, Fact{"Rows", Integer(rows)})
	}
	made := summary{facts: slices.DeleteFunc(append(facts, document.Facts...), func(fact Fact) bool {
		return fact.Value.kind == KindText && fact.Value.text == ""
	})}
	for _, table := range document.Tables {
		for _, row := range table.Rows {
			if err := checkWidth(row, table.Columns); err != nil {
				return summary{}, fmt.Errorf("table %q: %w", table.Title, err)
			}
		}
	}
	made.tables = slices.Concat(document.Tables, totals.tables(document.Columns))
	return made, nil
}
