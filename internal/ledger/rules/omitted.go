package rules

import (
	"slices"

	"tallyhook/internal/payment"
)

// An order or a subscription may have thousands of payments, of which an event needs only a few. A book may therefore
// be loaded with a sample of them. Every rule that reads a payment's fellows either reaches the answer that it would
// reach with all of them, or marks the book as incomplete, and the change is then made again on a whole one.

// Omitted says which orders and subscriptions have only a sample of their payments in a book.
type Omitted struct {
	// Orders are by id. Each sample has the payments that hold the order, the one that the order names, and those that are linked to it.
	Orders map[string]OrderSample
	// Subscriptions are by source and subscription id. Each sample has the earliest paid payments, with renewals after all others.
	Subscriptions map[Key]SubscriptionSample
}

// OrderSample says what a sample of an order's payments lacks, beside those that are unpaid or reversed and have no open mismatch.
type OrderSample struct {
	// LacksObjected is set if it lacks some that are held, waiting, or have an open mismatch with the order.
	LacksObjected bool
	// LacksCredited has the kinds of credited payment of which it lacks some.
	LacksCredited []CreditedKind
	// Instalments add up the omitted instalments that count towards the order. It is nil if they were not added up.
	Instalments []InstalmentSum
}

// InstalmentSum is what the instalments of one source and mode come to, in their order's currency.
type InstalmentSum struct {
	Source string
	Test   bool
	Amount payment.Amount
}

// CreditedKind is what the credited payments of an order are sampled by.
type CreditedKind struct {
	Source           string
	Test, Instalment bool
}

// SubscriptionSample says what a sample of a subscription's payments lacks.
type SubscriptionSample struct {
	// LacksObjected is set if it lacks some that are held or waiting.
	LacksObjected bool
	// Last is the latest of the earliest payments, none of which the change is about, so no omitted one precedes it.
	// It is nil if none that is paid was omitted.
	Last *Payment
}

// IsIncomplete reports whether a rule has needed a payment that was omitted. Such a book must not be saved.
func (b *Book) IsIncomplete() bool { return b.incomplete }

func (b *Book) needOmitted(needed bool) { b.incomplete = b.incomplete || needed }

// needOrder is for a rule that reads every payment of an order.
func (b *Book) needOrder(orderID string) {
	_, isSample := b.omitted.Orders[orderID]
	b.needOmitted(isSample)
}

// omittedInstalments is what the omitted payments that are instalments with p add to its order.
func (b *Book) omittedInstalments(p *Payment, orderID string) payment.Amount {
	sums := b.omitted.Orders[orderID].Instalments
	if sums == nil {
		b.needOrder(orderID)
	}
	for _, sum := range sums {
		if sum.Source == p.Source && sum.Test == p.Facts.Test {
			return sum.Amount
		}
	}
	return payment.Amount{}
}

// needRivals is for firstPayment. An omitted payment cannot be the first if p is an instalment with it,
// or if the one that holds the order at its source is p, or counts against p: a holder comes before the rest.
func (b *Book) needRivals(p *Payment, orderID string, isRegistered bool, counted []*Payment) {
	for _, kind := range b.omitted.Orders[orderID].LacksCredited {
		isOwn := kind.Source == p.Source
		cannotCount := (!isOwn && !isRegistered) || (p.Facts.Test && !kind.Test) || (isOwn && p.Facts.Instalment && kind.Instalment && kind.Test == p.Facts.Test)
		holds := func(other *Payment) bool {
			return other.Source == kind.Source && other.Standing == Credited && other.HoldsOrder && other.Facts.OrderID == orderID
		}
		b.needOmitted(!cannotCount && !holds(p) && !slices.ContainsFunc(counted, holds))
	}
}

// needPredecessors is for a rule that has looked in vain for an earlier payment of p's subscription with p's order id.
func (b *Book) needPredecessors(p *Payment) {
	last := b.omitted.Subscriptions[Key{p.Source, p.subscription()}].Last
	if _, isSample := b.omitted.Orders[p.Facts.OrderID]; last == nil || (p.Facts.OrderID != "" && !isSample) {
		return
	}
	b.needOmitted(p.Key != last.Key && !precedes(p, last))
}

// inheritance is all that decides whether a later payment takes the order of its subscription's first.
type inheritance struct {
	first    Key
	orderIDs []string
	borrowed bool
}

func (b *Book) inheritanceIn(subscription Key) inheritance {
	first := b.firstIn(subscription)
	if first == nil {
		return inheritance{}
	}
	return inheritance{first.Key, first.Facts.OrderIDs(), b.borrowsOrderID(first)}
}

func (b *Book) noteInheritances() {
	b.inheritances = make(map[Key]inheritance, len(b.omitted.Subscriptions))
	for subscription := range b.omitted.Subscriptions {
		b.inheritances[subscription] = b.inheritanceIn(subscription)
	}
}

// needPeersIn is for the peers in p's subscription. Settling an omitted one would change
// nothing, unless its order objects to it, or there is now something else for it to inherit.
func (b *Book) needPeersIn(p *Payment) {
	subscription := Key{p.Source, p.subscription()}
	if sample, isSample := b.omitted.Subscriptions[subscription]; isSample {
		was, is := b.inheritances[subscription], b.inheritanceIn(subscription)
		b.needOmitted(sample.LacksObjected || is.first != was.first || is.borrowed != was.borrowed || !slices.Equal(is.orderIDs, was.orderIDs))
	}
}

// needPeersOf is needPeersIn for an order.
func (b *Book) needPeersOf(orderID string) { b.needOmitted(b.omitted.Orders[orderID].LacksObjected) }
