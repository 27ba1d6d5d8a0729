package rules

import (
	"cmp"
	"fmt"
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
	// FromAPI marks an answer of the provider's API among the rows of a statement.
	FromAPI bool

	basis Basis
}

// Comparison is a batch of one source's records to hold against the books.
type Comparison struct {
	Source string
	// Via is ViaRun or ViaCheck for the provider's API, or ViaStatement, which only ever raises mismatches.
	Via    Via
	RunID  int64
	DryRun bool
	// PeriodEnd is the date of a statement's rows.
	PeriodEnd time.Time
	Records   []Record
	// UnpaidOrders are orders marked paid for which the provider is known to have no paid payment.
	UnpaidOrders []string
}

// Findings is what a Comparison found, and did unless it was a dry run.
type Findings struct {
	// Mismatches hold now, or were repaired. Dismissed ones hold too, but need no decision.
	Mismatches, Dismissed, Cleared []*Mismatch
	Skipped                        []Skipped
	Entries                        []*Entry
}

// Skipped is a record that differs from the books, and is too old to be held against them.
type Skipped struct {
	PaymentID, OrderID string
	Money              payment.Money
	// Reason is a sentence for people.
	Reason string
}

// Sale is the provider's word on whether a live payment was paid, when, and for how much. Together they are its side of a month.
type Sale struct {
	Key
	// PaidOn is zero if it was not paid.
	PaidOn time.Time
	Price  payment.Money
	Basis  Basis
}

// basisOf ranks and dates one of the comparison's records.
func (c Comparison) basisOf(record Record) Basis {
	if c.Via == ViaStatement && !record.FromAPI {
		return Basis{ByFile, cmp.Or(c.PeriodEnd, record.ReadAt)}
	}
	return Basis{ByAPI, record.ReadAt}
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
	records := slices.Clone(comparison.Records)
	for i := range records {
		records[i].basis = comparison.basisOf(records[i])
		b.compare(source, records[i], trust{api: fromAPI, repair: fromAPI && policy.AutoRepair})
	}
	b.clearOrdersPaidBy(source, records)
	for _, orderID := range comparison.UnpaidOrders {
		b.compareOrder(source, orderID, comparison.basisOf(Record{ReadAt: b.now}))
	}
	return b.findings(), nil
}

func (b *Book) findings() Findings {
	var raised, found, dismissed, cleared orderedSet[*Mismatch]
	for _, m := range b.raised {
		raised.add(m)
		switch m.State {
		case Open, Repaired:
			found.add(m)
		case Dismissed:
			dismissed.add(m)
		default:
		}
	}
	for _, m := range b.changedMismatches.rows {
		// One raised and cleared in one go gave way to another, such as a payment held by its order.
		if m.State == Cleared && !raised.seen[m] {
			cleared.add(m)
		}
	}
	return Findings{Mismatches: found.rows, Dismissed: dismissed.rows, Cleared: cleared.rows, Skipped: b.skipped, Entries: b.entries}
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
		if !p.isNewerThan(record) {
			b.comparePaid(p, record, allowed)
		} else if !p.agreesWith(record) {
			b.skip(p, record)
			return
		}
	case record.isPaid():
		b.compareUncredited(b.paymentOrNew(key), record, allowed)
	default:
		b.clearBy(record.basis, key.subject(AgainstProvider), MissingCredit)
		// A run does not adopt every unpaid invoice that it sees; a check asks for this one.
		if record.Report != nil && allowed.api && (p != nil || b.origin.via == ViaCheck) {
			b.adopt(b.paymentOrNew(key), *record.Report, record.ReadAt)
		}
	}
	if record.isPaid() {
		b.clearBy(record.basis, orderSubject(record.Report.OrderID), NotPaid)
	}
	b.noteSale(key, record)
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
	return !p.isVoid() && !p.Worth().Contradicts(record.Report.Price) && (!refunded.Known() || refunded.Cmp(p.reportedRefund()) == 0) &&
		p.Facts.Disputes.Covers(record.Report.Disputes)
}

