package reports

import (
	"context"
	"errors"
	"iter"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// dataset reads a filter, and returns what an export of it holds.
type dataset func(query url.Values, zone *time.Location, format export.Format) (content, error)

func (s *Service) datasets() map[string]dataset {
	return map[string]dataset{
		"deliveries": deliveryList().content, "notifications": notificationList().content, "audit": auditList().content,
		"payments": paymentList().content, "credits": entryList().content, "mismatches": mismatchList().content,
		"run": runContent, "report": s.reportContent,
	}
}

// list is a dataset that is one of the product's lists. It reads its filter and its rows
// with the list's own functions, so an export cannot differ from the screen.
type list[Filter, Row any] struct {
	title string
	// dated says which date from and to go by.
	dated  string
	parse  func(url.Values, *time.Location) (Filter, error)
	page   func(context.Context, postgres.Querier, Filter, listing.Request) (listing.Page[Row], error)
	count  func(context.Context, postgres.Querier, Filter, int) (int64, error)
	fields fields[Row]
	// implied, if set, words what the filter means by the parameters that it lacks.
	implied func(Filter) []string
}

func (l list[Filter, Row]) content(query url.Values, zone *time.Location, format export.Format) (content, error) {
	filter, err := l.parse(query, zone)
	if err != nil {
		return content{}, err
	}
	return content{
		Title: l.title, Filter: l.describe(query, zone, filter),
		count: func(ctx context.Context, db postgres.Querier, limit int) (int64, error) {
			return l.count(ctx, db, filter, limit)
		},
		fill: func(ctx context.Context, db postgres.Querier, document *export.Document) error {
			document.Columns, document.Rows = l.fields.stream(format, func(visit func([]Row) error) error {
				return listing.Walk(func(request listing.Request) (listing.Page[Row], error) { return l.page(ctx, db, filter, request) }, visit)
			})
			return nil
		},
	}, nil
}

// describe words the parameters that have an effect, so that a file never claims a filter that was not applied.
func (l list[Filter, Row]) describe(query url.Values, zone *time.Location, filter Filter) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		without := maps.Clone(query)
		without.Del(name)
		if other, _ := l.parse(without, zone); name == "from" || name == "to" || reflect.DeepEqual(other, filter) {
			continue
		}
		label := strings.ReplaceAll(name, "_", " ")
		if name == "q" {
			label = "search"
		}
		words = append(words, label+": "+strings.Join(query[name], ", "))
	}
	if l.implied != nil {
		words = append(words, l.implied(filter)...)
	}
	if span := describeRange(listing.NewParams(query, zone).Range(), zone); span != "" {
		words = append(words, l.dated+" "+span)
	}
	if len(words) == 0 {
		return "None: every row"
	}
	sentence := strings.Join(words, "; ")
	return strings.ToUpper(sentence[:1]) + sentence[1:]
}

func describeRange(span listing.Range, zone *time.Location) string {
	var words []string
	if !span.From.IsZero() {
		words = append(words, "from "+span.From.In(zone).Format(time.DateTime))
	}
	if !span.To.IsZero() {
		words = append(words, "before "+span.To.In(zone).Format(time.DateTime))
	}
	return strings.Join(words, " and ")
}

// field is a column, and how a row fills it.
type field[Row any] struct {
	export.Column
	value func(Row) export.Value
	// unprinted fields are left out of a PDF, which has no room for them.
	unprinted bool
}

type fields[Row any] []field[Row]

func column[Row any](kind export.Kind, name, title string, value func(Row) export.Value) field[Row] {
	return field[Row]{Column: export.Column{Name: name, Title: title, Kind: kind}, value: value}
}

func text[Row any, Text ~string](name, title string, value func(Row) Text) field[Row] {
	return column(export.KindText, name, title, func(row Row) export.Value { return export.Text(value(row)) })
}

func id[Row any](name, title string, value func(Row) string) field[Row] {
	return column(export.KindID, name, title, func(row Row) export.Value { return export.Text(value(row)) })
}

func moment[Row any](name, title string, value func(Row) time.Time) field[Row] {
	return column(export.KindTime, name, title, func(row Row) export.Value { return export.Time(value(row)) })
}

func count[Row any](name, title string, value func(Row) int64) field[Row] {
	return column(export.KindInteger, name, title, func(row Row) export.Value { return export.Integer(value(row)) })
}

func flag[Row any](name, title string, value func(Row) bool) field[Row] {
	return column(export.KindBool, name, title, func(row Row) export.Value { return export.Bool(value(row)) })
}

// amount is totalled by the column named currency, if one is named. An unknown one is counted apart.
func amount[Row any](name, title, currency string, value func(Row) payment.Amount) field[Row] {
	f := column(export.KindAmount, name, title, func(row Row) export.Value { return export.Amount(value(row)) })
	f.TotalBy = currency
	return f
}

// optionalAmount is an amount that most rows simply do not have.
func optionalAmount[Row any](name, title, currency string, value func(Row) payment.Amount) field[Row] {
	f := amount(name, title, currency, value)
	f.value = func(row Row) export.Value { return ifKnown(value(row)) }
	return f
}

func ifKnown(amount payment.Amount) export.Value {
	if !amount.Known() {
		return export.Value{}
	}
	return export.Amount(amount)
}

func (f field[Row]) notPrinted() field[Row] {
	f.unprinted = true
	return f
}

var errEnough = errors.New("no more rows are wanted")

// stream turns the pages that walk visits into the body of a document.
func (all fields[Row]) stream(format export.Format, walk func(visit func([]Row) error) error) (columns []export.Column, rows iter.Seq2[export.Row, error]) {
	shown := slices.DeleteFunc(slices.Clone(all), func(f field[Row]) bool { return f.unprinted && format == export.PDF })
	for _, f := range shown {
		columns = append(columns, f.Column)
	}
	return columns, func(yield func(export.Row, error) bool) {
		values := make(export.Row, len(shown))
		err := walk(func(page []Row) error {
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

// table makes a table for a summary.
func (all fields[Row]) table(title, note string, rows []Row) export.Table {
	table := export.Table{Title: title, Note: note, Rows: make([]export.Row, len(rows))}
	for _, f := range all {
		table.Columns = append(table.Columns, f.Column)
		for i, row := range rows {
			table.Rows[i] = append(table.Rows[i], f.value(row))
		}
	}
	return table
}
