package rules

import (
	"slices"
	"strings"

	"tallyhook/internal/payment"
)

// A statement may name a payment by an alias, such as its charge's id, before anything here knows whose that is.
// Once a payment shows the alias as its own, what the statement said belongs to that payment, the alias's owner.

// counterDigits is the length below which a number may come from any series, so that invoice 1042 says nothing of payment 1042.
const counterDigits = 9

// Aliases returns the other ids in a report that can stand for nothing but its payment.
func Aliases(report payment.Report) []string {
	return slices.DeleteFunc(report.OtherIDs(), func(id string) bool {
		return id == report.PaymentID || (len(id) < counterDigits && strings.Trim(id, "0123456789") == "")
	})
}

// MayBeAlias reports whether the payment is paid under an id that neither a webhook nor the API has given as a payment's own.
func (p *Payment) MayBeAlias() bool {
	return p.Facts.IsPaid() && p.EventKey == "" && (!p.Confirmed || isCharge(p.PaymentID, p.Facts.Report))
}

func (r Record) mayBeAlias() bool {
	return r.isPaid() && (r.basis.Rank == ByFile || isCharge(r.PaymentID, *r.Report))
}

// isCharge reports whether an id is that of the report's charge. An API may answer to that too.
func isCharge(id string, report payment.Report) bool {
	return slices.Contains(report.Details.All(payment.ChargeID), id)
}

func (b *Book) indexAliases(p *Payment) {
	for _, id := range Aliases(p.Facts.Report) {
		if alias := (Key{p.Source, id}); alias != p.Key && !slices.Contains(b.owners[alias], p.Key) {
			b.owners[alias] = append(slices.Clip(b.owners[alias]), p.Key)
		}
	}
}

// ownersOf returns the payments that have an id as an alias, unless it is known to be a payment's own.
func (b *Book) ownersOf(alias Key) (owners []*Payment) {
	if p := b.payments[alias]; p != nil && p.Facts.State != "" && !p.MayBeAlias() {
		return nil
	}
	for _, key := range b.owners[alias] {
		owners = append(owners, b.payments[key])
	}
	return owners
}

// underOwnID returns a record under the id of the payment that it is about.
func (b *Book) underOwnID(source string, record Record) Record {
	if owners := b.ownersOf(Key{source, record.PaymentID}); len(owners) == 1 && record.mayBeAlias() {
		return record.renamed(owners[0].PaymentID)
	}
	return record
}

func (r Record) renamed(paymentID string) Record {
	r.PaymentID, r.Report = paymentID, new(*r.Report)
	r.Report.PaymentID = paymentID
	return r
}

// missingUnder returns the open missing credit under an id, if that may be an alias.
func (b *Book) missingUnder(alias Key) *Mismatch {
	if m := b.openAgainstProvider(alias, MissingCredit); m != nil && m.storedEvidence().mayBeAlias() {
		return m
	}
	return nil
}

// clearAlias closes a missing credit whose id has turned out to be another payment's.
func (b *Book) clearAlias(m *Mismatch, ownerID string) {
	reason := m.PaymentID + " is another id of payment " + ownerID + ", and is not credited by itself."
	if b.openAgainstProvider(Key{m.Source, ownerID}, MissingCredit) != nil {
		reason += " That payment has a mismatch of its own."
	}
	b.close(m, Cleared, System, reason)
	b.withdrawSale(m.Key)
}

// withdrawSale keeps an alias out of the provider's total, where its owner counts.
func (b *Book) withdrawSale(alias Key) {
	b.sales = append(b.sales, Sale{Key: alias, Basis: Basis{ByAPI, b.now}})
}

// clearAliasesIn clears the missing credits that a record, which has just been compared, replaces.
func (b *Book) clearAliasesIn(source string, record Record) {
	if !record.isPaid() {
		return
	}
	for _, id := range Aliases(*record.Report) {
		if m := b.missingUnder(Key{source, id}); m != nil && id != record.PaymentID {
			b.clearAlias(m, record.PaymentID)
		}
	}
}

// handOver clears a missing credit under an alias, and holds its record against the owner, so that no difference is lost.
func (b *Book) handOver(m *Mismatch, owner *Payment) {
	record := m.storedEvidence().renamed(owner.PaymentID)
	switch {
	case !owner.Facts.IsPaid():
		moved := b.raise(record.mismatch(owner, MissingCredit,
			"The provider has this payment as paid, for %s, under the id %s, and it was not credited here.", record.Report.Price, m.PaymentID))
		if moved.Report == record.Report {
			moved.Via, moved.RunID = m.Via, m.RunID
		}
	case !owner.isVoid():
		b.comparePrice(owner, record)
	}
	b.noteSale(owner.Key, record)
	b.clearAlias(m, owner.PaymentID)
}

// recheckAlias clears a missing credit that is about to be approved, if the provider or the books know its payment by another id.
func (b *Book) recheckAlias(m *Mismatch, proof Evidence) {
	switch owners := b.ownersOf(m.Key); {
	case b.openAgainstProvider(m.Key, MissingCredit) != m:
	case proof.Fresh && proof.PaymentID != m.PaymentID:
		b.clearAlias(m, proof.PaymentID)
	case len(owners) > 0 && b.missingUnder(m.Key) == m:
		b.handOver(m, owners[0])
	}
}

// followAliases ends a change to a payment. It takes over what is open under its aliases, and lets its owners follow its standing.
func (b *Book) followAliases(before, p *Payment) {
	for _, id := range Aliases(p.Facts.Report) {
		if m := b.missingUnder(Key{p.Source, id}); m != nil && id != p.PaymentID {
			b.handOver(m, p)
		}
	}
	if p.Standing == before.Standing {
		return
	}
	for _, owner := range b.ownersOf(p.Key) {
		b.finishChange(owner, *owner, len(b.entries))
	}
}
