package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/payment"
)

// reportedRefund is what the provider's reports add up to, whether or not it fits the credit.
func (p *Payment) reportedRefund() payment.Amount {
	return p.priced().RefundedAmount().Or(payment.Zero())
}

// refundsExceedCredit reports whether more is said to be refunded than was credited, and than an admin has accepted.
func (p *Payment) refundsExceedCredit() bool {
	return p.hasCredit() && p.Credit.Amount.Known() && p.reportedRefund().Cmp(p.Credit.Amount.Max(p.BookedRefund)) > 0
}

// foreignRefund returns a refund that cannot be taken from the credit, because it is in another currency.
func (p *Payment) foreignRefund() (refund payment.Refund, found bool) {
	for _, refund := range p.Facts.Refunds {
		if refund.Status != payment.RefundFailed && refund.InOtherCurrency(p.Credit) {
			return refund, true
		}
	}
	return refund, false
}

func (p *Payment) refundsFit() bool {
	_, foreign := p.foreignRefund()
	return !p.hasCredit() || (!foreign && !p.refundsExceedCredit())
}

// refundDeductions dates the refunds. One that failed left on its own day, and came back on the day that it failed.
func (p *Payment) refundDeductions() (deductions []Deduction) {
	for _, refund := range p.priced().CountedRefunds() {
		deductions = append(deductions, Deduction{cmp.Or(refund.Date(), p.PaidOn), refund.Amount})
		if refund.Status == payment.RefundFailed {
			deductions = append(deductions, Deduction{refund.FailedAt, refund.Amount.Neg()})
		}
	}
	return deductions
}

// settleRefunds books the refunds. If they do not fit the credit, it leaves the books as they are and asks an admin.
func (b *Book) settleRefunds(p *Payment) {
	if p.refundsFit() {
		b.clear(p.factsSubject(), WrongRefund)
		b.bookRefunds(p, p.refundDeductions())
		return
	}
	reported := payment.Money{Amount: p.reportedRefund(), Currency: p.Credit.Currency}
	summary := strings.TrimSpace(fmt.Sprintf("The provider reports %s as refunded, which is more than the credit of %s. %s",
		reported, p.Credit, b.policies.Sources[p.Source].RefundHint))
	if refund, foreign := p.foreignRefund(); foreign {
		summary = fmt.Sprintf("Refund %s is for %s, but the credit is %s.", refund.ID, refund.Money, p.Credit)
	}
	theirs := p.reportedSide()
	found := p.factsMismatch(WrongRefund, theirs, "%s", summary)
	found.Money.Amount = reported.Amount.Sub(p.BookedRefund).Abs()
	b.raise(found)
}

// acceptRefunds books what an admin has approved, even above the credit.
func (b *Book) acceptRefunds(p *Payment) {
	if _, foreign := p.foreignRefund(); p.hasCredit() && !foreign {
		b.bookRefunds(p, p.refundDeductions())
	}
}

func (b *Book) bookRefunds(p *Payment, wanted []Deduction) {
	for _, due := range b.deductionsDue(wanted, p.Booked.Refunds, p.BookedRefund) {
		b.addEntry(p, EntryRefund, payment.Money{Amount: due.Amount.Neg(), Currency: p.Credit.Currency}, due.Date)
		p.BookedRefund, p.Booked.Refunds = p.BookedRefund.Add(due.Amount), append(slices.Clip(p.Booked.Refunds), due)
	}
}

// refundedIn is the total that a report on this paid payment says was refunded. "In full" goes by the report's own price.
func (p *Payment) refundedIn(report payment.Report) payment.Amount {
	report.State, report.Price.Amount = payment.Paid, report.Price.Amount.Or(p.Worth().Amount)
	return p.Facts.Counting(report).RefundedAmount()
}

