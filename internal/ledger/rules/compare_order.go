package rules

import "slices"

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

// paysOrders reports whether a payment can stand behind an order marked paid. Test money does so only at a source that has no other.
func (b *Book) paysOrders(source string, test bool) bool {
	return !test || b.policies.Sources[source].AllTest
}

// compareOrder raises an order that the merchant's app holds paid or fulfilled with no payment behind it.
func (b *Book) compareOrder(source, orderID string, basis Basis) {
	order := b.orders[orderID]
	b.needOrder(orderID)
	hasPayment := slices.ContainsFunc(b.paymentsOf(orderID), func(p *Payment) bool { return p.Facts.IsPaid() && b.paysOrders(p.Source, p.Facts.Test) })
	if !order.Status.IsPaid() || hasPayment {
		b.clear(OrderSubject(orderID), NotPaid)
		return
	}
	b.raise(Mismatch{
		Kind: NotPaid, Against: AgainstProvider, Subject: OrderSubject(orderID), Key: Key{source, order.PaymentID}, OrderID: orderID,
		Summary: "Order " + orderID + " is marked " + string(order.Status) + " here, but the provider has no paid payment for it.",
		Money:   order.Money, Ours: order.side(), Basis: basis,
	})
}

// clearOrdersPaidBy serves an order that names its payment, when that payment names no order and is not paid here yet.
func (b *Book) clearOrdersPaidBy(source string, records []Record) {
	paid := map[Key]Basis{}
	for _, record := range records {
		if record.isPaid() && record.Report.OrderID == "" && b.paysOrders(source, record.Report.Test) {
			paid[Key{source, record.PaymentID}] = record.basis
		}
	}
	for _, m := range b.mismatches {
		if basis, isPaid := paid[m.Key]; isPaid && m.IsAboutOrder() {
			b.clearBy(basis, m.Subject, NotPaid)
		}
	}
}
