package rules

import (
	"time"

	"tallyhook/internal/payment"
)

// Record is the provider's side of one payment, from its API or a statement.
type Record struct {
	PaymentID string
	// Report is nil when the provider is known to have no such payment, or when a statement has only AfterSale rows of it.
	Report *payment.Report
	// AfterSale is nil unless a statement has further rows on the payment.
	AfterSale *AfterSale
	// ReadAt is when the provider was asked. A payment that changed here since is left alone.
	ReadAt time.Time
	// Cause says why no webhook brought this news, should it be news.
	Cause Cause
	// FromAPI marks an answer of the provider's API among the rows of a statement.
	FromAPI bool

	basis Basis
}

func (r Record) isPaid() bool { return r.Report != nil && r.Report.State == payment.Paid }

// wasPaid also holds for a payment that the provider shows only as refunded.
func (r Record) wasPaid() bool { return r.isPaid() || (r.Report != nil && r.Report.FullyRefunded) }

func (r Record) side() Side {
	if r.Report == nil {
		return Side{}
	}
	return sideOf(*r.Report)
}

func (r Record) mismatch(p *Payment, kind MismatchKind, summary string, args ...any) Mismatch {
	ours := p.side()
	if p.ID == 0 && !p.Facts.IsPaid() {
		ours = Side{}
	}
	found := p.mismatch(kind, AgainstProvider, ours, r.side(), summary, args...)
	found.Report, found.Basis = r.Report, r.basis
	if kind == MissingCredit || kind == WrongRefund {
		found.Cause = r.Cause
	}
	return found
}

func (b *Book) describeUnpaid(record Record) string {
	if record.Report == nil && record.basis.Rank == ByFile {
		return "the provider's statement does not list it"
	}
	if record.Report == nil {
		return "the provider has no such payment"
	}
	return "the provider reports it as " + record.side().State
}
