package mismatches_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/sources"
)

// approvalCase arranges one mismatch about the payment paid, of 10 USD.
type approvalCase struct {
	name    string
	kind    rules.MismatchKind
	arrange func(d desk, paid payment.Report)
	// link asks for the payment to be linked to an order of 10 USD.
	link, needsOrders  bool
	books, says, tells string
}

var approvalCases = []approvalCase{
	{
		name: "credit", kind: rules.MissingCredit, books: "credit 10 USD", says: "Credit 10", tells: "payment.credited",
		arrange: func(d desk, paid payment.Report) { d.run(paid) },
	},
	{
		name: "credit what was since refunded in part", kind: rules.MissingCredit,
		books: "credit 10 USD, refund -3 USD", says: "Book a refund of 3", tells: "payment.credited",
		arrange: func(d desk, paid payment.Report) { d.run(paid); d.run(reportRefunded("3", paid)) },
	},
	{
		name: "reverse", kind: rules.NotPaid, books: "credit 10 USD, refund -3 USD, reversal -7 USD", says: "taking back 7", tells: "payment.reversed",
		arrange: func(d desk, paid payment.Report) {
			d.event(reportRefunded("3", paid))
			d.run(reportIn(payment.Expired, paid))
		},
	},
	{
		name: "reverse what the provider lacks", kind: rules.NotPaid, books: "credit 10 USD, reversal -10 USD", says: "Reverse", tells: "payment.reversed",
		arrange: func(d desk, paid payment.Report) { d.replay(paid); d.compare(rules.ViaRun, paid.PaymentID, nil) },
	},
	{
		name: "reverse what was held", kind: rules.NotPaid, says: "so that it is not credited", tells: "payment.reversed",
		arrange: func(d desk, paid payment.Report) {
			d.Order(paid.OrderID, "12", "USD")
			d.event(paid)
			d.run(reportIn(payment.Expired, paid))
		},
	},
	{
		name: "reinstate", kind: rules.MissingCredit, books: "credit 10 USD, reversal -10 USD, reinstatement 10 USD", says: "Reinstate", tells: "payment.credited",
		arrange: func(d desk, paid payment.Report) {
			d.event(paid)
			d.run(reportIn(payment.Expired, paid))
			d.approve(firstAdmin, d.open(rules.NotPaid), "")
			d.run(paid)
		},
	},
	{
		name: "correct the amount", kind: rules.WrongAmount, books: "credit 10 USD, correction -2 USD", says: "taking back 2", tells: "payment.corrected",
		arrange: func(d desk, paid payment.Report) { d.event(paid); d.run(paidUSD(paid.PaymentID, paid.OrderID, "8")) },
	},
	{
		name: "correct the currency", kind: rules.WrongCurrency,
		books: "credit 10 USD, correction -10 USD, correction 10 EUR", says: "EUR", tells: "payment.corrected",
		arrange: func(d desk, paid payment.Report) {
			d.event(paid)
			d.run(apptest.Paid(paid.PaymentID, paid.OrderID, "10", "EUR"))
		},
	},
	{
		name: "book a refund", kind: rules.WrongRefund, books: "credit 10 USD, refund -4 USD", says: "refund of 4", tells: "payment.refunded",
		arrange: func(d desk, paid payment.Report) { d.event(paid); d.run(reportRefunded("4", paid)) },
	},
	{
		name: "take a refund back", kind: rules.WrongRefund, books: "credit 10 USD, refund -4 USD, refund 3 USD", says: "Take back 3", tells: "payment.refunded",
		arrange: func(d desk, paid payment.Report) {
			d.event(reportRefunded("4", paid))
			d.run(reportRefunded("1", paid))
		},
	},
	{
		name: "accept another amount than the order's", kind: rules.WrongAmount, books: "credit 10 USD", says: "Credit 10", tells: "payment.credited",
		arrange: func(d desk, paid payment.Report) { d.Order(paid.OrderID, "12", "USD"); d.event(paid) },
	},
	{
		name: "accept another currency than the order's", kind: rules.WrongCurrency, books: "credit 10 USD", says: "Credit 10", tells: "payment.credited",
		arrange: func(d desk, paid payment.Report) { d.Order(paid.OrderID, "10", "EUR"); d.event(paid) },
	},
	{
		name: "accept a second payment", kind: rules.PaidTwice, books: "credit 10 USD, credit 10 USD", says: "Credit 10", tells: "payment.credited",
		arrange: func(d desk, paid payment.Report) { d.event(paidUSD("earlier", paid.OrderID, "10"), paid) },
	},
	{
		name: "link a second payment", kind: rules.PaidTwice, link: true, books: "credit 10 USD, credit 10 USD", says: "Link the payment", tells: "payment.credited",
		arrange: func(d desk, paid payment.Report) { d.event(paidUSD("earlier", paid.OrderID, "10"), paid) },
	},
	{
		name: "credit without the order", kind: rules.UnknownOrder, needsOrders: true, books: "credit 10 USD", says: "Credit 10", tells: "payment.credited",
		arrange: func(d desk, paid payment.Report) { d.event(paid); d.run(paid) },
	},
	{
		name: "link an unknown order", kind: rules.UnknownOrder, needsOrders: true, link: true, books: "credit 10 USD", says: "Link the payment", tells: "payment.credited",
		arrange: func(d desk, paid payment.Report) { d.event(paid); d.run(paid) },
	},
	{
		name: "credit after review", kind: rules.NeedsReview, books: "credit 10 USD", says: "Credit 10", tells: "payment.credited",
		arrange: func(d desk, paid payment.Report) { paid.Review = "It came late."; d.event(paid) },
	},
	{
		name: "reverse a lost dispute", kind: rules.DisputeLost, books: "credit 10 USD, reversal -10 USD", says: "Reverse", tells: "payment.reversed",
		arrange: func(d desk, paid payment.Report) { d.event(reportDisputed(payment.DisputeLost, paid)) },
	},
	{
		name: "link a flagged payment", kind: rules.Flagged, link: true, books: "credit 10 USD", says: "Add no entry", tells: "payment.updated",
		arrange: func(d desk, paid payment.Report) {
			d.event(paid)
			apptest.Must(d.Decisions.Flag(d.t.Context(), "support@example.com", rules.Key{Source: d.provider.Name, PaymentID: paid.PaymentID}, "Wrong order."))(d.t)
		},
	},
	{
		name: "open an order that nothing paid", kind: rules.NotPaid, says: "as open again", tells: "payment.reversed",
		arrange: func(d desk, paid payment.Report) {
			apptest.Must(d.Orders.Put(d.t.Context(), audit.System, rules.Order{ID: paid.OrderID, Money: paid.Price, Status: rules.OrderPaid}))(d.t)
			d.compare(rules.ViaRun, "", nil, paid.OrderID)
		},
	},
}

