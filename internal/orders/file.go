package orders

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sheet"
)

// File is a CSV or XLSX file of orders.
type File struct {
	// Name is for the audit log; it may be empty.
	Name    string
	Content io.Reader
	Options sheet.Options
}

func orderFileColumns() []sheet.Column {
	return []sheet.Column{
		{Name: "order_id", Aliases: []string{"order number", "order no", "order", "id"}, Required: true},
		{Name: "amount", Aliases: []string{"order amount", "order total", "total", "price"}, Required: true},
		{Name: "currency", Aliases: []string{"currency code", "coin"}, Required: true},
		{Name: "status", Aliases: []string{"order status"}},
		{Name: "source"},
		{Name: "payment_id"},
		{Name: "customer", Aliases: []string{"customer id"}},
	}
}

// maxUnknownSources tells a few sources that are yet to be added from a column that means something else.
const maxUnknownSources = 20

// orderReader turns the rows of one file into orders.
type orderReader struct {
	table   *sheet.Table
	sources []string
	// unknown collects the source names that match none of sources.
	unknown []string
}

// source returns the source that a row names, in the source's own letter case.
func (r *orderReader) source(row sheet.Row) (string, error) {
	name := row.Text("source")
	if name == "" || slices.Contains(r.sources, name) || slices.Contains(r.unknown, name) {
		return name, nil
	}
	if index := slices.IndexFunc(r.sources, func(source string) bool { return strings.EqualFold(source, name) }); index >= 0 {
		return r.sources[index], nil
	}
	if r.unknown = append(r.unknown, name); len(r.unknown) > maxUnknownSources {
		return "", row.Invalid("source", "is not a source, nor are %d other values above it. If the column means something else, rename it.", maxUnknownSources)
	}
	return name, nil
}

// read leaves Status empty when the row states none.
func (r *orderReader) read(row sheet.Row) (rules.Order, error) {
	id, idErr := row.ID("order_id")
	money, moneyErr := row.Money("amount", "currency")
	paymentID, paymentErr := row.ID("payment_id")
	customer, customerErr := row.ID("customer")
	source, sourceErr := r.source(row)
	if err := cmp.Or(idErr, moneyErr, paymentErr, customerErr, sourceErr); err != nil {
		return rules.Order{}, err
	}
	status := normalStatus(row.Text("status"))
	switch {
	case id == "":
		return rules.Order{}, row.Invalid("order_id", "needs the id of the order.")
	case !money.Amount.Known():
		return rules.Order{}, row.Invalid("amount", "needs the amount of the order.")
	case money.Amount.Sign() < 0:
		return rules.Order{}, row.Invalid("amount", "is negative. An order asks for zero or more.")
	case money.Currency == "":
		return rules.Order{}, row.Invalid("currency", "needs a currency or coin, such as USD.")
	case status != "" && !slices.Contains(rules.OrderStatuses(), status):
		return rules.Order{}, row.Invalid("status", "is not a status. Use open, paid, fulfilled or cancelled.")
	}
	order, err := normalize(rules.Order{ID: id, Money: money, Source: source, PaymentID: paymentID, Customer: customer})
	if err != nil {
		return rules.Order{}, fault.New(fault.Invalid, "Row %d: %v", row.Number, err)
	}
	order.Status = status
	return order, nil
}
