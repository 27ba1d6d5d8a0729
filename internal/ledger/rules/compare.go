package rules

import (
	"slices"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
)

// Record is the provider's side of one payment, from its API or a statement.
type Record struct {
	PaymentID string
	// Report is nil when the provider is known to have no such payment.
	Report *payment.Report
	// ReadAt is when the provider was asked. A payment that changed here since is left alone.
	ReadAt time.Time
	// Cause says why no webhook brought this news, should it be news.
	Cause Cause
}

// Comparison is a batch of one source's records to hold against the books.
type Comparison struct {
	Source string
	// Via is ViaRun or ViaCheck for the provider's API, or ViaStatement, which only ever raises mismatches.
	Via     Via
	RunID   int64
	DryRun  bool
	Records []Record
	// UnpaidOrders are orders marked paid for which the provider is known to have no paid payment.
	UnpaidOrders []string
}

// Findings is what a Comparison found, and did unless it was a dry run.
type Findings struct {
	// Mismatches hold now, or were repaired. Those already dismissed or approved are left out.
	Mismatches []*Mismatch
	Cleared    []*Mismatch
	Entries    []*Entry
}

// Compare holds the provider's records against the book, and repairs, raises and clears.
func (b *Book) Compare(comparison Comparison) (Findings, error) {
	source := comparison.Source
	policy, exists := b.policies.Sources[source]
	if !exists {
		return Findings{}, fault.New(fault.NotFound, "There is no source named %q.", source)
	}
	b.origin = origin{via: comparison.Via, runID: comparison.RunID}
	fromAPI := comparison.Via != ViaStatement
	for _, record := range comparison.Records {
		b.compare(source, record, trust{api: fromAPI, repair: fromAPI && policy.AutoRepair})
	}
	b.clearOrdersPaidBy(source, comparison.Records)
	for _, orderID := range comparison.UnpaidOrders {
		b.compareOrder(source, orderID)
	}
	return b.findings(), nil
}

func (b *Book) findings() Findings {
	var raised, found, cleared orderedSet[*Mismatch]
	for _, m := range b.raised {
		raised.add(m)
		if m.State == Open || m.State == Repaired {
			found.add(m)
		}
	}
	for _, m := range b.changedMismatches.rows {
		// One raised and cleared in one go gave way to another, such as a payment held by its order.
		if m.State == Cleared && !raised.seen[m] {
			cleared.add(m)
		}
	}
	return Findings{Mismatches: found.rows, Cleared: cleared.rows, Entries: b.entries}
}

// trust is how far a record may change the books unasked.
type trust struct {
	// api lets it fill in facts that move no money.
	api bool
	// repair lets it credit and book refunds.
	repair bool
}

func (b *Book) compare(source string, record Record, allowed trust) {
	key := Key{source, record.PaymentID}
	p := b.payments[key]
	switch {
	case p != nil && p.Facts.IsPaid():
		if !p.ChangedAt.After(record.ReadAt) {
			b.comparePaid(p, record, allowed)
		}
	case record.isPaid():
		b.compareUncredited(b.paymentOrNew(key), record, allowed)
	default:
		b.clear(key.subject(AgainstProvider), MissingCredit)
		// A run does not adopt every unpaid invoice that it sees; a check asks for this one.
		if record.Report != nil && allowed.api && (p != nil || b.origin.via == ViaCheck) {
			b.adopt(b.paymentOrNew(key), *record.Report)
		}
	}
	if record.isPaid() {
		b.clear(orderSubject(record.Report.OrderID), NotPaid)
	}
}

func (r Record) isPaid() bool { return r.Report != nil && r.Report.State == payment.Paid }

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
	found.Report = r.Report
	if kind == MissingCredit || kind == WrongRefund {
		found.Cause = r.Cause
	}
	return found
}

// adopt takes in the provider's record. A daily run meets the same records again, and must not rewrite them all.
func (b *Book) adopt(p *Payment, report payment.Report) {
	if p.ID != 0 && (p.Standing == Credited || p.Standing == Unpaid) {
		merged := *p
		merged.mergeCurrent(report)
		if merged.Confirmed == p.Confirmed && encoded(merged.Facts) == encoded(p.Facts) {
			return
		}
	}
	b.change(p, func() { p.mergeCurrent(report) })
}

// compareUncredited handles a payment that is paid there and not here.
func (b *Book) compareUncredited(p *Payment, record Record, allowed trust) {
	m := b.raise(record.mismatch(p, MissingCredit, "The provider has this payment as paid, for %s, and it was not credited here.", record.Report.Price))
	if !allowed.repair || m.State != Open {
		return
	}
	b.adopt(p, *record.Report)
	if p.Standing == Credited {
		b.close(m, Repaired, System, "Credited "+p.Credit.String()+" from the provider's record.")
		return
	}
	m.Reason = "The payment is on record now, and its order keeps it from being credited."
	b.raiseUnknownOrder(p)
}

