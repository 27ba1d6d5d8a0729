// Package views says how the rows of each list look outside the product: their fields in the API
// and their columns in an export, side by side. Both are promises: add to them, and never change one.
package views

import (
	"strconv"
	"time"

	"tallyhook/internal/export"
)

// UTC is a time that may be missing, as the API writes it.
func UTC(at *time.Time) *time.Time {
	if at == nil {
		return nil
	}
	return new(at.UTC())
}

func milliseconds(duration time.Duration) float64 { return float64(duration.Microseconds()) / 1000 }

// number writes a row's id, which is text in an export. Zero stands for none.
func number(id int64) string {
	if id == 0 {
		return ""
	}
	return strconv.FormatInt(id, 10)
}

func statusCode(code int) export.Value {
	if code == 0 {
		return export.Value{}
	}
	return export.Integer(code)
}
