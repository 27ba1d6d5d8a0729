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

// nearestMove returns the index of the move that a row is, or -1. Of several that it may be, the one with its id or the closest date is chosen.
func nearestMove(moves []payment.Refund, row payment.Refund) int {
	nearest, least := -1, time.Duration(0)
	for i, move := range moves {
		if !isSameMove(row, move) {
			continue
		}
		if row.ID != "" && row.ID == move.ID {
			return i
		}
		if apart := moveOf(row).Date.Sub(moveOf(move).Date).Abs(); nearest < 0 || apart < least {
			nearest, least = i, apart
		}
	}
	return nearest
}

// withRefundRows gives a sale the refunded total that its rows imply. p is nil if the payment is not on record.
func (b *Book) withRefundRows(p *Payment, sale payment.Report, rows *AfterSale, file Statement) payment.Report {
	refunds := cmp.Or(rows, &AfterSale{}).Refunds
	if len(refunds) == 0 && !file.ListsRefunds {
		return sale
	}
	p = cmp.Or(p, &Payment{Key: Key{PaymentID: sale.PaymentID}})
	skip := func(money payment.Money, reason string) payment.Report {
		b.skipped = append(b.skipped, Skipped{PaymentID: sale.PaymentID, OrderID: sale.OrderID, Money: money, Reason: reason})
		return sale
	}
	if i := slices.IndexFunc(refunds, func(row payment.Refund) bool { return row.InOtherCurrency(sale.Price) }); i >= 0 {
		return skip(refunds[i].Money,
			fmt.Sprintf("The statement gives a refund as %s, and the payment is in %s. Export it with the customer's amount and currency.", refunds[i].Money, sale.Price.Currency))
	}
	total, news, unlisted := p.refundedWith(refunds, file)
	if m := b.openAgainstProvider(p.Key, WrongRefund); m != nil && m.Basis.Rank == ByFile && !file.speaksTo(m, refunds) {
		if b.raised = append(b.raised, m); len(news) == 0 {
			return sale
		}
		return skip(sale.Price, "The statement has a refund that is not on record, and a mismatch about another period's is still open. Decide that one, and upload this statement again.")
	}
	if p.leavesInDoubt(file, total, news, unlisted) {
		return skip(sale.Price, "The statement's refunds differ from those in the books, some of which may be outside its period. Upload a statement that covers all of the payment's refunds.")
	}
	sale.RefundedTotal = sale.RefundedTotal.Max(total)
	for _, row := range news {
		if date := moveOf(row).Date; row.ID == "" && date.After(sale.RefundedAt) {
			sale.RefundedAt = date
		}
	}
	for _, ours := range p.refundMoves() {
		// The new total includes the earlier ones, so dating it before them would move their refunds to its day.
		if ours.ID == "" && !sale.RefundedAt.IsZero() && ours.CreatedAt.After(sale.RefundedAt) && len(news) > 0 {
			sale.RefundedAt = ours.CreatedAt
		}
	}
	named, _ := payment.Facts{}.Merge(payment.Report{Refunds: slices.DeleteFunc(news, func(row payment.Refund) bool { return row.ID == "" })}, payment.Origin{})
	sale.Refunds = named.Refunds
	return sale
}

// speaksTo reports whether the file covers the refunds that an earlier one raised. If not, it can neither clear nor replace that mismatch.
func (s Statement) speaksTo(m *Mismatch, rows []payment.Refund) bool {
	isOutside := func(date time.Time) bool { return date.Before(s.PeriodStart) || !date.Before(s.PeriodEnd) }
	isMissed := func(raised payment.Refund) bool {
		return isOutside(moveOf(raised).Date) && !slices.ContainsFunc(rows, func(row payment.Refund) bool { return isSameMove(row, raised) || row.ID == raised.ID })
	}
	if len(m.Report.Refunds) > 0 {
		return !slices.ContainsFunc(m.Report.Refunds, isMissed)
	}
	return m.Basis.At.Equal(s.PeriodEnd) || !isOutside(cmp.Or(m.Report.RefundedAt, m.Basis.newsAt(m.OpenedAt)))
}

// leavesInDoubt reports whether our refunds that have no row keep the file's total from being compared. A rise of a running total
// may stand for refunds of any earlier day, and a refund after the period may make the totals agree by chance.
func (p *Payment) leavesInDoubt(file Statement, total payment.Amount, news, unlisted []payment.Refund) bool {
	return slices.ContainsFunc(unlisted, func(ours payment.Refund) bool {
		switch date := moveOf(ours).Date; {
		case !date.Before(file.PeriodEnd):
			return len(news) > 0
		case ours.ID != "":
			return false
		case date.Before(file.PeriodStart):
			return slices.ContainsFunc(news, func(row payment.Refund) bool { return mayStandFor(ours, row) })
		default:
			return file.ListsRefunds && p.PaidAt().Before(file.PeriodStart) && total.Cmp(p.reportedRefund()) < 0
		}
	})
}

// mayStandFor reports whether ours is a rise of a running total that is late enough to include a row.
func mayStandFor(ours, row payment.Refund) bool {
	return ours.ID == "" && !moveOf(row).Date.After(ours.CreatedAt.Add(bookingLag))
}

// refundedWith adds up a statement's rows and those of our refunds that lie outside of it. It also returns what only either side has.
func (p *Payment) refundedWith(rows []payment.Refund, file Statement) (total payment.Amount, news, unlisted []payment.Refund) {
	all := p.refundMoves()
	unlisted = slices.Clone(all)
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
		if i := nearestMove(unlisted, row); i >= 0 {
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
		atLeast := p.reportedRefund()
		for _, row := range news {
			if !slices.ContainsFunc(unlisted, func(ours payment.Refund) bool { return mayStandFor(ours, row) }) {
				atLeast = atLeast.Add(row.Amount)
			}
		}
		total = total.Max(atLeast)
	}
	return total.Max(payment.Zero()), news, unlisted
}
