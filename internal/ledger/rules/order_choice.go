package rules

import (
	"cmp"
	"slices"

	"tallyhook/internal/payment"
)

// A provider may have several fields that merchants use for the order id, and some put a customer's id in one of them.
// The first id that a payment is given stands, unless another of its references names a registered order and that one does not.

// chooseOrder gives a payment the order id that its references, or its subscription, point to.
func (b *Book) chooseOrder(p *Payment) {
	if first := b.firstIn(Key{p.Source, p.subscription()}); b.inheritsOrder(p, first) {
		references := payment.Details{}.With(payment.OrderReference, first.Facts.OrderIDs()...)
		p.Facts.OrderID, p.Facts.Details = first.Facts.OrderID, p.Facts.Details.Merge(references.Ranked(payment.Inherited))
	}
	references, own := p.Facts.Details.All(payment.OrderReference), p.ownReferences()
	if p.Facts.Renewal && len(own) > 0 {
		// A shop that makes an order for each renewal means that one, and not the order that began the subscription.
		if slices.Contains(references[len(own):], p.Facts.OrderID) {
			p.Facts.OrderID = ""
		}
		references = own
	}
	if len(references) > 0 {
		p.Facts.OrderID = cmp.Or(b.firstRegistered(p.Facts.OrderID), b.firstRegistered(references...), p.Facts.OrderID, references[0])
	}
}

func (b *Book) firstRegistered(orderIDs ...string) string {
	for _, id := range orderIDs {
		if _, registered := b.orders[id]; registered {
			return id
		}
	}
	return ""
}

// ownReferences are the order references that the payment does not have from its subscription. They rank before those that it does.
func (p *Payment) ownReferences() (references []string) {
	for _, detail := range p.Facts.Details {
		if detail.Kind == payment.OrderReference && detail.Rank != payment.Inherited {
			references = append(references, detail.Value)
		}
	}
	return references
}

// assignOrder takes an admin's word for a payment's order, which no reference may then displace.
func (p *Payment) assignOrder(orderID string) {
	if p.Facts.OrderID = orderID; p.Facts.Details.Best(payment.OrderReference) != "" {
		p.Facts.Details = p.Facts.Details.With(payment.OrderReference, orderID)
	}
}

// Describe adds what an event that moves no money says of a payment, and settles it, since that may name its order or its subscription.
func (b *Book) Describe(key Key, report payment.Report, upgrading bool) {
	b.origin = origin{via: ViaWebhook, upgrading: upgrading}
	p := b.payments[key]
	b.change(p, func() { p.Facts = p.Facts.WithDetailsOf(report) })
}
