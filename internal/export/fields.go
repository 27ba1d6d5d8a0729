package export

import (
	"errors"
	"iter"
	"slices"
	"time"

	"tallyhook/internal/payment"
)

// Field is a column, and how a row fills it.
type Field[T any] struct {
	Column
	value     func(T) Value
	unprinted bool
}

// Fields are the columns of a table whose rows are of type T.
type Fields[T any] []Field[T]

// NewField is a column of any kind.
func NewField[T any](kind Kind, name, title string, value func(T) Value) Field[T] {
	return Field[T]{Column: Column{Name: name, Title: title, Kind: kind}, value: value}
}

// TextField is a column of text.
func TextField[T any, S ~string](name, title string, value func(T) S) Field[T] {
	return NewField(KindText, name, title, func(row T) Value { return Text(value(row)) })
}

// IDField is a column of ids, which stay text even when they look like numbers.
func IDField[T any](name, title string, value func(T) string) Field[T] {
	return NewField(KindID, name, title, func(row T) Value { return Text(value(row)) })
}

// TimeField is a column of times. A zero time is left empty.
func TimeField[T any](name, title string, value func(T) time.Time) Field[T] {
	return NewField(KindTime, name, title, func(row T) Value { return Time(value(row)) })
}

// IntegerField is a column of whole numbers.
func IntegerField[T any](name, title string, value func(T) int64) Field[T] {
	return NewField(KindInteger, name, title, func(row T) Value { return Integer(value(row)) })
}

// BoolField is a column of true and false.
func BoolField[T any](name, title string, value func(T) bool) Field[T] {
	return NewField(KindBool, name, title, func(row T) Value { return Bool(value(row)) })
}

// AmountField is totalled by the column named currency, if one is named. An unknown one is counted apart.
func AmountField[T any](name, title, currency string, value func(T) payment.Amount) Field[T] {
	f := NewField(KindAmount, name, title, func(row T) Value { return Amount(value(row)) })
	f.TotalBy = currency
	return f
}

// OptionalAmountField is an amount that most rows simply do not have.
func OptionalAmountField[T any](name, title, currency string, value func(T) payment.Amount) Field[T] {
	return AmountFieldWhere(name, title, currency, func(row T) bool { return value(row).Known() }, value)
}

// AmountFieldWhere is an AmountField that only some rows have. Unlike an OptionalAmountField, it may be unknown in those.
func AmountFieldWhere[T any](name, title, currency string, has func(T) bool, value func(T) payment.Amount) Field[T] {
	f := AmountField(name, title, currency, value)
	f.value = func(row T) Value {
		if has(row) {
			return Amount(value(row))
		}
		return Value{}
	}
	return f
}

// TotalOnly keeps the rows that do not count out of the totals. They are summed in a table
// of their own, by this field's text. rule says in a sentence which rows count.
func (f Field[T]) TotalOnly(rule string, counts func(T) bool) Field[T] {
	plain := f.value
	f.totalsRule = rule
	f.value = func(row T) Value {
		value := plain(row)
		value.leftOut = !counts(row)
		return value
	}
	return f
}

// NotPrinted leaves the field out of a PDF, which has no room for it.
func (f Field[T]) NotPrinted() Field[T] {
	f.unprinted = true
	return f
}

var errEnough = errors.New("no more rows are wanted")

// Stream turns the pages that walk visits into the body of a document.
func (all Fields[T]) Stream(format Format, walk func(visit func([]T) error) error) (columns []Column, rows iter.Seq2[Row, error]) {
	shown := slices.DeleteFunc(slices.Clone(all), func(f Field[T]) bool { return f.unprinted && format == PDF })
	for _, f := range shown {
		columns = append(columns, f.Column)
	}
	return columns, func(yield func(Row, error) bool) {
		values := make(Row, len(shown))
		err := walk(func(page []T) error {
			for _, row := range page {
				for i, f := range shown {
					values[i] = f.value(row)
				}
				if !yield(values, nil) {
					return errEnough
				}
			}
			return nil
		})
		if err != nil && !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

// Table makes a table for a summary.
func (all Fields[T]) Table(title, note string, rows []T) Table {
	table := Table{Title: title, Note: note, Rows: make([]Row, len(rows))}
	for _, f := range all {
		table.Columns = append(table.Columns, f.Column)
		for i, row := range rows {
			table.Rows[i] = append(table.Rows[i], f.value(row))
		}
	}
	return table
}