func (b *Book) comparePaid(p *Payment, record Record, allowed trust) {
	refundedInFull := record.Report != nil && record.Report.FullyRefunded
	switch {
	case p.Standing == Reversed:
		if record.isPaid() && !refundedInFull && !p.lostDispute(*record.Report) {
			b.raise(record.mismatch(p, MissingCredit, "The credit was reversed, but the provider has this payment as paid."))
		} else {
			b.clear(p.subject(AgainstProvider), MissingCredit)
		}
	case !record.isPaid() && !refundedInFull:
		b.raise(record.mismatch(p, NotPaid, "This payment is %s here, but %s.", p.Standing, b.describeUnpaid(record)))
	default:
		b.clear(p.subject(AgainstProvider), NotPaid)
		b.comparePrice(p, record)
		report := b.compareRefunds(p, record, allowed)
		if allowed.api {
			b.adopt(p, report)
		} else if p.Standing == Held {
			b.resettle(p) // It may have been held only for being unpaid there.
		}
		b.raiseUnknownOrder(p)
	}
}

func (b *Book) describeUnpaid(record Record) string {
	if record.Report == nil && b.origin.via == ViaStatement {
		return "the provider's statement does not list it"
	}
	if record.Report == nil {
		return "the provider has no such payment"
	}
	return "the provider has it as " + record.side().State
}

func (b *Book) comparePrice(p *Payment, record Record) {
	ours, theirs := p.Credit, record.Report.Price
	if p.Standing != Credited || !ours.Amount.Known() || !theirs.Amount.Known() {
		return
	}
	differs := MismatchKind("")
	if ours.Currency != theirs.Currency && ours.Currency != "" && theirs.Currency != "" {
		differs = WrongCurrency
	} else if !ours.Amount.Equal(theirs.Amount) {
		differs = WrongAmount
	}
	for _, kind := range []MismatchKind{WrongAmount, WrongCurrency} {
		if kind == differs {
			b.raise(record.mismatch(p, kind, "We credited %s, but the provider's price is %s.", ours, theirs))
		} else {
			b.clear(p.subject(AgainstProvider), kind)
		}
	}
}

// compareRefunds returns the record's report, without its refunds if they may not be booked unasked.
func (b *Book) compareRefunds(p *Payment, record Record, allowed trust) payment.Report {
	report, ours, theirs := *record.Report, p.Refunded(), p.refundedIn(*record.Report)
	if !theirs.Known() {
		return report
	}
	if theirs.Cmp(ours) == 0 {
		b.clear(p.subject(AgainstProvider), WrongRefund)
		return report
	}
	currency := p.Worth().Currency
	found := record.mismatch(p, WrongRefund, "The provider has refunded %s in all, and we have %s.",
		payment.Money{Amount: theirs, Currency: currency}, payment.Money{Amount: ours, Currency: currency})
	found.Theirs.Refunded = theirs
	found.Money = payment.Money{Amount: theirs.Sub(ours).Max(ours.Sub(theirs)), Currency: currency}
	if m := b.raise(found); allowed.repair && m.State == Open && theirs.Cmp(ours) > 0 {
		b.close(m, Repaired, System, "Booked the refund from the provider's record.")
		return report
	}
	report.RefundedTotal, report.Refunds, report.FullyRefunded = payment.Amount{}, nil, false
	return report
}

// refundedIn is the total that a report on this paid payment says was refunded.
func (p *Payment) refundedIn(report payment.Report) payment.Amount {
	report.State = payment.Paid
	return p.valued(report).RefundedAmount()
}

func (b *Book) raiseUnknownOrder(p *Payment) {
	if p.Standing != Waiting {
		return
	}
	summary := "Paid, but order " + p.Facts.OrderID + " is not registered, and the source requires orders."
	if p.Facts.OrderID == "" {
		summary = "Paid, but it names no order, and the source requires orders."
	}
	b.raise(p.mismatch(UnknownOrder, AgainstOrder, Side{}, sideOf(p.Facts.Report), "%s", summary))
}

// compareOrder raises an order that the merchant's app holds paid with no payment behind it.
func (b *Book) compareOrder(source, orderID string) {
	order := b.orders[orderID]
	hasPayment := slices.ContainsFunc(b.byOrder[orderID], func(p *Payment) bool { return p.Facts.IsPaid() })
	if order.Status != OrderPaid || hasPayment {
		b.clear(orderSubject(orderID), NotPaid)
		return
	}
	b.raise(Mismatch{
		Kind: NotPaid, Against: AgainstProvider, Subject: orderSubject(orderID), Key: Key{source, order.PaymentID}, OrderID: orderID,
		Summary: "Order " + orderID + " is marked paid here, but the provider has no paid payment for it.",
		Money:   order.Money, Ours: order.side(),
	})
}

// clearOrdersPaidBy serves an order that names its payment, when that payment does not name the order.
func (b *Book) clearOrdersPaidBy(source string, records []Record) {
	paid := map[Key]bool{}
	for _, record := range records {
		paid[Key{source, record.PaymentID}] = record.isPaid() && record.Report.OrderID == ""
	}
	for _, m := range b.mismatches {
		if m.IsAboutOrder() && paid[m.Key] {
			b.clear(m.Subject, NotPaid)
		}
	}
}
