// Package plural words a number of things.
package plural

import (
	"fmt"
	"strconv"
	"strings"
)

// Count is the number followed by the words that agree with it: "1 delivery", "2 deliveries".
func Count(count int64, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", count, many)
}

// Grouped is Count with commas between the thousands: "1,200 deliveries".
func Grouped(count int64, one, many string) string {
	if count == 1 {
		return "1 " + one
	}
	return GroupThousands(strconv.FormatInt(count, 10)) + " " + many
}

// GroupThousands puts commas into the whole part of a decimal.
func GroupThousands(decimal string) string {
	end := strings.IndexByte(decimal+".", '.')
	start := len(decimal) - len(strings.TrimPrefix(decimal, "-"))
	for at := end - 3; at > start; at -= 3 {
		decimal = decimal[:at] + "," + decimal[at:]
	}
	return decimal
}
