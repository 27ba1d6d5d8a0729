package templates

import "net/url"

// PaymentAddress is the page of a payment.
func PaymentAddress(source, paymentID string) string {
	return "/payments/" + url.PathEscape(source) + "/" + url.PathEscape(paymentID)
}
