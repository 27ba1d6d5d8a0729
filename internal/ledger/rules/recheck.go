package rules

import (
	"slices"
	"time"

	"tallyhook/internal/platform/fault"
)

// Evidence is the provider's record on which an approval rests.
type Evidence struct {
	Record
	// Fresh is set when the API was asked just now.
	Fresh bool
}

func (m *Mismatch) storedEvidence() Evidence {
	return Evidence{Record: Record{PaymentID: m.PaymentID, Report: m.Report, basis: m.Basis}}
}

// comparesRecords reports whether settling it takes a record from the provider.
func (m *Mismatch) comparesRecords() bool {
	return m.Against == AgainstProvider && !m.followsFacts() && !m.IsAboutOrder()
}

// NeedsProvider reports whether a decision should ask the provider first. Answering a flag moves no money
// unless it links an order, and the provider cannot know whether an order was fulfilled. Payouts are read by runs.
func (m *Mismatch) NeedsProvider(linkedOrder string) bool {
	return linkedOrder != "" || (m.Kind != Flagged && m.Kind != NotFulfilled && m.Kind != PayoutMismatch)
}

// Recheck holds an open mismatch against the books as they are now, and against proof if
// that is fresh. It returns the record to act on, or fails if the mismatch is no longer
// the one that was shown to the admin.
func (b *Book) Recheck(m *Mismatch, proof Evidence) (Evidence, error) {
	shown, p := m.Fingerprint, b.payments[m.Key]
	if proof.Fresh {
		if p != nil && p.ChangedAt.After(proof.ReadAt) && !p.ChangedAt.After(b.now) {
			return proof, fault.New(fault.Conflict, "The payment changed while it was being checked with the provider, so nothing was decided. Try again.")
		}
		// No record is newer than this one, whatever the clock of the server that read the last one said.
		proof.basis = Basis{ByAPI, slices.MaxFunc([]time.Time{proof.ReadAt, m.Basis.At}, time.Time.Compare)}
		b.compareNow(m, proof)
	}
	b.recheckAlias(m, proof)
	confirmed := slices.Contains(b.raised, m)
	if m.State == Open && m.comparesRecords() && !confirmed {
		if proof.Fresh && !proof.isPaid() {
			return proof, fault.New(fault.Conflict, "Nothing can be corrected, because %s.", b.describeUnpaid(proof.Record))
		}
		// The API was not asked, or is silent on the point, as some are on refunds.
		proof = m.storedEvidence()
		b.recheckStored(m)
	}
	if m.State == Open && m.IsAboutOrder() {
		b.recheckOrder(m, proof)
	}
	if p != nil && p.Facts.IsPaid() {
		b.resettle(p)
	}
	if err := m.CheckOpen(); err != nil {
		return proof, err
	}
	if m.Fingerprint != shown {
		return proof, m.FactsChanged()
	}
	if m.Kind == WrongRefund && p != nil && p.refundsOvertake(m.Basis) {
		return proof, fault.New(fault.Conflict, "A refund was made or failed after the statement's period, so the statement's total cannot be booked. "+
			"Check the payment with its provider, or upload a later statement.")
	}
	if unpaid := b.openAgainstProvider(m.Key, NotPaid); unpaid != nil && unpaid != m {
		return proof, fault.New(fault.Conflict, "%s That mismatch must be decided first.", unpaid.Summary)
	}
	return proof, nil
}

// compareNow compares a record however recently the payment changed.
func (b *Book) compareNow(m *Mismatch, proof Evidence) {
	if p := b.payments[Key{m.Source, proof.PaymentID}]; p != nil && p.ChangedAt.After(proof.ReadAt) {
		proof.ReadAt = p.ChangedAt
	}
	b.compare(m.Source, proof.Record, trust{api: proof.Fresh})
}

// recheckStored lets an old record speak only to the mismatch that it raised:
// the payment's other mismatches may rest on newer ones.
func (b *Book) recheckStored(m *Mismatch) {
	trial := b.clone()
	trial.compareNow(m, m.storedEvidence())
	if now := trial.mismatches[m.key()]; trial.changedMismatches.seen[now] {
		*m = *now
		b.changedMismatches.add(m)
	}
}

// recheckOrder also counts the payment that the order names, should that payment name no order.
func (b *Book) recheckOrder(m *Mismatch, proof Evidence) {
	p := b.payments[m.Key]
	if (proof.isPaid() && proof.Report.OrderID == "") || (p != nil && p.Facts.IsPaid() && p.Facts.OrderID == "") {
		b.clear(m.Subject, NotPaid)
		return
	}
	b.compareOrder(m.Source, m.OrderID, m.Basis)
}
