package rules

import (
	"cmp"
	"iter"
	"slices"

	"tallyhook/internal/payment"
)

// A subscription is ordered once and paid many times. Its first payment is checked against the order.
// Each later one repeats the order's id, perhaps at another price, and is a credit of its own.

func (p *Payment) subscription() string { return p.Facts.Details.Best(payment.SubscriptionID) }

func (p *Payment) invoice() string { return p.Facts.Details.Best(payment.InvoiceID) }

func (b *Book) indexSubscription(p *Payment) {
	if key := (Key{p.Source, p.subscription()}); key.PaymentID != "" && !slices.Contains(b.subscriptions[key], p.Key) {
		b.subscriptions[key] = append(slices.Clip(b.subscriptions[key]), p.Key)
	}
}

// paymentsIn yields the payments of a subscription, which is named by its source and its id.
func (b *Book) paymentsIn(subscription Key) iter.Seq[*Payment] {
	return func(yield func(*Payment) bool) {
		for _, key := range b.subscriptions[subscription] {
			if !yield(b.payments[key]) {
				return
			}
		}
	}
}

// arePeriods reports whether two payments are for different periods of one subscription. Two for one invoice are not.
func arePeriods(a, b *Payment) bool {
	return a != b && a.Source == b.Source && a.subscription() != "" && a.subscription() == b.subscription() && (a.invoice() == "" || a.invoice() != b.invoice())
}

// precedes reports whether a was paid for an earlier period of b's subscription.
func precedes(a, b *Payment) bool {
	if !a.Facts.IsPaid() || !arePeriods(a, b) {
		return false
	}
	if a.Facts.Renewal != b.Facts.Renewal {
		return b.Facts.Renewal
	}
	return !b.Facts.IsPaid() || comparePaid(a, b) < 0
}

// isLaterRenewal serves a provider that does not name the subscription in its first payment, whose news may come after a renewal's.
func isLaterRenewal(renewal, first *Payment) bool {
	return renewal.Facts.Renewal && !first.Facts.Renewal && comparePaid(first, renewal) < 0
}

func comparePaid(a, b *Payment) int {
	return cmp.Or(a.Facts.PaidDate().Compare(b.Facts.PaidDate()), a.FirstSeenAt.Compare(b.FirstSeenAt), cmp.Compare(a.PaymentID, b.PaymentID))
}

// isTrial reports whether the payment begins a subscription with nothing to pay. The order's price is then that of the next payment.
func (p *Payment) isTrial() bool { return p.subscription() != "" && p.isFree() }

func (p *Payment) isFree() bool { return p.Worth().Amount.Known() && p.Worth().Amount.Sign() == 0 }

// renews reports whether the payment continues a subscription, so that its order, if it names one, was another payment's to pay.
func (b *Book) renews(p *Payment) bool {
	order, _ := b.orderOf(p)
	if order.PaymentID == p.PaymentID {
		return false
	}
	followsTrial := false
	for other := range b.paymentsIn(Key{p.Source, p.subscription()}) {
		if other.Facts.OrderID != p.Facts.OrderID || !precedes(other, p) {
			continue
		}
		if !other.isTrial() || order.Amount.Sign() == 0 {
			return true
		}
		followsTrial = true
	}
	b.needPredecessors(p)
	// The first payment may be yet to arrive, or from before these books.
	return p.Facts.Renewal && !followsTrial && len(p.ownReferences()) == 0
}

// firstIn returns the payment that began a subscription, or nil.
func (b *Book) firstIn(subscription Key) (first *Payment) {
	for other := range b.paymentsIn(subscription) {
		if !other.Facts.Renewal && other.Facts.IsPaid() && (first == nil || precedes(other, first)) {
			first = other
		}
	}
	return first
}

// inheritsOrder reports whether p is to take the order id of its subscription's first payment. It is if it names no order, because
// only the checkout did, or if it repeats a reference that has lost there to another one or to an admin's link.
func (b *Book) inheritsOrder(p, first *Payment) bool {
	if first == nil || first.Facts.OrderID == "" || first.Facts.OrderID == p.Facts.OrderID || b.borrowsOrderID(first) || !precedes(first, p) {
		return false
	}
	named := cmp.Or(p.Facts.OrderID, p.Facts.Details.Best(payment.OrderReference))
	return (named == "" || slices.Contains(first.Facts.OrderIDs(), named)) && len(p.ownReferences()) == 0 && len(b.ordersNaming(p)) == 0
}
