package orders

import (
	"slices"

	"tallyhook/internal/sheet"
)

// A layout describes the export of one shop system. None has a source or a payment id: a shop's Source is a sales
// channel, and its id of a payment may be a charge or a reference of its own. A paid order that named one of
// those would have its real payment held as a second one.
type layout struct {
	// name is for programs, and title for people.
	name, title string
	// marks are the headings by which it is recognised.
	marks []string
	// headings holds the headings of each column, likeliest first.
	headings map[string][]string
	// statuses is keyed by statusKey.
	statuses map[string]Meaning
	// guest is what the customer column holds for someone without an account.
	guest string
	// repeatsOrder is set if the row of each line item may state its whole order again.
	repeatsOrder bool
	// noAmount explains why the export has no column for the amount.
	noAmount string
}

func layouts() []layout {
	// A refunded order is cancelled, so that a credit which still stands comes to light. A failed one
	// can still be paid. A draft's total can still change, and would hold the payment that follows.
	wooCommerce := map[string]Meaning{
		"pending": MeansOpen, "pendingpayment": MeansOpen, "onhold": MeansOpen, "failed": MeansOpen,
		"processing": MeansPaid, "completed": MeansFulfilled, "refunded": MeansCancelled,
		"checkoutdraft": MeansLeftOut, "draft": MeansLeftOut, "autodraft": MeansLeftOut, "trash": MeansLeftOut,
	}
	return []layout{
		{
			name: "shopify", title: "Shopify's order export",
			marks: []string{"Name", "Financial Status", "Total"},
			headings: map[string][]string{
				columnID: {"Name"}, columnAmount: {"Total"}, columnCurrency: {"Currency"}, columnCustomer: {"Email"},
				columnStatus: {"Financial Status"}, columnFulfilment: {"Fulfillment Status"}, columnCancelled: {"Cancelled at", "Canceled at"},
				columnMethod: {"Payment Method"},
			},
			statuses: map[string]Meaning{
				"pending": MeansOpen, "unpaid": MeansOpen, "authorized": MeansOpen, "partiallypaid": MeansOpen, "expired": MeansOpen,
				"partiallyrefunded": MeansPaid, "refunded": MeansCancelled, "voided": MeansCancelled,
			},
		},
		{
			name: "woocommerce", title: "a WooCommerce order export",
			marks: []string{"order_id", "order_number", "order_total", "order_currency"},
			headings: map[string][]string{
				// The number is what WooCommerce's Stripe gateway sends as the order id. SkyVerge leaves it empty where it is the id.
				columnID: {"order_number_formatted", "order_number", "order_id"}, columnAmount: {"order_total"}, columnCurrency: {"order_currency"},
				columnCustomer: {"billing_email", "customer_email", "customer_id"}, columnStatus: {"status", "order_status"}, columnMethod: {"payment_method"},
			},
			statuses: wooCommerce, guest: "0", repeatsOrder: true,
		},
		{
			name: "woocommerce_advanced_export", title: "WooCommerce's Advanced Order Export",
			marks: []string{"Order Number", "Order Status", "Order Total Amount"},
			headings: map[string][]string{
				columnID: {"Order Number"}, columnAmount: {"Order Total Amount"}, columnCurrency: {"Currency"},
				columnCustomer: {"Email (Billing)", "Customer User Email"}, columnStatus: {"Order Status"}, columnMethod: {"Payment Method", "Payment Method Title"},
			},
			statuses: wooCommerce, repeatsOrder: true,
		},
		{
			name: "woocommerce_analytics", title: "WooCommerce's Analytics report",
			marks:    []string{"Order #", "Customer type", "Items sold", "Net Sales"},
			headings: map[string][]string{columnID: {"Order #"}, columnStatus: {"Status"}},
			statuses: wooCommerce,
			noAmount: "WooCommerce's Analytics report has no order totals: its Net Sales leave out tax and shipping, and would disagree with the payments. " +
				"Use an order export. If you charge neither, pick that column (amount_column).",
		},
	}
}

// recognise returns the zero layout for any other file.
func recognise(file sheet.Inspection) layout {
	for _, known := range layouts() {
		if !slices.ContainsFunc(known.marks, func(mark string) bool { return file.Title(mark) == "" }) {
			return known
		}
	}
	return layout{}
}

func (l layout) known() bool { return l.name != "" }

// candidates are the titles of the file's columns that could be the one wanted.
func (l layout) candidates(file sheet.Inspection, column sheet.Column) []string {
	if l.known() {
		return file.Candidates(sheet.Column{Name: firstFilled(file, l.headings[column.Name])})
	}
	if slices.Contains([]string{columnFulfilment, columnCancelled, columnMethod}, column.Name) {
		// These change a status, which a file in no known layout is taken to state outright.
		return nil
	}
	return file.Candidates(column)
}

// firstFilled returns the first of the headings whose column holds something, or else the first that the file has.
func firstFilled(file sheet.Inspection, headings []string) string {
	for _, heading := range headings {
		title := file.Title(heading)
		if slices.ContainsFunc(file.Headers, func(header sheet.Header) bool { return header.Title == title && len(header.Samples) > 0 }) {
			return title
		}
	}
	return file.Title(headings...)
}
