package sheet

import "slices"

// A convention is a choice that holds for a whole file, such as its decimal
// mark. The caller makes it, or else the first value that can be read only one way.
type convention[T ~string] struct {
	value T
	// row is where the file showed it; 0 if the caller chose.
	row int
	// evidence is what one value proves, or "".
	evidence func(text string) T
	searched []string
}

// observe takes note of a value, and reports whether it agrees with the file.
func (c *convention[T]) observe(shown T, row int) bool {
	if c.value == "" && shown != "" {
		c.value, c.row = shown, row
	}
	return shown == "" || shown == c.value
}

// settle reads ahead for evidence, once for each column. Most files never need it.
func (c *convention[T]) settle(table *Table, column string) (T, error) {
	if c.value != "" || slices.Contains(c.searched, column) {
		return c.value, nil
	}
	c.searched = append(c.searched, column)
	for row, err := range table.Rows() {
		if err != nil {
			return "", err
		}
		if value := row.cell(column); value.kind == textCell {
			c.observe(c.evidence(value.text), row.Number)
		}
		if c.value != "" {
			break
		}
	}
	return c.value, nil
}
