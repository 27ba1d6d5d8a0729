package listing

import (
	"fmt"
	"time"
)

// OldestFirst is a query for the ids of the rows that Count counts, oldest first.
// If more than limit match, which of them it returns is not defined.
func (f Facets) OldestFirst(where *Where, narrow bool, span Range, limit int) string {
	if narrow {
		f.within(where, span)
		return fmt.Sprintf("SELECT id FROM (SELECT %[1]s, id FROM %[2]s %[3]s LIMIT %[4]d) counted ORDER BY %[1]s, id", f.Time, f.Table, where.Take(), limit)
	}
	matching := f.enter(where, span)
	return fmt.Sprintf("%[1]s SELECT id FROM (SELECT hit.* FROM %[2]s, LATERAL (SELECT %[3]s, id FROM %[4]s %[5]s OFFSET 0) hit LIMIT %[6]d) counted ORDER BY %[3]s, id",
		f.With(), matching, f.Time, f.Table, where.Take(), limit)
}

// End is the end of a Range that holds every row after c in a list. It is zero for the zero Cursor.
func (c Cursor) End() time.Time {
	if c.IsZero() {
		return time.Time{}
	}
	return c.Time.Add(time.Microsecond)
}
