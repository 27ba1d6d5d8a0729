package rules

import (
	"cmp"
	"slices"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
)

// Comparison is a batch of one source's records to hold against the books.
type Comparison struct {
	Source string
	// Via is ViaRun or ViaCheck for the provider's API, or ViaStatement for a file.
	Via    Via
	RunID  int64
	DryRun bool
	// Import is set when an admin imports history, which lets a file book it.
	Import bool
	// Statement describes the file, if the records come from one.
	Statement
	Records []Record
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
	b.origin = origin{via: comparison.Via, runID: comparison.RunID, comparing: true, importing: comparison.Import}
	fromAPI := comparison.Via != ViaStatement
	records := slices.Clone(comparison.Records)
	for i := range records {
		records[i].basis = comparison.basisOf(records[i])
		if records[i].basis.Rank == ByFile {
			b.compareListed(source, records[i], comparison.Statement)
		} else {
			b.compare(source, records[i], trust{api: fromAPI, repair: fromAPI && policy.AutoRepair})
		}
	}
	b.origin.comparing = false
	b.settlePeers()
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
	record = b.underOwnID(source, record)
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
		// A run does not adopt every unpaid invoice that it sees; a check asks for this one, and some need an admin.
		// Money that was still on its way when the source went live is kept too, or it would pass for history once it arrives.
		if record.Report != nil && allowed.api && (p != nil || b.origin.via == ViaCheck || b.isOnItsWay(source, *record.Report) ||
			(record.Report.NeedsAttention() && !b.origin.importing)) {
			b.adopt(b.paymentOrNew(key), *record.Report, record.ReadAt)
		}
	}
	if record.isPaid() && b.paysOrders(source, record.Report.Test) {
		b.clearBy(record.basis, OrderSubject(record.Report.OrderID), NotPaid)
	}
	b.skipUnreadDispute(b.payments[key], record)
	b.noteSale(key, record)
	b.clearAliasesIn(source, record)
}

// AwaitsAdmin reports whether an event that never arrived would book what a run has left to an admin, or must.
func (b *Book) AwaitsAdmin(source string, report payment.Report) bool {
	key := Key{source, report.PaymentID}
	if p := b.payments[key]; p != nil && p.Facts.IsPaid() {
		return report.TellsOfRefund() && b.stands(key, WrongRefund)
	}
	return b.stands(key, MissingCredit) || (!b.policies.Sources[source].AutoRepair && (report.State == payment.Paid || report.IsAfterSale()))
}

// stands reports whether a difference with the provider waits for an admin, or has been dismissed by one.
func (b *Book) stands(key Key, kind MismatchKind) bool {
	m := b.mismatches[mismatchKey{key.subject(AgainstProvider), kind}]
	return m != nil && (m.State == Open || m.State == Dismissed)
}
