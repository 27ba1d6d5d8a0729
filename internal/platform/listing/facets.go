package listing

import (
	"fmt"
	"strings"
)

// Facets pages a big table through one index on (Columns..., Time, id), where
// the columns hold few distinct values. It skips from one combination of values
// to the next, takes a page from each that matches and merges them. So any mix
// of filters, on common, rare or absent values, reads a bounded number of rows.
//
// The table must have no index that starts with Time, or the planner may prefer it.
type Facets struct {
	Table   string
	Columns []string
	Time    string
	// Rows, if set, adds conditions on other columns. The rows read stay bounded
	// only where an index starts with those columns and goes on as the facets' does.
	Rows func(*Where)
}

// With is a WITH clause that defines "facets": every combination in the table.
func (f Facets) With() string {
	return fmt.Sprintf(`
		WITH RECURSIVE facets AS (
			(SELECT %[2]s FROM %[1]s ORDER BY %[2]s LIMIT 1)
			UNION ALL
			SELECT following.* FROM facets, LATERAL (
				SELECT %[2]s FROM %[1]s WHERE (%[2]s) > (%[3]s) ORDER BY %[2]s LIMIT 1) following) `,
		f.Table, f.list(""), f.list("facets."))
}

// Same is the condition that a row of the table belongs to the current facet.
func (f Facets) Same() string {
	return fmt.Sprintf("(%s) = (%s)", f.list(""), f.list("facets."))
}

// Page is the WHERE, ORDER BY and LIMIT of one page, with a row to spare. Pass
// narrow when where has a condition that another index answers with few rows;
// otherwise its conditions may name only the facet columns.
func (f Facets) Page(where *Where, narrow bool, span Range, request Request) string {
	if narrow {
		f.within(where, span)
		return where.Paged(f.Time, "id", request)
	}
	return fmt.Sprintf(" WHERE id = ANY (ARRAY(%s)) ORDER BY %s DESC, id DESC", f.ids(where, span, request), f.Time)
}

// Count is a query for the number of rows that Page would go through, up to limit.
func (f Facets) Count(where *Where, narrow bool, span Range, limit int) string {
	if narrow {
		f.within(where, span)
		return fmt.Sprintf("SELECT count(*) FROM (SELECT FROM %s %s LIMIT %d) counted", f.Table, where.Take(), limit)
	}
	matching := f.enter(where, span)
	return fmt.Sprintf("%s SELECT count(*) FROM (SELECT FROM %s, LATERAL (SELECT FROM %s %s OFFSET 0) hit LIMIT %d) counted",
		f.With(), matching, f.Table, where.Take(), limit)
}

// enter turns where's conditions into a FROM item of matching facets, and leaves it selecting one facet's rows.
func (f Facets) enter(where *Where, span Range) string {
	matching := "(SELECT * FROM facets" + where.Take() + " OFFSET 0) facets"
	where.Add(f.Same())
	f.within(where, span)
	return matching
}

func (f Facets) within(where *Where, span Range) {
	where.Within(f.Time, span)
	if f.Rows != nil {
		f.Rows(where)
	}
}

func (f Facets) ids(where *Where, span Range, request Request) string {
	matching := f.enter(where, span)
	page := where.Paged(f.Time, "id", request)
	where.Take()
	return fmt.Sprintf(`%[1]s
		SELECT hit.id FROM %[2]s, LATERAL (SELECT %[3]s, id FROM %[4]s %[5]s) hit
		ORDER BY hit.%[3]s DESC, hit.id DESC LIMIT %[6]d`,
		f.With(), matching, f.Time, f.Table, page, request.Size()+1)
}

func (f Facets) list(prefix string) string {
	return prefix + strings.Join(f.Columns, ", "+prefix)
}
