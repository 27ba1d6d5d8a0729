package rules

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Either side's reference ties a payment to an order. The provider's order id, or an admin's, is part of the
// payment's facts. An order's payment id may be corrected, so what rests on that alone is kept apart, as a Link.

// Link is an order that names a payment, where neither the provider nor an admin has named that order.
type Link struct {
	Key
	OrderID string
}

// OrderOf returns the order that a payment is checked against: the one with its order id, or failing that the only one linked to it.
func OrderOf(p *Payment, linked []string, orders map[string]Order) (Order, bool) {
	order, registered := orders[p.Facts.OrderID]
	if !registered && len(linked) == 1 {
		order, registered = orders[linked[0]]
	}
	return order, registered
}

func (b *Book) orderOf(p *Payment) (Order, bool) { return OrderOf(p, b.links[p.Key], b.orders) }

func (b *Book) indexLink(link Link) {
	if keys := b.everLinked[link.OrderID]; !slices.Contains(keys, link.Key) {
		b.everLinked[link.OrderID] = append(slices.Clip(keys), link.Key)
	}
}

// paymentsOf returns the payments that have an order's id, and those with another that are checked against it.
func (b *Book) paymentsOf(orderID string) []*Payment {
	payments := slices.Clone(b.byOrder[orderID])
	for _, key := range b.everLinked[orderID] {
		p := b.payments[key]
		if order, _ := b.orderOf(p); order.ID == orderID && p.Facts.OrderID != orderID {
			payments = append(payments, p)
		}
	}
	return payments
}

// borrowsOrderID reports whether the payment has its order id only from an order that names it.
func (b *Book) borrowsOrderID(p *Payment) bool {
	return slices.Contains(b.links[p.Key], p.Facts.OrderID)
}

// link brings a payment's links up to date. It takes one whose order id is its own, and lends it one if it has none.
func (b *Book) link(p *Payment, formerOrderID string) {
	linked := b.ordersNaming(p)
	if len(linked) > 0 {
		b.links[p.Key] = linked
	} else {
		delete(b.links, p.Key)
	}
	for _, orderID := range linked {
		b.indexLink(Link{p.Key, orderID})
	}
	switch {
	case p.Facts.OrderID != "":
	case len(linked) == 1:
		p.Facts.OrderID = linked[0]
	case slices.Contains(linked, formerOrderID):
		p.Facts.OrderID = formerOrderID
	}
}

// ordersNaming returns, sorted, the ids of the orders that name a payment and that it does not name.
func (b *Book) ordersNaming(p *Payment) []string {
	if b.policies.Sources[p.Source].KeyedByOrder {
		return nil
	}
	own := p.Facts.OrderID
	_, hasOrder := b.orders[own]
	// Two providers may number their payments alike, so an order without a source never contradicts one of several.
	sourceMayBeMissing := own == "" || len(b.policies.Sources) <= 1
	var live, cancelled []string
	for _, order := range b.ordersByPayment[p.PaymentID] {
		switch {
		case order.ID == own, !order.allowsSource(p.Source), order.Source == "" && !sourceMayBeMissing:
		case order.Status == OrderCancelled:
			cancelled = append(cancelled, order.ID)
		default:
			live = append(live, order.ID)
		}
	}
	// A shop may cancel an order, and have its payment pay the next one.
	if len(live) > 0 || hasOrder {
		return slices.Sorted(slices.Values(live))
	}
	// A shop that replaces an order to change its status may leave out the payment id, which corrects nothing.
	if former := b.links[p.Key]; len(former) == 1 && former[0] != own {
		if order := b.orders[former[0]]; order.PaymentID == "" && order.allowsSource(p.Source) {
			return former
		}
	}
	return slices.Sorted(slices.Values(cancelled))
}

func (k Key) linksSubject() string { return k.subject("links") }

// checkLinks raises a payment that two registered orders lay claim to, and reports whether that still lacks approval.
func (b *Book) checkLinks(p *Payment) (blocked bool) {
	naming, orders := b.links[p.Key], len(b.links[p.Key])
	own, registered := b.orders[p.Facts.OrderID]
	namesOwn := registered && !b.borrowsOrderID(p)
	if namesOwn {
		orders++
	}
	if orders < 2 || p.Standing == Reversed {
		b.clear(p.linksSubject(), NeedsReview)
		return false
	}
	if namesOwn && own.PaymentID == p.PaymentID {
		// It counts, so that linking the payment to one of the orders that name it leaves the same facts.
		naming = slices.Sorted(slices.Values(append([]string{own.ID}, naming...)))
	}
	ours := Side{State: "named by " + listOrders(naming)}
	summary := "Orders " + listOrders(naming) + " name the same payment, which can pay only one."
	if len(naming) == 1 {
		ours.OrderID, ours.Price = naming[0], b.orders[naming[0]].Money
		summary = "Order " + naming[0] + " names this payment, but the payment is for order " + own.ID + "."
	}
	found := p.mismatch(NeedsReview, AgainstOrder, ours, p.paidSide(), "%s", summary)
	found.Subject = p.linksSubject()
	return b.raise(found).State != Approved
}

// acceptLinks takes an admin's choice of a payment's order as the answer to every other order that names it.
func (b *Book) acceptLinks(p *Payment, approval Approval) {
	if m := b.mismatches[mismatchKey{p.linksSubject(), NeedsReview}]; m != nil && m.State == Open {
		b.close(m, Approved, approval.Actor, approval.Reason)
		m.FirstApprover, m.LinkedOrder = approval.Plan.FirstApprover, approval.OrderID
	}
}

func listOrders(ids []string) string {
	const most = 5
	last := len(ids) - 1
	switch {
	case last == 0:
		return ids[0]
	case last >= most:
		return strings.Join(ids[:most], ", ") + " and others"
	}
	return strings.Join(ids[:last], ", ") + " and " + ids[last]
}

// LinkChanges returns the links that have been made and removed since the book was loaded.
func (b *Book) LinkChanges() (made, removed []Link) {
	return linksMissingFrom(b.storedLinks, b.links), linksMissingFrom(b.links, b.storedLinks)
}

func linksMissingFrom(base, links map[Key][]string) (missing []Link) {
	byID := func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.PaymentID, b.PaymentID), cmp.Compare(a.Source, b.Source))
	}
	for _, key := range slices.SortedFunc(maps.Keys(links), byID) {
		for _, orderID := range links[key] {
			if !slices.Contains(base[key], orderID) {
				missing = append(missing, Link{key, orderID})
			}
		}
	}
	return missing
}

// LinksByPayment returns the ids of the orders that are linked to each payment, sorted.
func LinksByPayment(links []Link) map[Key][]string {
	byPayment := map[Key][]string{}
	for _, link := range links {
		byPayment[link.Key] = append(byPayment[link.Key], link.OrderID)
	}
	for key, orderIDs := range byPayment {
		slices.Sort(orderIDs)
		byPayment[key] = slices.Compact(orderIDs)
	}
	return byPayment
}
