package export

import (
	"cmp"
	"iter"
	"strconv"
	"time"

	"tallyhook/internal/payment"
)

// Document is what an export holds, whatever its format.
type Document struct {
	Title string
	// Filter says in words which rows were chosen.
	Filter string
	// Zone is the zone of every time; nil is UTC.
	Zone   *time.Location
	Author string
	Made   time.Time
	// Facts and Tables stand in the summary, with the row count and the totals.
	Facts  []Fact
	Tables []Table
	// Preamble stands before the rows of a file of plain text.
	Preamble string
	// Columns and Rows are the body. A document that is all summary has neither.
	Columns []Column
	// Rows is ranged over once. It may reuse one Row.
	Rows iter.Seq2[Row, error]
}

// Fact is one line of the summary, such as who signed a period.
type Fact struct {
	Label string
	Value Value
}

// String is the fact on one line, with any time in UTC.
func (f Fact) String() string { return f.Label + ": " + f.Value.display(time.UTC) }

// Table is a small table in the summary.
type Table struct {
	Title   string
	Columns []Column
	Rows    []Row
	// Note stands under the table, and may have several lines.
	Note string
}

// Kind decides how a column is laid out.
type Kind int

// The kinds of column. KindID takes Text values, which a PDF never shortens.
const (
	KindText Kind = iota
	KindID
	KindAmount
	KindInteger
	KindTime
	KindBool
)

func (k Kind) numeric() bool { return k == KindAmount || k == KindInteger }

// Column describes one value of every Row.
type Column struct {
	// Name heads the column in CSV, and Title in XLSX and PDF.
	Name, Title string
	Kind        Kind
	// TotalBy names the column that holds this amount's currency. If set, the summary has totals per currency.
	TotalBy string
	// totalsRule says which rows are totalled, on the column whose values decide that.
	totalsRule string
}

func (c Column) title() string { return cmp.Or(c.Title, c.Name) }

// Row has one Value for each Column.
type Row []Value

// Value is one cell. The zero Value is empty, in a column of any kind.
type Value struct {
	kind    Kind
	text    string
	amount  payment.Amount
	integer int64
	time    time.Time
	// leftOut keeps the value's row out of the totals.
	leftOut bool
}

// Text is a text or an id. No format lets it become a number or a formula.
func Text[T ~string](text T) Value { return Value{text: string(text)} }

// Amount keeps every digit. An unknown amount is empty, or "unknown" in a PDF.
func Amount(amount payment.Amount) Value { return Value{kind: KindAmount, amount: amount} }

// Integer is a count or a code.
func Integer[T ~int | ~int16 | ~int32 | ~int64](integer T) Value {
	return Value{kind: KindInteger, integer: int64(integer)}
}

// Time is shown to the second, in the document's zone. The zero time is empty.
func Time(at time.Time) Value {
	if at.IsZero() {
		return Value{}
	}
	return Value{kind: KindTime, time: at}
}

// Bool is true or false.
func Bool(yes bool) Value { return Value{kind: KindBool, text: strconv.FormatBool(yes)} }
