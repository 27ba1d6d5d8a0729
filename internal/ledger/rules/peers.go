package rules

import (
	"slices"
	"time"

	"tallyhook/internal/payment"
)

// A payment's peers are those whose order or standing depends on it: the other payments of its subscription, and of its order.
// Settling one never leads on to its own peers, which are the same payments.

// notePeers remembers the peers that a change to a payment bears on.
func (b *Book) notePeers(before, p *Payment) {
	var peers []*Payment
	movedOrder := before.Facts.OrderID != p.Facts.OrderID
	if movedOrder && slices.Contains(p.Facts.Details.All(payment.OrderReference), before.Facts.OrderID) {
		// They were second to this payment, under what has turned out to be no order's id.
		peers = b.byOrder[before.Facts.OrderID]
		b.needPeersOf(before.Facts.OrderID)
	}
	isNews := movedOrder || before.Standing != p.Standing || !before.Worth().Equal(p.Worth()) ||
		before.subscription() != p.subscription() || before.Facts.Renewal != p.Facts.Renewal || before.Facts.Instalment != p.Facts.Instalment
	// An instalment that is held as it arrives releases no other.
	if isNews && (p.subscription() != "" || (p.Facts.Instalment && (before.Facts.IsPaid() || p.Standing == Credited))) {
		peers = slices.Concat(peers, slices.Collect(b.paymentsIn(Key{p.Source, p.subscription()})), b.byOrder[p.Facts.OrderID])
		b.needPeersIn(p)
		b.needPeersOf(p.Facts.OrderID)
		b.needPeersOf(before.Facts.OrderID)
	}
	for _, other := range peers {
		if other != p {
			b.peers.add(other)
		}
	}
}

// settlePeers gives the noted peers their orders, and then settles those that an order stands in the way of.
func (b *Book) settlePeers() {
	peers, firsts := b.peers.rows, map[Key]*Payment{}
	b.peers = orderedSet[*Payment]{}
	changedAt := make([]time.Time, len(peers))
	for i, p := range peers {
		changedAt[i] = p.ChangedAt
		subscription := Key{p.Source, p.subscription()}
		if _, known := firsts[subscription]; !known {
			firsts[subscription] = b.firstIn(subscription)
		}
		namesRegistered := b.firstRegistered(p.Facts.OrderID) == "" && b.firstRegistered(p.Facts.Details.All(payment.OrderReference)...) != ""
		if b.inheritsOrder(p, firsts[subscription]) || (namesRegistered && b.isObjectedTo(p)) {
			b.changeAlone(p, func() {})
		}
	}
	for i, p := range peers {
		if b.isObjectedTo(p) {
			b.finishChange(p, *p, len(b.entries))
		}
		// The provider has said nothing new of a peer, so a record of it that a run has read is still good.
		p.ChangedAt = changedAt[i]
	}
}

// isObjectedTo reports whether the payment's order stands in its way, or has raised a mismatch against it.
func (b *Book) isObjectedTo(p *Payment) bool {
	if p.Standing == Held || p.Standing == Waiting {
		return true
	}
	subject := p.subject(AgainstOrder)
	return len(b.mismatches) > 0 && slices.ContainsFunc(MismatchKinds(), func(kind MismatchKind) bool {
		m := b.mismatches[mismatchKey{subject, kind}]
		return m != nil && m.State == Open
	})
}
