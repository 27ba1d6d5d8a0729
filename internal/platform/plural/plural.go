// Package plural words a number of things.
package plural

import "fmt"

// Count is the number followed by the words that agree with it: "1 delivery", "2 deliveries".
func Count(count int64, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, many)
}
