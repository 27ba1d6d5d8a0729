package orders

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/sheet"
)

const (
	columnID         = "order_id"
	columnAmount     = "amount"
	columnCurrency   = "currency"
	columnStatus     = "status"
	columnCustomer   = "customer"
	columnSource     = "source"
	columnPaymentID  = "payment_id"
	columnFulfilment = "fulfilment"
	columnCancelled  = "cancelled_at"
	columnMethod     = "payment_method"
)

// Columns lists what is read from a file of orders.
func Columns() []sheet.Column { return columns(false) }

// columns takes needsCurrency to find the orders among several worksheets. Once found, they can be given a currency.
func columns(needsCurrency bool) []sheet.Column {
	return []sheet.Column{
		{Name: columnID, Label: "Order id", Aliases: []string{"order number", "order no", "order", "id"}, Required: true},
		{Name: columnAmount, Label: "Amount", Aliases: []string{"order amount", "order total", "total", "price"}, Required: true},
		{Name: columnCurrency, Label: "Currency", Aliases: []string{"currency code", "coin"}, Required: needsCurrency},
		{Name: columnStatus, Label: "Status", Aliases: []string{"order status"}},
		{Name: columnCustomer, Label: "Customer", Aliases: []string{"customer id"}},
		{Name: columnSource, Label: "Source"},
		{Name: columnPaymentID, Label: "Payment id"},
		{Name: columnFulfilment, Label: "Fulfilment status"},
		{Name: columnCancelled, Label: "Cancelled at"},
		{Name: columnMethod, Label: "Payment method"},
	}
}

// Format is how to read a file of orders. Without a Mapping, the columns are found by their headings.
type Format struct {
	sheet.Options
	// Currency serves the rows that state none.
	Currency string `json:"currency,omitempty"`
	// Statuses holds the meanings that a person gave, by statusKey.
	Statuses map[string]Meaning `json:"statuses,omitempty"`
}

// override applies a File's Choices.
func (f *Format) override(choices url.Values) {
	f.Pick(Columns(), choices)
	if choices.Has("currency") {
		f.Currency = strings.TrimSpace(choices.Get("currency"))
	}
	if choices.Has("decimal") {
		f.Decimal = sheet.Decimal(strings.TrimSpace(choices.Get("decimal")))
	}
	given := map[string]Meaning{}
	maps.Copy(given, f.Statuses)
	for _, meaning := range Meanings() {
		for _, status := range choices[meaning.Field()] {
			given[statusKey(status)] = meaning
		}
	}
	f.Statuses = given
}

// Reading is how a file was read, as far as that went.
type Reading struct {
	Format Format `json:"-"`
	// Layout names the shop's export for people. It is empty for any other file.
	Layout string `json:"layout"`
	// Headers have one sample each.
	Headers  []sheet.Header `json:"headers"`
	Statuses []FileStatus   `json:"statuses"`
}

// ignored lists the columns that are not read.
func (r Reading) ignored() (titles []string) {
	used := sheet.Inspection{}
	for _, title := range r.Format.Mapping {
		used.Headers = append(used.Headers, sheet.Header{Title: title})
	}
	for _, header := range r.Headers {
		if used.Title(header.Title) == "" {
			titles = append(titles, header.Title)
		}
	}
	return titles
}

// open settles the file's format and finds its table. What it has learnt stays in the reader, also after an error.
func (r *orderReader) open(spooled *sheet.File, file File) error {
	r.Format = file.Format
	if err := spooled.Narrow(columns(true), r.Format.Worksheet); err != nil {
		return err
	}
	found, err := spooled.Inspect(columns(true))
	if err != nil {
		return err
	}
	r.layout = recognise(found)
	r.Layout, r.Headers = r.layout.title, found.Choices()
	var unclear error
	if r.Format.Mapping == nil {
		unclear = r.findColumns(found, file)
	}
	for i, header := range r.Headers {
		r.Headers[i].Samples = header.Samples[:min(1, len(header.Samples))]
	}
	r.Format.override(file.Choices)
	if r.layout.noAmount != "" && r.Format.Mapping[columnAmount] == "" {
		return fault.New(fault.Invalid, "%s", r.layout.noAmount)
	}
	if err := cmp.Or(unclear, r.Format.CheckCurrency(r.Format.Currency)); err != nil {
		return err
	}
	r.table, err = spooled.Table(Columns(), r.Format.Options)
	return err
}

// findColumns maps the columns that the headings settle. Its error is about the first that they leave open and nobody picked.
func (r *orderReader) findColumns(found sheet.Inspection, file File) (unclear error) {
	r.Format.Mapping = map[string]string{}
	for _, column := range Columns() {
		switch titles := r.layout.candidates(found, column); {
		case len(titles) == 1:
			r.Format.Mapping[column.Name] = titles[0]
		case len(titles) > 1 && unclear == nil && !file.Choices.Has(column.Field()):
			unclear = fault.New(fault.Invalid, "Row %d has two columns that could be %q: %.60q and %.60q. Pick the one that holds it (%s).",
				found.HeaderRow, column.Label, titles[0], titles[1], column.Field())
		}
	}
	if !file.Choices.Has(columnSource+"_column") && r.hasForeignSources(file) {
		delete(r.Format.Mapping, columnSource)
		delete(r.Format.Mapping, columnPaymentID)
	}
	return unclear
}

// hasForeignSources reports whether the source column is another system's, since it starts with none of our sources.
func (r *orderReader) hasForeignSources(file File) bool {
	mapping := r.Format.Mapping
	// A program that writes our own headings may name a source that is yet to be added.
	ownHeadings := !slices.ContainsFunc([]string{columnID, columnAmount, columnCurrency, columnSource}, func(name string) bool { return mapping[name] != name })
	at := slices.IndexFunc(r.Headers, func(header sheet.Header) bool { return header.Title == mapping[columnSource] })
	if at < 0 || (ownHeadings && !file.fromPerson) {
		return false
	}
	names := r.Headers[at].Samples
	return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return r.ownSource(name) != "" })
}
