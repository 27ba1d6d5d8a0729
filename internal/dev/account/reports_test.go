package account_test

import (
	"time"

	"tallyhook/internal/payment"
)

// This file puts the model's sales into the product's words, and the product's amounts into cents.

func (c cents) amount() payment.Amount { return payment.MustAmount(c.String()) }

func (c cents) money() payment.Money { return payment.Money{Amount: c.amount(), Currency: "USD"} }

func centsOf(amount payment.Amount) cents {
	shifted := amount.Decimal().Shift(2)
	if !shifted.IsInteger() {
		failf("an amount is not in whole cents: %s", amount)
	}
	return cents(shifted.IntPart())
}

func (r refund) record() payment.Refund {
	return payment.Refund{
		ID: r.id, Money: r.amount.money(), Status: payment.RefundStatus(r.status), Dates: payment.Dates{CreatedAt: r.madeAt.UTC()}, FailedAt: r.failedAt.UTC(),
	}
}

func (d dispute) record() payment.Dispute {
	return payment.Dispute{ID: d.id, Money: d.amount.money(), Status: payment.DisputeStatus(d.status), Dates: payment.Dates{CreatedAt: d.openedAt.UTC()}}
}

// plain says nothing of refunds and disputes.
func (s sale) plain() payment.Report {
	report := payment.Report{
		PaymentID: s.id, OrderID: s.orderID, State: payment.Pending, Price: s.price.money(), CreatedAt: s.createdAt.UTC(), PaidAt: s.paidAt.UTC(),
	}
	if s.isPaid() {
		report.State = payment.Paid
	}
	return report
}

func (s sale) withTotal(report payment.Report) payment.Report {
	if s.isPaid() {
		report.RefundedTotal, report.FullyRefunded = s.refunded().amount(), s.refunded() == s.price
	}
	return report
}

func (s sale) withRecords(report payment.Report) payment.Report {
	for _, r := range s.refunds {
		report.Refunds = append(report.Refunds, r.record())
	}
	for _, d := range s.disputes {
		report.Disputes = append(report.Disputes, d.record())
	}
	return report
}

// listedAt is the one date that a file gives a sale.
func (s sale) listedAt() time.Time {
	if s.isPaid() {
		return s.paidAt.UTC()
	}
	return s.createdAt.UTC()
}
