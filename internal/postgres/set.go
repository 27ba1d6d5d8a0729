package postgres

import (
	"fmt"
	"slices"
	"strings"
)

// Column is one column of a set of rows that travels as parallel arrays.
type Column[T any] struct {
	name, sqlType string
	values        func([]T) any
}

// Col describes a column by its name, its SQL type and how to read it from a
// row. Numeric and json values are given as text.
func Col[T, V any](name, sqlType string, value func(T) V) Column[T] {
	return Column[T]{name: name, sqlType: sqlType, values: func(rows []T) any {
		values := make([]V, len(rows))
		for i, row := range rows {
			values[i] = value(row)
		}
		return values
	}}
}

// Set lets one statement write many rows.
type Set[T any] []Column[T]

// Only returns the named columns, in the order in which the set has them.
func (s Set[T]) Only(names ...string) Set[T] {
	return slices.DeleteFunc(slices.Clone(s), func(column Column[T]) bool { return !slices.Contains(names, column.name) })
}

// Names lists the columns, each after prefix.
func (s Set[T]) Names(prefix string) string {
	names := make([]string, len(s))
	for i, column := range s {
		names[i] = prefix + column.name
	}
	return strings.Join(names, ", ")
}

// From is a FROM item called "input" that takes Args as the first arguments.
func (s Set[T]) From() string {
	arrays := make([]string, len(s))
	for i, column := range s {
		cast := column.sqlType + "[]"
		if column.sqlType == "numeric" || column.sqlType == "json" {
			cast = "text[]::" + cast
		}
		arrays[i] = fmt.Sprintf("$%d::%s", i+1, cast)
	}
	return fmt.Sprintf("unnest(%s) AS input (%s)", strings.Join(arrays, ", "), s.Names(""))
}

// Insert inserts the input into table.
func (s Set[T]) Insert(table string) string {
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT * FROM %s", table, s.Names(""), s.From())
}

// Upsert is Insert, but overwrites the rows that share the key columns.
func (s Set[T]) Upsert(table, key string) string {
	return fmt.Sprintf("%s ON CONFLICT (%s) DO UPDATE SET (%s) = (%s)", s.Insert(table), key, s.Names(""), s.Names("excluded."))
}

// Args are the rows, one array a column.
func (s Set[T]) Args(rows []T) []any {
	args := make([]any, len(s))
	for i, column := range s {
		args[i] = column.values(rows)
	}
	return args
}
