// Package statement reads the rows of a provider's statement, in a known layout or in one that a person has mapped.
package statement

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/reconcile/layout"
	"tallyhook/internal/sheet"
	"tallyhook/internal/sources"
)

// Format says how to read a statement.
type Format struct {
	sheet.Options
	// Layout is the name of a known layout, or empty.
	Layout string `json:"layout,omitempty"`
	// Headings are all those of the file. The first release kept none.
	Headings []string `json:"headings,omitempty"`
	// PaidStatuses and RefundedStatuses are the values, in any letter case, that were confirmed to mean paid and
	// refunded in full. OtherStatuses were confirmed to mean neither. Without a status column every payment is paid.
	PaidStatuses     []string `json:"paid_statuses"`
	RefundedStatuses []string `json:"refunded_statuses"`
	OtherStatuses    []string `json:"other_statuses"`
	// Types holds the confirmed values of the type column, in lower case.
	Types map[string]layout.Kind `json:"types,omitempty"`
	// TimeZone is the zone of times that state none.
	TimeZone string `json:"time_zone"`
	// Currency is the currency of rows that state none.
	Currency string `json:"currency,omitempty"`
}

// Known is the description of the format's layout, or the zero Layout.
func (f Format) Known() layout.Layout { return layout.Named(f.Layout) }

// Has reports whether a column is mapped.
func (f Format) Has(column string) bool { return f.Mapping[column] != "" }

func (f Format) hasAny(columns []string) bool { return slices.ContainsFunc(columns, f.Has) }

// meaningOf returns what a status was confirmed to mean, or else what its word does. It is empty if neither is known.
func (f Format) meaningOf(status string, known layout.Layout) layout.Meaning {
	among := func(values []string) bool {
		return slices.ContainsFunc(values, func(value string) bool { return strings.EqualFold(value, status) })
	}
	switch {
	case among(f.PaidStatuses):
		return layout.MeansPaid
	case among(f.RefundedStatuses):
		return layout.MeansRefunded
	case among(f.OtherStatuses):
		return layout.MeansUnpaid
	}
	return known.MeaningOf(status)
}

// kindOf does the same for a value of the type column.
func (f Format) kindOf(value string, known layout.Layout) layout.Kind {
	return cmp.Or(f.Types[strings.ToLower(value)], known.KindOf(value), known.Otherwise)
}

func (f *Format) confirm(status string, meaning layout.Meaning) {
	lists := map[layout.Meaning]*[]string{layout.MeansPaid: &f.PaidStatuses, layout.MeansRefunded: &f.RefundedStatuses, layout.MeansUnpaid: &f.OtherStatuses}
	for listed, values := range lists {
		*values = slices.DeleteFunc(slices.Clone(*values), func(value string) bool { return strings.EqualFold(value, status) })
		if listed == meaning {
			*values = append(*values, status)
		}
	}
}

// Override changes the format by the fields of a form or a query: NAME_column (empty for none), paid_status, refunded_status,
// unpaid_status and KIND_type (each repeated), tz, currency, coins, decimal and date_order.
func (f *Format) Override(source *sources.Source, fields url.Values) {
	before := maps.Clone(f.Mapping)
	f.Pick(f.Columns(source), fields)
	// A column that a person picks is read as it stands, not together with those that the layout pairs with its own.
	for column, paired := range map[string][]string{layout.Amount: {layout.Debit, layout.CustomerAmount, layout.CustomerCurrency}, layout.Date: {layout.Zone}} {
		if sheet.Key(f.Mapping[column]) != sheet.Key(before[column]) {
			maps.DeleteFunc(f.Mapping, func(name, _ string) bool { return slices.Contains(paired, name) })
		}
	}
	for _, meaning := range []layout.Meaning{layout.MeansPaid, layout.MeansRefunded, layout.MeansUnpaid} {
		for _, status := range fields[string(meaning)+"_status"] {
			f.confirm(strings.TrimSpace(status), meaning)
		}
	}
	for _, kind := range layout.Kinds() {
		for _, value := range fields[string(kind)+"_type"] {
			if f.Types == nil {
				f.Types = map[string]layout.Kind{}
			}
			f.Types[strings.ToLower(strings.TrimSpace(value))] = kind
		}
	}
	given := func(name, otherwise string) string {
		if !fields.Has(name) {
			return otherwise
		}
		return strings.TrimSpace(fields.Get(name))
	}
	f.TimeZone, f.Currency = cmp.Or(given("tz", ""), f.TimeZone), strings.ToUpper(given("currency", f.Currency))
	f.Decimal = sheet.Decimal(given("decimal", string(f.Decimal)))
	f.DateOrder = sheet.DateOrder(given("date_order", string(f.DateOrder)))
}

// Location is the zone that TimeZone names.
func (f Format) Location() (*time.Location, error) {
	zone, err := time.LoadLocation(f.TimeZone)
	if err != nil || f.TimeZone == "Local" {
		return nil, fault.At("tz", fault.New(fault.Invalid, "%.60q is not a time zone. Use a name such as UTC or Europe/Istanbul.", f.TimeZone))
	}
	return zone, nil
}
