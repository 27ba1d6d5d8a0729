package templates

import (
	"net/url"
	"slices"
)

// IDInQuery is the path segment that stands for an id which is given as the id parameter instead.
const IDInQuery = "-"

// PaymentAddress is the page of a payment.
func PaymentAddress(source, paymentID string) string {
	return recordAddress("/payments/"+url.PathEscape(source), paymentID)
}

// OrderAddress is the page of an order.
func OrderAddress(id string) string { return recordAddress("/orders", id, "new", "edit", "import") }

// recordAddress puts id in the path, unless a browser or a router would take it for something else.
func recordAddress(list, id string, pages ...string) string {
	if slices.Contains(append(pages, ".", "..", "/"), id) {
		return Address(list+"/"+IDInQuery, url.Values{"id": {id}})
	}
	return list + "/" + url.PathEscape(id)
}
