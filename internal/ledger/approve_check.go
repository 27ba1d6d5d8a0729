package ledger

import (
	"context"
	"errors"
	"slices"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
)

// evidence is the provider's record on which an approval rests.
type evidence struct {
	Record
	// fresh is set when the API was asked just now.
	fresh bool
}

func (m *Mismatch) storedEvidence() evidence {
	return evidence{Record: Record{PaymentID: m.PaymentID, Report: m.report}}
}

// evidenceFor asks the provider, where the source has a way to.
func (s *Service) evidenceFor(ctx context.Context, m *Mismatch) (evidence, error) {
	set, err := s.sources.Current(ctx)
	if err != nil {
		return evidence{}, err
	}
	source := set.Find(m.Source)
	if source == nil || m.PaymentID == "" {
		return evidence{}, nil
	}
	record, err := s.Fetch(ctx, source, provider.Lookup{PaymentID: m.PaymentID, OrderID: m.OrderID})
	switch {
	case errors.Is(err, provider.ErrCannotLookUp), errors.Is(err, provider.ErrOutOfReach):
		return evidence{}, nil
	case ctx.Err() != nil:
		return evidence{}, ctx.Err()
	case err != nil:
		return evidence{}, fault.New(fault.Unavailable, "Nothing was changed, because the facts could not be checked with the provider: %s", err)
	}
	return evidence{Record: record, fresh: true}, nil
}

// comparesRecords reports whether settling it takes a record from the provider.
func (m *Mismatch) comparesRecords() bool {
	return m.Against == AgainstProvider && m.Kind != DisputeLost && !m.IsAboutOrder()
}

// recheck holds an open mismatch against the books as they are now, and against proof if
// that is fresh. It returns the record to act on, or fails if the mismatch is no longer
// the one that was put to the admin.
func (b *book) recheck(m *Mismatch, proof evidence) (evidence, error) {
	shown, p := m.Fingerprint, b.payments[m.Key]
	if proof.fresh {
		if p != nil && p.ChangedAt.After(proof.ReadAt) && !p.ChangedAt.After(b.now) {
			return proof, fault.New(fault.Conflict, "The payment changed while the provider was being asked, so nothing was decided. Try again.")
		}
		b.compareNow(m, proof)
	}
	confirmed := slices.Contains(b.raised, m)
	if m.State == Open && m.comparesRecords() && !confirmed {
		if proof.fresh && !proof.isPaid() {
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
		b.change(p, func() {})
	}
	if err := m.mustBeOpen(); err != nil {
		return proof, err
	}
	if m.Fingerprint != shown {
		return proof, factsChanged(m)
	}
	if unpaid := b.openAgainstProvider(m.Key, NotPaid); unpaid != nil && unpaid != m {
		return proof, fault.New(fault.Conflict, "%s That mismatch must be decided first.", unpaid.Summary)
	}
	return proof, nil
}

// compareNow compares a record however recently the payment changed.
func (b *book) compareNow(m *Mismatch, proof evidence) {
	if p := b.payments[Key{m.Source, proof.PaymentID}]; p != nil {
		proof.ReadAt = p.ChangedAt
	}
	b.compare(m.Source, proof.Record, trust{api: proof.fresh})
}

// recheckStored lets an old record speak only to the mismatch that it raised:
// the payment's other mismatches may rest on newer ones.
func (b *book) recheckStored(m *Mismatch) {
	trial := b.clone()
	trial.compareNow(m, m.storedEvidence())
	if now := trial.mismatches[m.key()]; trial.changedMismatches.seen[now] {
		*m = *now
		b.changedMismatches.add(m)
	}
}

// recheckOrder also counts the payment that the order names, should that payment name no order.
func (b *book) recheckOrder(m *Mismatch, proof evidence) {
	p := b.payments[m.Key]
	if (proof.isPaid() && proof.Report.OrderID == "") || (p != nil && p.Facts.IsPaid() && p.Facts.OrderID == "") {
		b.clear(m.subject, NotPaid)
		return
	}
	b.compareOrder(m.Source, m.OrderID)
}
