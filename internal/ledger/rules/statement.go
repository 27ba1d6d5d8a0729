package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tallyhook/internal/payment"
)

// Statement is what a file can vouch for.
type Statement struct {
	// PeriodEnd is also the date of its rows as evidence.
	PeriodStart, PeriodEnd time.Time
	// ListsRefunds is set when it has a row for every refund of its period.
	ListsRefunds bool
	// ByPayout is set when it lists what some payouts carried, and so may lack any payment of its period.
	ByPayout bool
	// Settled is set when its amounts are in the account's currency, which may not be the customer's.
	Settled bool
}

// AfterSale holds a statement's rows on one payment, other than its sale. Each is one movement of money, and may have no id.
type AfterSale struct {
	// Refunds have succeeded when the money left, and failed when it came back.
	Refunds []payment.Refund `json:"refunds,omitempty"`
	// Disputes are open when the money was taken, and won when it was returned. Only a status says that one is lost.
	Disputes []payment.Dispute `json:"disputes,omitempty"`
	// Uncollected is the part of the sale that was never captured, or that failed after it was listed.
	Uncollected payment.Money `json:"uncollected,omitzero"`
}

// With returns the rows of both. It is nil while there are none.
func (a *AfterSale) With(more AfterSale) *AfterSale {
	if len(more.Refunds)+len(more.Disputes) == 0 && !more.Uncollected.Amount.Known() {
		return a
	}
	if a != nil {
		more.Refunds, more.Disputes = slices.Concat(a.Refunds, more.Refunds), slices.Concat(a.Disputes, more.Disputes)
		more.Uncollected = payment.Money{Amount: a.Uncollected.Amount.Add(more.Uncollected.Amount), Currency: cmp.Or(a.Uncollected.Currency, more.Uncollected.Currency)}
	}
	return &more
}

// compareListed holds what a statement says of one payment against the book.
func (b *Book) compareListed(source string, record Record, file Statement) {
	key := Key{source, record.PaymentID}
	p := b.payments[key]
	paidHere := p != nil && p.Facts.IsPaid()
	switch {
	case record.Report == nil && record.AfterSale != nil && paidHere:
		b.compareAfterSale(p, record, file)
	case record.Report == nil && record.AfterSale != nil:
		b.skipUnlistedSale(record)
	case record.Report == nil && file.ByPayout && paidHere:
		b.skipPayment(p, "It was paid in the period, and is in none of the file's payouts. Check it against the other payouts.")
	case record.isPaid() && file.Settled && paidHere && record.Report.Price.InOtherCurrency(p.Worth()):
		b.skipPayment(p, fmt.Sprintf("The statement gives it only as %s, after conversion. Export it with the customer's amount and currency.", record.Report.Price))
	case record.isPaid():
		if file.ByPayout && paidHere && p.isWorthMoreThan(record.Report.Price) {
			b.skipPayment(p, fmt.Sprintf("The file's payouts carry only %s of it. Check whether the rest was captured in another payout.", record.Report.Price))
			b.compareAfterSale(p, Record{PaymentID: record.PaymentID, AfterSale: cmp.Or(record.AfterSale, &AfterSale{}), ReadAt: record.ReadAt, basis: record.basis}, file)
			return
		}
		report := b.withRefundRows(p, *record.Report, record.AfterSale, file)
		if !paidHere && record.AfterSale != nil {
			// The credit that takes in the payment takes in its lost disputes too.
			report.Disputes = statedDisputes(record.AfterSale.Disputes).With(payment.DisputeLost)
		}
		record.Report = &report
		b.compare(source, record, trust{})
		if p = b.payments[key]; p != nil && (p.Facts.IsPaid() || b.stands(key, MissingCredit)) {
			b.compareDisputeRows(p, record)
		}
	default:
		b.compare(source, record, trust{})
	}
}

func (p *Payment) isWorthMoreThan(price payment.Money) bool {
	return !price.InOtherCurrency(p.Worth()) && price.Amount.Cmp(p.Worth().Amount) < 0
}

// compareAfterSale serves a payment whose sale is not in the file, which therefore says nothing of its state or its price.
func (b *Book) compareAfterSale(p *Payment, record Record, file Statement) {
	if uncollected := record.AfterSale.Uncollected; uncollected.Amount.Known() && !p.isVoid() {
		b.skipPayment(p, fmt.Sprintf("The statement takes back %s of it as never collected, and does not list the payment itself. Upload a statement that has both.", uncollected))
	}
	report := b.withRefundRows(p, payment.Report{PaymentID: p.PaymentID, OrderID: p.Facts.OrderID, State: payment.Paid, Price: p.Worth()}, record.AfterSale, file)
	switch record.Report = &report; {
	case p.isVoid():
	case !p.isNewerThan(record):
		b.compareRefunds(p, record, trust{})
		b.findAgain(p)
	case !p.agreesWith(record):
		b.skip(p, record)
	}
	b.compareDisputeRows(p, record)
}

func (b *Book) skipUnlistedSale(record Record) {
	skip := func(what string, money payment.Money) {
		b.skipped = append(b.skipped, Skipped{
			PaymentID: record.PaymentID, Money: money,
			Reason: "The statement has a " + what + " under this id, which names no paid payment here or in the file. " +
				"Upload a statement that lists the payment and names it on the " + what + "'s row.",
		})
	}
	for _, refund := range record.AfterSale.Refunds {
		skip("refund", refund.Money)
	}
	for _, dispute := range record.AfterSale.Disputes {
		skip("dispute", dispute.Money)
	}
}
