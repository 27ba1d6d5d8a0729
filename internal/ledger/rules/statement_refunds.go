package rules

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tallyhook/internal/payment"
)

// bookingLag is how far a row's date may be from ours for the same refund. A provider may book it days after it told of it.
const bookingLag = 7 * 24 * time.Hour

// refundMoves lists our refunds as a statement would: one that failed has left, and has come back.
func (p *Payment) refundMoves() (moves []payment.Refund) {
	for _, refund := range p.priced().CountedRefunds() {
		if refund.Status == payment.RefundFailed {
			moves = append(moves, refund)
		}
		refund.Status, refund.CreatedAt = payment.RefundSucceeded, cmp.Or(refund.Date(), p.PaidOn)
		moves = append(moves, refund)
	}
	return moves
}

func moveOf(refund payment.Refund) Deduction {
	if refund.Status == payment.RefundFailed {
		return Deduction{refund.FailedAt, refund.Amount.Neg()}
	}
	return Deduction{refund.CreatedAt, refund.Amount}
}

// isSameMove goes by the ids where both sides have one, and otherwise by the amount and the date.
func isSameMove(row, ours payment.Refund) bool {
	if row.ID != "" && ours.ID != "" {
		return row.ID == ours.ID && row.Status == ours.Status
	}
	a, b := moveOf(row), moveOf(ours)
	return a.Amount.Equal(b.Amount) && (a.Date.IsZero() || a.Date.Sub(b.Date).Abs() <= bookingLag)
}

// withRefundRows gives a sale the refunded total that its rows imply. p is nil if the payment is not on record.
func (b *Book) withRefundRows(p *Payment, sale payment.Report, rows *AfterSale, file Statement) payment.Report {
	refunds := cmp.Or(rows, &AfterSale{}).Refunds
	if len(refunds) == 0 && !file.ListsRefunds {
		return sale
	}
	p = cmp.Or(p, &Payment{Key: Key{PaymentID: sale.PaymentID}})
	if i := slices.IndexFunc(refunds, func(row payment.Refund) bool { return row.InOtherCurrency(sale.Price) }); i >= 0 {
		b.skipped = append(b.skipped, Skipped{
			PaymentID: sale.PaymentID, OrderID: sale.OrderID, Money: refunds[i].Money,
			Reason: fmt.Sprintf("The statement gives a refund as %s, and the payment is in %s. Export it with the customer's amount and currency.", refunds[i].Money, sale.Price.Currency),
		})
		return sale
	}
	total, news := p.refundedWith(refunds, file)
	sale.RefundedTotal = sale.RefundedTotal.Max(total)
	for _, row := range news {
		if date := moveOf(row).Date; row.ID == "" && date.After(sale.RefundedAt) {
			sale.RefundedAt = date
		}
	}
	named, _ := payment.Facts{}.Merge(payment.Report{Refunds: slices.DeleteFunc(news, func(row payment.Refund) bool { return row.ID == "" })}, payment.Origin{})
	sale.Refunds = named.Refunds
	return sale
}

// refundedWith adds up a statement's rows and those of our refunds that lie outside of it. It also returns the rows that are new to us.
func (p *Payment) refundedWith(rows []payment.Refund, file Statement) (total payment.Amount, news []payment.Refund) {
	all := p.refundMoves()
	unlisted := slices.Clone(all)
	hasLeft := func(id string) bool {
		return slices.ContainsFunc(slices.Concat(rows, all), func(move payment.Refund) bool {
			return move.Status == payment.RefundSucceeded && (move.ID == id || move.ID == "" || id == "")
		})
	}
	cameBack := false
	for _, row := range rows {
		if row.Status == payment.RefundFailed && !hasLeft(row.ID) {
			continue // We never heard of the refund, so its failure changes nothing here.
		}
		total, cameBack = total.Add(moveOf(row).Amount), cameBack || row.Status == payment.RefundFailed
		if i := slices.IndexFunc(unlisted, func(ours payment.Refund) bool { return isSameMove(row, ours) }); i >= 0 {
			unlisted = slices.Delete(unlisted, i, i+1)
		} else {
			news = append(news, row)
		}
	}
	for _, refund := range unlisted {
		// One rise of a running total may stand for several of the rows, unless it is much older than they are.
		move := moveOf(refund)
		apart := refund.ID != "" || move.Date.Before(file.PeriodStart.Add(-bookingLag))
		if (file.ListsRefunds && move.Date.Before(file.PeriodStart)) || (!file.ListsRefunds && apart) {
			total = total.Add(move.Amount)
		}
	}
	if !file.ListsRefunds && !cameBack {
		total = total.Max(p.reportedRefund())
	}
	return total.Max(payment.Zero()), news
}