// compareRefunds returns the record's report, without its refunds if they may not be booked unasked.
func (b *Book) compareRefunds(p *Payment, record Record, allowed trust) payment.Report {
	report, ours, theirs := p.Facts.Counting(*record.Report), p.reportedRefund(), p.refundedIn(*record.Report)
	if !theirs.Known() {
		return report
	}
	if theirs.Cmp(ours) == 0 || (record.basis.Rank == ByFile && p.wasRefunded(theirs, record.basis.At)) {
		b.clearBy(record.basis, p.subject(AgainstProvider), WrongRefund)
		return report
	}
	if p.refundsOvertake(record.basis) {
		b.skipRefunds(p, theirs)
		return report
	}
	currency := p.Worth().Currency
	found := record.mismatch(p, WrongRefund, "The provider has refunded %s in all, and we have %s.",
		payment.Money{Amount: theirs, Currency: currency}, payment.Money{Amount: ours, Currency: currency})
	found.Ours.Refunded, found.Theirs.Refunded = ours, theirs
	found.Money = payment.Money{Amount: theirs.Sub(ours).Abs(), Currency: currency}
	m := b.raise(found)
	if allowed.repair && m.State == Open && p.explains(report, b.now) {
		reason := "Booked the refund from the provider's record."
		if theirs.Cmp(ours) < 0 {
			reason = "Took back the refund that failed, from the provider's record."
		}
		b.close(m, Repaired, System, reason)
		return report
	}
	report.RefundedTotal, report.Refunds, report.FullyRefunded, report.Capture.ReleaseID = payment.Amount{}, nil, false, ""
	return report
}

// explainRelease says why an event about a refund changed nothing, if that is for a partial capture.
func explainRelease(report payment.Report, p *Payment) string {
	capture := p.Facts.Capture
	withheld := slices.ContainsFunc(slices.Concat(report.Refunds, report.Capture.Doubtful), func(r payment.Refund) bool { return capture.Withholds(r.ID) })
	switch {
	case withheld && !capture.Uncaptured.Known():
		return "The refund may only release what was not captured, so it waits until the payment says how much was."
	case withheld, report.State == "" && report.Capture.Uncaptured.Known() && report.RefundedTotal.Sign() == 0:
		return fmt.Sprintf("It releases the %s that was not captured, which is not a refund.", payment.Money{Amount: capture.Uncaptured, Currency: p.Worth().Currency})
	}
	return ""
}

// explains reports whether taking a report in would bring our total to its own: by refunds that fit the credit, or by their failure.
func (p *Payment) explains(report payment.Report, askedAt time.Time) bool {
	trial := *p
	trial.takeRecord(report, askedAt)
	return trial.reportedRefund().Cmp(p.refundedIn(report)) == 0 && trial.refundsFit()
}

// compareRefundsAfterTaking follows the taking in of a missed payment. Its webhooks may have told of more refunds than its record does.
func (b *Book) compareRefundsAfterTaking(p *Payment, record Record) {
	if p.Facts.IsPaid() && !p.isVoid() && !p.wasRefunded(p.refundedIn(*record.Report), record.basis.At) {
		b.compareRefunds(p, record, trust{})
	}
}

// wasRefunded reports whether a total was ours at some time since a moment, such as the end of a file's period.
func (p *Payment) wasRefunded(total payment.Amount, since time.Time) bool {
	deductions, then := p.refundDeductions(), p.reportedRefund()
	slices.SortFunc(deductions, func(a, b Deduction) int { return b.Date.Compare(a.Date) })
	for _, d := range deductions {
		after := then
		if then = then.Sub(d.Amount); d.Date.Before(since) {
			break
		}
		// One rise of a running total may stand for several refunds, so the total may have been anywhere within it.
		if then.Cmp(total) == 0 || (then.Cmp(total) < 0 && total.Cmp(after) < 0 && p.isRiseOfTotal(d)) {
			return true
		}
	}
	return false
}

func (p *Payment) isRiseOfTotal(d Deduction) bool {
	return slices.ContainsFunc(p.priced().ListedRefunds(), func(refund payment.Refund) bool { return refund.ID == "" && refund.Date().Equal(d.Date) })
}

// failedSince adds up the refunds that a record may still count, and that are known here to have failed.
// A record that lists a refund tells for itself; otherwise the dates do.
func (p *Payment) failedSince(report payment.Report, asOf time.Time) (sum payment.Amount) {
	for _, refund := range p.Facts.Refunds {
		// Providers give whole seconds.
		counted := !refund.FailedAt.Before(asOf.Truncate(time.Second))
		if i := slices.IndexFunc(report.Refunds, func(listed payment.Refund) bool { return listed.ID == refund.ID }); i >= 0 {
			counted = report.Refunds[i].Status != payment.RefundFailed
		}
		if refund.Status == payment.RefundFailed && counted {
			sum = sum.Add(refund.Amount)
		}
	}
	return sum
}
