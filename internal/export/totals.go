package export

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyhook/internal/payment"
)

// totals has one group for each column that names a currency.
type totals struct {
	groups []*totalGroup
	// status is the index of the column that decides which rows are totalled, or -1.
	status int
}

type totalGroup struct {
	// currency and amounts are column indexes.
	currency   int
	amounts    []int
	byCurrency map[string]*total
	// apart holds the rows that are left out of byCurrency.
	apart map[apartKey]*total
}

type apartKey struct{ currency, status string }

type total struct {
	rows, leftOut int
	sums          []payment.Amount
	unknown       []int
}

func newTotals(columns []Column) (totals, error) {
	t := totals{status: slices.IndexFunc(columns, func(c Column) bool { return c.totalsRule != "" })}
	for i, column := range columns {
		if column.TotalBy == "" {
			continue
		}
		currency := slices.IndexFunc(columns, func(c Column) bool { return c.Name == column.TotalBy })
		if currency < 0 {
			return t, fmt.Errorf("export column %q is totalled by %q, which is not a column", column.Name, column.TotalBy)
		}
		at := slices.IndexFunc(t.groups, func(g *totalGroup) bool { return g.currency == currency })
		if at < 0 {
			at = len(t.groups)
			t.groups = append(t.groups, &totalGroup{currency: currency, byCurrency: map[string]*total{}, apart: map[apartKey]*total{}})
		}
		t.groups[at].amounts = append(t.groups[at].amounts, i)
	}
	return t, nil
}

func totalOf[Key comparable](all map[Key]*total, key Key, amounts int) *total {
	if all[key] == nil {
		all[key] = &total{sums: make([]payment.Amount, amounts), unknown: make([]int, amounts)}
	}
	return all[key]
}

func (t totals) add(row Row) {
	for _, group := range t.groups {
		currency := row[group.currency].text
		sum := totalOf(group.byCurrency, currency, len(group.amounts))
		if t.status >= 0 && row[t.status].leftOut {
			sum.leftOut++
			sum = totalOf(group.apart, apartKey{currency, row[t.status].text}, len(group.amounts))
		}
		sum.rows++
		for i, column := range group.amounts {
			switch value := row[column]; {
			case value.kind != KindAmount:
			case value.amount.Known() && currency != "": // Amounts with no currency may each be in a different one.
				sum.sums[i] = sum.sums[i].Add(value.amount)
			default:
				sum.unknown[i]++
			}
		}
	}
}

func (t totals) tables(columns []Column) (tables []Table) {
	for _, group := range t.groups {
		currency := Column{Name: columns[group.currency].Name, Title: columns[group.currency].Title}
		table := Table{Title: "Totals by " + strings.ToLower(currency.title()), Columns: []Column{currency}}
		var sums []*total
		for _, code := range slices.Sorted(maps.Keys(group.byCurrency)) {
			sums, table.Rows = append(sums, group.byCurrency[code]), append(table.Rows, Row{currencyValue(code)})
		}
		group.addFigures(&table, sums, columns)
		if len(group.apart) == 0 {
			tables = append(tables, table)
			continue
		}
		table.addColumn(Column{Name: "rows_left_out", Title: "Rows left out", Kind: KindInteger}, sums, func(sum *total) Value { return Integer(sum.leftOut) })
		table.Note = strings.TrimSpace(columns[t.status].totalsRule + " " + table.Note)
		tables = append(tables, table, group.apartTable(currency, columns[t.status], columns))
	}
	return tables
}

func currencyValue(code string) Value { return Text(cmp.Or(code, "(none)")) }

func (g *totalGroup) apartTable(currency, status Column, columns []Column) Table {
	table := Table{Title: "Left out of the totals", Columns: []Column{currency, status}}
	var sums []*total
	for _, key := range slices.SortedFunc(maps.Keys(g.apart), func(a, b apartKey) int {
		return cmp.Or(cmp.Compare(a.currency, b.currency), cmp.Compare(a.status, b.status))
	}) {
		sums, table.Rows = append(sums, g.apart[key]), append(table.Rows, Row{currencyValue(key.currency), Text(key.status)})
	}
	g.addFigures(&table, sums, columns)
	return table
}

// addFigures completes each row of table with the figures of its sum.
func (g *totalGroup) addFigures(table *Table, sums []*total, columns []Column) {
	table.addColumn(Column{Name: "rows", Title: "Rows", Kind: KindInteger}, sums, func(sum *total) Value { return Integer(sum.rows) })
	for i, index := range g.amounts {
		column := columns[index]
		table.addColumn(column, sums, func(sum *total) Value {
			if !sum.sums[i].Known() && sum.unknown[i] == 0 {
				return Value{}
			}
			return Amount(sum.sums[i])
		})
		if slices.ContainsFunc(sums, func(sum *total) bool { return sum.unknown[i] > 0 }) {
			table.addColumn(Column{Name: column.Name + "_unknown", Title: column.title() + " unknown", Kind: KindInteger}, sums,
				func(sum *total) Value { return Integer(sum.unknown[i]) })
			table.Note = "Rows whose amount or currency is unknown are counted separately and left out of the totals."
		}
	}
}

func (t *Table) addColumn(column Column, sums []*total, value func(*total) Value) {
	t.Columns = append(t.Columns, column)
	for row, sum := range sums {
		t.Rows[row] = append(t.Rows[row], value(sum))
	}
}
