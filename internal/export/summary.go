package export

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyhook/internal/payment"
)

// summary is what stands first in a PDF, and on the summary sheet of a workbook.
type summary struct {
	facts  []Fact
	tables []Table
}

func summarise(document Document, rows int, totals totals) (summary, error) {
	facts := []Fact{
		{"Filter", Text(document.Filter)},
		{"Time zone", Text(document.Zone.String())},
		{"Made by", Text(document.Author)},
		{"Made at", Time(document.Made)},
	}
	if len(document.Columns) > 0 {
		facts = append(facts, Fact{"Rows", Integer(rows)})
	}
	made := summary{facts: slices.DeleteFunc(append(facts, document.Facts...), func(fact Fact) bool {
		return fact.Value.kind == KindText && fact.Value.text == ""
	})}
	for _, table := range document.Tables {
		for _, row := range table.Rows {
			if err := checkWidth(row, table.Columns); err != nil {
				return summary{}, fmt.Errorf("table %q: %w", table.Title, err)
			}
		}
	}
	made.tables = slices.Clone(document.Tables)
	for _, group := range totals {
		made.tables = append(made.tables, group.table(document.Columns))
	}
	return made, nil
}

// totals has one group for each column that names a currency.
type totals []*totalGroup

type totalGroup struct {
	// currency and amounts are column indexes.
	currency   int
	amounts    []int
	byCurrency map[string]*total
}

type total struct {
	rows    int
	sums    []payment.Amount
	unknown []int
}

func newTotals(columns []Column) (totals, error) {
	var groups totals
	for i, column := range columns {
		if column.TotalBy == "" {
			continue
		}
		currency := slices.IndexFunc(columns, func(c Column) bool { return c.Name == column.TotalBy })
		if currency < 0 {
			return nil, fmt.Errorf("export column %q is totalled by %q, which is not a column", column.Name, column.TotalBy)
		}
		at := slices.IndexFunc(groups, func(g *totalGroup) bool { return g.currency == currency })
		if at < 0 {
			at, groups = len(groups), append(groups, &totalGroup{currency: currency, byCurrency: map[string]*total{}})
		}
		groups[at].amounts = append(groups[at].amounts, i)
	}
	return groups, nil
}

func (t totals) add(row Row) {
	for _, group := range t {
		currency := row[group.currency].text
		sum := group.byCurrency[currency]
		if sum == nil {
			sum = &total{sums: make([]payment.Amount, len(group.amounts)), unknown: make([]int, len(group.amounts))}
			group.byCurrency[currency] = sum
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

func (g *totalGroup) table(columns []Column) Table {
	currency := columns[g.currency]
	table := Table{
		Title:   "Totals by " + strings.ToLower(currency.title()),
		Columns: []Column{{Name: currency.Name, Title: currency.Title}, {Name: "rows", Title: "Rows", Kind: KindInteger}},
	}
	var sums []*total
	for _, code := range slices.Sorted(maps.Keys(g.byCurrency)) {
		sum := g.byCurrency[code]
		sums = append(sums, sum)
		table.Rows = append(table.Rows, Row{Text(cmp.Or(code, "(none)")), Integer(sum.rows)})
	}
	addColumn := func(column Column, value func(*total) Value) {
		table.Columns = append(table.Columns, column)
		for row, sum := range sums {
			table.Rows[row] = append(table.Rows[row], value(sum))
		}
	}
	for i, index := range g.amounts {
		column := columns[index]
		addColumn(column, func(sum *total) Value {
			if !sum.sums[i].Known() && sum.unknown[i] == 0 {
				return Value{}
			}
			return Amount(sum.sums[i])
		})
		if slices.ContainsFunc(sums, func(sum *total) bool { return sum.unknown[i] > 0 }) {
			addColumn(Column{Name: column.Name + "_unknown", Title: column.title() + " unknown", Kind: KindInteger},
				func(sum *total) Value { return Integer(sum.unknown[i]) })
			table.Note = "Rows whose amount or currency is unknown are counted apart, and are in no total."
		}
	}
	return table
}
