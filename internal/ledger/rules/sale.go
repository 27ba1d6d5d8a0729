package rules

import (
	"cmp"
	"time"

	"tallyhook/internal/payment"
)

// Sale is the provider's word on whether a live payment was paid, when, and for how much. Together they are its side of a month.
type Sale struct {
	Key
	// PaidOn is zero if it was not paid.
	PaidOn time.Time
	Price  payment.Money
	Basis  Basis
}

// noteSale leaves out the unpaid invoices that nothing here has ever taken for paid.
func (b *Book) noteSale(key Key, record Record) {
	p := cmp.Or(b.payments[key], &Payment{})
	sale := Sale{Key: key, Basis: record.basis}
	switch {
	case p.Facts.Test || b.policies.Sources[key.Source].AllTest || (record.Report != nil && record.Report.Test):
		return
	case record.isPaid() || (record.wasPaid() && p.Facts.IsPaid()):
		// Both sides go by the first date that the provider gave, or else by the same estimate.
		sale.PaidOn = b.believed(cmp.Or(p.Facts.PaidAt, record.Report.PaidAt, p.PaidOn, p.Facts.PaidDate(), record.Report.CreatedAt, record.basis.newsAt(b.now)))
		sale.Price = record.Report.Price
	case !p.Facts.IsPaid() && b.mismatches[mismatchKey{key.subject(AgainstProvider), MissingCredit}] == nil:
		return
	}
	b.sales = append(b.sales, sale)
}
