package rules

import (
	"cmp"
	"fmt"
	"slices"

	"tallyhook/internal/payment"
)

// Skipped is a record that cannot be held against the books: it is too old, or says too little.
type Skipped struct {
	PaymentID, OrderID string
	Money              payment.Money
	// Reason is a sentence for people.
	Reason string
}

// isNewerThan reports whether the payment changed here after the record was read, or may have been paid after a file's period.
func (p *Payment) isNewerThan(record Record) bool {
	listedUnpaid := record.basis.Rank == ByFile && record.Report != nil && !record.wasPaid()
	return p.ChangedAt.After(record.ReadAt) || (listedUnpaid && !cmp.Or(p.Facts.PaidAt, p.Facts.PaidSeenAt, p.ChangedAt).Before(record.basis.At))
}

// agreesWith reports whether a record says nothing other than the books do of a paid payment.
func (p *Payment) agreesWith(record Record) bool {
	if !record.wasPaid() {
		return p.Standing == Reversed
	}
	refunded := p.refundedIn(*record.Report)
	return !p.isVoid() && !p.Worth().Contradicts(p.priceIn(*record.Report)) && (!refunded.Known() || refunded.Cmp(p.reportedRefund()) == 0) &&
		p.Facts.Disputes.Covers(record.Report.Disputes)
}

// refundsOvertake reports whether a refund was made, or failed, after a file's period. The file may or may not
// count it, depending on when it was exported, so its total cannot say what ours should be now.
func (p *Payment) refundsOvertake(evidence Basis) bool {
	return evidence.Rank == ByFile && slices.ContainsFunc(p.Facts.Refunds, func(refund payment.Refund) bool {
		return refund.CreatedAt.After(evidence.At) || refund.FailedAt.After(evidence.At)
	})
}

// skipRefunds names a file's refunded total that differs from ours, and that later refunds have overtaken.
// A mismatch that is already open stays so, since the later refunds do not explain it.
func (b *Book) skipRefunds(p *Payment, theirs payment.Amount) {
	if m := b.openAgainstProvider(p.Key, WrongRefund); m != nil {
		b.raised = append(b.raised, m)
		return
	}
	currency := p.Worth().Currency
	reason := fmt.Sprintf("The statement shows %s as refunded, and the books show %s. A refund was made or failed after the statement's period, so check it against a later one.",
		payment.Money{Amount: theirs, Currency: currency}, payment.Money{Amount: p.reportedRefund(), Currency: currency})
	b.skipPayment(p, reason)
}

func (b *Book) skip(p *Payment, record Record) {
	reason := "The provider's record differs from the books, but the payment changed here after it was read. The next run compares it."
	if record.basis.Rank == ByFile && !record.wasPaid() {
		reason = fmt.Sprintf("This payment is %s here, and %s. It may have been paid after the statement's period, so check it against a later one.",
			p.Standing, b.describeUnpaid(record))
	}
	b.skipPayment(p, reason)
}

// skipUnreadDispute names a payment of which the API says only that it was disputed, unless webhooks have told how that ended.
func (b *Book) skipUnreadDispute(p *Payment, record Record) {
	unread := func(d payment.Dispute) bool { return d.ID == "" && d.Status == payment.DisputeOpen }
	if p == nil || record.Report == nil || !slices.ContainsFunc(record.Report.Disputes, unread) || p.Facts.Disputes.Status() != payment.DisputeOpen {
		return
	}
	b.skipPayment(p, "The provider says that this payment was disputed, but not the dispute's status. Give the API key permission to read disputes.")
}

func (b *Book) skipPayment(p *Payment, reason string) {
	b.skipped = append(b.skipped, Skipped{PaymentID: p.PaymentID, OrderID: p.Facts.OrderID, Money: p.Worth(), Reason: reason})
}
