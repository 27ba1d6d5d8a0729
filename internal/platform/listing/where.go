package listing

import (
	"fmt"
	"strconv"
	"strings"

	"tallyhook/internal/postgres"
)

// Where collects the conditions of a list query. Values only ever travel as
// arguments; conditions and column names must be constants.
type Where struct {
	conditions []string
	args       []any
}

// Arg adds an argument and returns its placeholder.
func (w *Where) Arg(value any) string {
	w.args = append(w.args, value)
	return "$" + strconv.Itoa(len(w.args))
}

// Add adds a condition in which each ? stands for one of values.
func (w *Where) Add(condition string, values ...any) {
	for _, value := range values {
		condition = strings.Replace(condition, "?", w.Arg(value), 1)
	}
	w.conditions = append(w.conditions, "("+condition+")")
}

// Equal requires column to equal value, unless value is empty.
func (w *Where) Equal(column, value string) {
	if value != "" {
		w.Add(column+" = ?", value)
	}
}

// AnyTerm requires one of the columns to hold the Term of text, unless text is empty.
func (w *Where) AnyTerm(text string, columns ...string) {
	if text != "" {
		matches := " = " + w.Arg(Term(text))
		w.Add(strings.Join(columns, matches+" OR ") + matches)
	}
}

// Search requires one of the columns to hold one of the SearchTerms of text, unless text is empty.
// Each of others is a condition that may hold instead.
func (w *Where) Search(text string, columns []string, others ...string) {
	if text != "" {
		matches := " = ANY (" + w.Arg(SearchTerms(text)) + ")"
		w.Add(strings.Join(append(others, strings.Join(columns, matches+" OR ")+matches), " OR "))
	}
}

// Within requires column to lie in span.
func (w *Where) Within(column string, span Range) {
	if !span.From.IsZero() {
		w.Add(column+" >= ?", span.From)
	}
	if !span.To.IsZero() {
		w.Add(column+" < ?", span.To)
	}
}

// SQL is the WHERE clause.
func (w *Where) SQL() string {
	if len(w.conditions) == 0 {
		return " "
	}
	return " WHERE " + strings.Join(w.conditions, " AND ")
}

// Take returns the WHERE clause and starts a new one over the same arguments.
func (w *Where) Take() string {
	clause := w.SQL()
	w.conditions = nil
	return clause
}

// Paged is the WHERE, ORDER BY and LIMIT of one page, with a row to spare for NewPage.
func (w *Where) Paged(timeColumn, idColumn string, request Request) string {
	w.After(timeColumn, idColumn, request.After)
	return w.SQL() + fmt.Sprintf(" ORDER BY %s DESC, %s DESC LIMIT %d", timeColumn, idColumn, request.Size()+1)
}

// After requires a row to come after cursor in a list.
func (w *Where) After(timeColumn, idColumn string, cursor Cursor) {
	if !cursor.IsZero() {
		w.Add(fmt.Sprintf("(%s, %s) < (?, ?)", timeColumn, idColumn), cursor.Time, cursor.ID)
	}
}

// Args are the query's arguments. They ask for a fresh plan each time, because
// a plan cached for a common value is ruinous for a rare one.
func (w *Where) Args() []any {
	return append([]any{postgres.FreshPlan}, w.args...)
}
