package statement

import (
	"strings"

	"tallyhook/internal/platform/plural"
	"tallyhook/internal/reconcile/layout"
)

// Counts are numbers of rows by kind.
type Counts map[layout.Kind]int64

// Add counts one row.
func (c *Counts) Add(kind layout.Kind) {
	if *c == nil {
		*c = Counts{}
	}
	(*c)[kind]++
}

// Total is the number of rows of any kind.
func (c Counts) Total() (total int64) {
	for _, count := range c {
		total += count
	}
	return total
}

// String reads like "2 fees, 1 payout".
func (c Counts) String() string {
	var parts []string
	for _, kind := range layout.Kinds() {
		if one, many := kind.Nouns(); c[kind] > 0 {
			parts = append(parts, plural.Count(c[kind], one, many))
		}
	}
	return strings.Join(parts, ", ")
}