func TestApprovingEachKind(t *testing.T) {
	t.Parallel()
	s := openDesk(t)
	for i, c := range approvalCases {
		for _, keyed := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, API key %t", c.name, keyed), func(t *testing.T) {
				name := fmt.Sprint("shop-", i, "-", keyed)
				c.check(newDesk(t, s, name, func(spec *sources.Spec) {
					if !keyed {
						apptest.WithoutKey(spec)
					}
					if c.needsOrders {
						apptest.RequiringOrders(spec)
					}
				}))
			})
		}
	}
}

func (c approvalCase) check(d desk) {
	t, paid, link := d.t, paidUSD("inv", d.provider.Name+"-order", "10"), ""
	if c.link {
		link = d.provider.Name + "-linked"
		d.Order(link, "10", "USD")
	}
	c.arrange(d, paid)
	m, before, toldBefore := d.open(c.kind), d.books(), d.told(c.tells)

	plan := apptest.Must(d.Decisions.Preview(t.Context(), m, link))(t)
	d.wantBooks(before)
	decision := mismatches.Decision{MismatchID: m.ID, Actor: firstAdmin, Reason: "Seen in the cabinet.", OrderID: link, Plan: plan.Digest}
	result := apptest.Must(d.Decisions.Approve(t.Context(), decision))(t)
	if said := strings.Join(result.Effects, " "); !slices.Equal(result.Effects, plan.Effects) || !strings.Contains(said, c.says) {
		t.Errorf("it did %q after showing %q; want both to say %q", said, plan.Effects, c.says)
	}
	d.wantState(m, rules.Approved)
	d.wantBooks(c.books)
	if told := d.told(c.tells) - toldBefore; told != 1 {
		t.Errorf("%d notifications of type %s, want 1", told, c.tells)
	}
	if c.link && d.Payment(d.provider.Name, "inv").Facts.OrderID != link {
		t.Error("the payment was not linked")
	}
	steps := apptest.Must(mismatches.History(t.Context(), d.Pool, m.ID))(t)
	if len(steps) != 1 || steps[0].Actor != firstAdmin || steps[0].Reason != decision.Reason || !slices.Equal(steps[0].Effects, result.Effects) ||
		!slices.Contains(steps[0].Changes(), audit.Change{Field: "mismatch", Before: "open", After: "approved"}) {
		t.Errorf("the audit log holds %+v", steps)
	}

	// Nothing that comes again changes the books or asks again.
	d.wantRefused(secondAdmin, m, link, "already approved by "+string(firstAdmin))
	if m.IsAboutOrder() {
		d.compare(rules.ViaRun, "", nil, paid.OrderID)
	} else {
		d.replay(paid)
		if held, found := d.provider.Get("inv"); found {
			held.Disputes = nil // A list need not mention disputes.
			d.compare(rules.ViaRun, "inv", &held)
		}
	}
	d.wantBooks(c.books)
	if left := d.queue(); len(left) > 0 {
		t.Errorf("still open: %s", left[0].Summary)
	}
}
