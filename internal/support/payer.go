package support

import (
	"cmp"
	"slices"
	"time"

	"tallyhook/internal/payment"
)

// Report is what the provider has said of the payment: its facts, and for one that awaits approval, the record in its mismatch.
func (c Case) Report() (report payment.Report) {
	if c.Payment != nil {
		if report = c.Payment.Facts.Report; c.Payment.Facts.IsPaid() {
			return report
		}
	}
	for _, m := range slices.Backward(c.Mismatches) {
		if m.Report != nil {
			recorded := *m.Report
			recorded.Details = recorded.Details.Merge(report.Details)
			return recorded
		}
	}
	return report
}

// Worth is the credited money, or else the price.
func (c Case) Worth() payment.Money {
	if c.Payment != nil && c.Payment.Worth().Amount.Known() {
		return c.Payment.Worth()
	}
	return c.Report().Price
}

// Date is the one that the customer knows: when they paid, or else when the payment was first seen.
func (c Case) Date() time.Time {
	if c.Payment != nil {
		return cmp.Or(c.Payment.PaidAt(), c.FirstSeen())
	}
	report := c.Report()
	return cmp.Or(report.PaidAt, report.CreatedAt, c.FirstSeen())
}

// Customer is the most telling word that the provider or the order has for who is paying.
func (c Case) Customer() string {
	report := c.Report()
	if c.Order != nil && (report.Customer == "" || payment.IsEmail(c.Order.Customer)) && report.Email() == "" {
		report.Customer = c.Order.Customer
	}
	return report.Payer()
}

// Erased reports whether an admin has erased who paid, and the shop has not said it again since.
func (c Case) Erased() bool { return c.Payment != nil && c.Payment.Facts.Erased && c.Customer() == "" }