func (b *Book) skip(p *Payment, record Record) {
	reason := "The provider's record differs from the books, but the payment changed here after it was read. The next run compares it."
	if record.basis.Rank == ByFile && !record.wasPaid() {
		reason = fmt.Sprintf("This payment is %s here, and %s. It may have been paid after the statement's period, so check it against a later one.",
			p.Standing, b.describeUnpaid(record))
	}
	b.skipped = append(b.skipped, Skipped{PaymentID: p.PaymentID, OrderID: p.Facts.OrderID, Money: p.Worth(), Reason: reason})
}

// noteSale leaves out the unpaid invoices that nothing here has ever taken for paid.
func (b *Book) noteSale(key Key, record Record) {
	p := cmp.Or(b.payments[key], &Payment{})
	sale := Sale{Key: key, Basis: record.basis}
	switch {
	case p.Facts.Test || b.policies.Sources[key.Source].AllTest || (record.Report != nil && record.Report.Test):
		return
	case record.isPaid() || (record.wasPaid() && p.Facts.IsPaid()):
		// Where the provider does not say when it was paid, both sides go by the same estimate.
		sale.PaidOn = b.believed(cmp.Or(record.Report.PaidAt, p.PaidOn, p.Facts.PaidDate(), record.Report.CreatedAt))
		sale.Price = record.Report.Price
	case !p.Facts.IsPaid() && b.mismatches[mismatchKey{key.subject(AgainstProvider), MissingCredit}] == nil:
		return
	}
	b.sales = append(b.sales, sale)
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

// adopt takes in the provider's record. A daily run meets the same records again, and must not rewrite them all.
func (b *Book) adopt(p *Payment, report payment.Report, askedAt time.Time) {
	take := func(into *Payment) {
		into.takeRecord(report, askedAt)
		into.Confirmed = into.Confirmed || report.State == payment.Paid
	}
	if p.ID != 0 && p.Standing != Held && p.Standing != Waiting {
		merged := *p
		take(&merged)
		// Refunds that the first release cut to the credit are settled again, which raises them.
		unraised := !p.refundsFit() && b.mismatches[mismatchKey{p.factsSubject(), WrongRefund}] == nil
		if !unraised && merged.Confirmed == p.Confirmed && encoded(merged.Facts) == encoded(p.Facts) {
			b.findAgain(p)
			return
		}
	}
	b.change(p, func() { take(p) })
}

// findAgain counts the mismatches that settling the payment would find.
func (b *Book) findAgain(p *Payment) {
	if len(b.mismatches) == 0 {
		return
	}
	if p.Facts.IsPaid() {
		b.checkPrices(p)
		b.checkDisputes(p)
	}
	if p.hasCredit() && !p.refundsFit() {
		b.settleRefunds(p)
	}
}

// compareUncredited handles a payment that is paid there and not here.
func (b *Book) compareUncredited(p *Payment, record Record, allowed trust) {
	m := b.raise(record.mismatch(p, MissingCredit, "The provider has this payment as paid, for %s, and it was not credited here.", record.Report.Price))
	if !allowed.repair || m.State != Open {
		return
	}
	b.adopt(p, *record.Report, record.ReadAt)
	if p.hasCredit() {
		b.close(m, Repaired, System, "Credited "+p.Credit.String()+" from the provider's record.")
		return
	}
	m.Reason = "The payment is on record now, and its order keeps it from being credited."
	b.raiseUnknownOrder(p)
}

func (b *Book) comparePaid(p *Payment, record Record, allowed trust) {
	if p.isVoid() {
		b.compareReversed(p, record, allowed)
		return
	}
	if !b.comparePaidState(p, record) {
		return
	}
	b.comparePrice(p, record)
	if report := b.compareRefunds(p, record, allowed); allowed.api {
		b.adopt(p, report, record.ReadAt)
	} else {
		b.findAgain(p)
	}
	b.raiseUnknownOrder(p)
}

func (b *Book) compareReversed(p *Payment, record Record, allowed trust) {
	if record.Report != nil && allowed.api {
		b.adopt(p, payment.Report{Disputes: record.Report.Disputes}, record.ReadAt)
	}
	if record.isPaid() && !record.Report.FullyRefunded && !p.lostEverything(*record.Report) {
		b.raise(record.mismatch(p, MissingCredit, "The credit was reversed, but the provider has this payment as paid."))
	} else {
		b.clearBy(record.basis, p.subject(AgainstProvider), MissingCredit)
	}
}

// comparePaidState reports whether the provider agrees that the payment was paid.
func (b *Book) comparePaidState(p *Payment, record Record) bool {
	switch {
	case !record.wasPaid() && p.ChargedBack:
	case !record.wasPaid():
		b.raise(record.mismatch(p, NotPaid, "This payment is %s here, but %s.", p.Standing, b.describeUnpaid(record)))
	case b.origin.via == ViaStatement && !p.hasCredit():
		// Clearing the mismatch would let the payment be credited, and a file moves no money without an admin.
		b.hasOpenNotPaid(p)
	default:
		b.clearBy(record.basis, p.subject(AgainstProvider), NotPaid)
	}
	return record.wasPaid()
}

func (b *Book) describeUnpaid(record Record) string {
	if record.Report == nil && record.basis.Rank == ByFile {
		return "the provider's statement does not list it"
	}
	if record.Report == nil {
		return "the provider has no such payment"
	}
	return "the provider has it as " + record.side().State
}

func (b *Book) comparePrice(p *Payment, record Record) {
	ours, theirs := p.Credit, record.Report.Price
	if !p.hasCredit() || !ours.Amount.Known() || !theirs.Amount.Known() {
		return
	}
	for _, kind := range []MismatchKind{WrongAmount, WrongCurrency} {
		if kind == priceDifference(ours, theirs) {
			b.raise(record.mismatch(p, kind, "We credited %s, but the provider's price is %s.", ours, theirs))
		} else {
			b.clearBy(record.basis, p.subject(AgainstProvider), kind)
		}
	}
}

func (b *Book) raiseUnknownOrder(p *Payment) {
	if p.Standing != Waiting {
		return
	}
	summary := "Paid, but order " + p.Facts.OrderID + " is not registered, and the source requires orders."
	if p.Facts.OrderID == "" {
		summary = "Paid, but it names no order, and the source requires orders."
	}
	b.raise(p.mismatch(UnknownOrder, AgainstOrder, Side{}, p.reportedSide(), "%s", summary))
}

// compareOrder raises an order that the merchant's app holds paid with no payment behind it.
func (b *Book) compareOrder(source, orderID string, basis Basis) {
	order := b.orders[orderID]
	hasPayment := slices.ContainsFunc(b.byOrder[orderID], func(p *Payment) bool { return p.Facts.IsPaid() })
	if order.Status != OrderPaid || hasPayment {
		b.clear(orderSubject(orderID), NotPaid)
		return
	}
	b.raise(Mismatch{
		Kind: NotPaid, Against: AgainstProvider, Subject: orderSubject(orderID), Key: Key{source, order.PaymentID}, OrderID: orderID,
		Summary: "Order " + orderID + " is marked paid here, but the provider has no paid payment for it.",
		Money:   order.Money, Ours: order.side(), Basis: basis,
	})
}

// clearOrdersPaidBy serves an order that names its payment, when that payment does not name the order.
func (b *Book) clearOrdersPaidBy(source string, records []Record) {
	paid := map[Key]Basis{}
	for _, record := range records {
		if record.isPaid() && record.Report.OrderID == "" {
			paid[Key{source, record.PaymentID}] = record.basis
		}
	}
	for _, m := range b.mismatches {
		if basis, isPaid := paid[m.Key]; isPaid && m.IsAboutOrder() {
			b.clearBy(basis, m.Subject, NotPaid)
		}
	}
}
