package kit

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/a-h/templ"
)

// maxUnstackedColumns is how many columns of text fit a phone side by side.
const maxUnstackedColumns = 3

func shownColumns(columns []Column) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(column Column) bool { return column == Column{} })
}

// stacks reports whether a phone shows each row as a block of labelled values. A table
// that is mostly figures keeps its columns, since they are there to be compared.
func stacks(columns []Column) bool {
	columns = shownColumns(columns)
	figures := 0
	for _, column := range columns {
		if column.numeric {
			figures++
		}
	}
	return slices.Contains(columns, ActionsCol()) || (len(columns) > maxUnstackedColumns && 2*figures <= len(columns))
}

// rowOrCell cannot match a user's text, in which templ has escaped every "<".
var rowOrCell = regexp.MustCompile(`<t[rdh]\b`)

// labelledCells draws its children, which are rows, and gives each cell the heading of its column
// as data-label, or data-actions. A style sheet has no way to fetch a heading for a stacked row.
func labelledCells(columns []Column) templ.Component {
	columns = shownColumns(columns)
	return templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		var rows strings.Builder
		if err := templ.GetChildren(ctx).Render(templ.ClearChildren(ctx), &rows); err != nil {
			return err
		}
		var remaining []Column
		_, err := io.WriteString(w, rowOrCell.ReplaceAllStringFunc(rows.String(), func(tag string) string {
			if tag == "<tr" {
				remaining = columns
				return tag
			}
			if len(remaining) == 0 {
				return tag
			}
			column := remaining[0]
			remaining = remaining[1:]
			switch {
			case column == ActionsCol():
				return tag + " data-actions"
			case column.selects:
				return tag
			}
			return tag + ` data-label="` + templ.EscapeString(column.label) + `"`
		}))
		return err
	})
}
