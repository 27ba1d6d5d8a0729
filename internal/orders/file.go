package orders

import (
	"cmp"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sheet"
)

// File is a CSV or XLSX file of orders.
type File struct {
	// Name is for the audit log; it may be empty.
	Name    string
	Content io.Reader
	Format  Format
	// Choices are fields of a form or a query that change the Format: NAME_column (empty
	// for none), MEANING_status (each repeated), currency, coins and decimal.
	Choices url.Values

	// fromPerson is set if someone will see how the file is read before it counts.
	fromPerson bool
	// uploadedAt is zero unless the file is a stored upload.
	uploadedAt time.Time
}

// maxUnknownSources tells a few sources that are yet to be added from a column that means something else.
const maxUnknownSources = 20

// orderReader turns the rows of one file into orders.
type orderReader struct {
	Reading
	layout  layout
	table   *sheet.Table
	sources []string
	// unknown collects the source names that match none of sources.
	unknown []string

	// meanings holds the statuses seen so far, and unknownStatus is about the first that has no meaning.
	meanings      map[string]Meaning
	unknownStatus error

	// lastID is the order of the row above. lastWithoutProvider has an order counted once, however many rows it fills.
	lastID, lastWithoutProvider         string
	lineItems, leftOut, withoutProvider int64
}

// ownSource returns a source's name in its own letter case, or nothing.
func (r *orderReader) ownSource(name string) string {
	if index := slices.IndexFunc(r.sources, func(source string) bool { return strings.EqualFold(source, name) }); index >= 0 {
		return r.sources[index]
	}
	return ""
}

func (r *orderReader) source(row sheet.Row) (string, error) {
	name := row.Text(columnSource)
	if name == "" || slices.Contains(r.sources, name) || slices.Contains(r.unknown, name) {
		return name, nil
	}
	if own := r.ownSource(name); own != "" {
		return own, nil
	}
	if r.unknown = append(r.unknown, name); len(r.unknown) > maxUnknownSources {
		return "", row.Invalid(columnSource, "is not a source, nor are %d other values above it. If the column means something else, pick none (source_column).", maxUnknownSources)
	}
	return name, nil
}

// isLineItem spots the row that a shop adds for each further product of an order.
func (r *orderReader) isLineItem(row sheet.Row) bool {
	return r.layout.known() && row.Text(columnAmount) == "" && row.Text(columnStatus) == ""
}

// read leaves Status empty when the row states none. A line item comes back as an id with no amount.
func (r *orderReader) read(row sheet.Row) (rules.Order, error) {
	id, err := row.ID(columnID)
	if err != nil {
		return rules.Order{}, err
	}
	if r.isLineItem(row) && cmp.Or(id, r.lastID) != "" {
		r.lineItems++
		return rules.Order{ID: cmp.Or(id, r.lastID)}, nil
	}
	r.lastID = id
	meaning, err := r.meaning(row)
	if err != nil {
		return rules.Order{}, err
	}
	if meaning == MeansLeftOut {
		r.leftOut++
		return rules.Order{ID: id, Status: rules.OrderStatus(meaning)}, nil
	}
	order, err := r.order(row, id)
	if err == nil {
		order.Status = r.status(row, meaning, order)
	}
	return order, err
}

func (r *orderReader) order(row sheet.Row, id string) (rules.Order, error) {
	money, moneyErr := row.Money(columnAmount, columnCurrency, r.Format.Currency)
	paymentID, paymentErr := row.ID(columnPaymentID)
	customer, customerErr := row.ID(columnCustomer)
	source, sourceErr := r.source(row)
	if err := cmp.Or(moneyErr, paymentErr, customerErr, sourceErr); err != nil {
		return rules.Order{}, err
	}
	switch {
	case id == "":
		return rules.Order{}, row.Invalid(columnID, "needs the id of the order.")
	case !money.Amount.Known():
		return rules.Order{}, row.Invalid(columnAmount, "needs the amount of the order.")
	case money.Amount.Sign() < 0:
		return rules.Order{}, row.Invalid(columnAmount, "is negative. An order asks for zero or more.")
	case money.Currency == "" && !r.table.Has(columnCurrency):
		return rules.Order{}, row.Invalid(columnAmount, "has no currency. Pick the column that holds it (currency_column), or give the currency of rows that state none (currency).")
	case money.Currency == "":
		return rules.Order{}, row.Invalid(columnCurrency, "needs a currency or coin, such as USD.")
	}
	if customer == r.layout.guest {
		customer = ""
	}
	order, err := normalize(rules.Order{ID: id, Money: money, Source: source, PaymentID: paymentID, Customer: customer})
	if err != nil {
		return rules.Order{}, fault.New(fault.Invalid, "Row %d: %v", row.Number, err)
	}
	return order, nil
}
