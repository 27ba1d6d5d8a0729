package rules

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/payment"
)

func dollars(amount string) payment.Money {
	return payment.Money{Amount: payment.MustAmount(amount), Currency: "USD"}
}

// paidIn is a payment for an order, made in a month of 2026.
func paidIn(month int, id, orderID, amount string) payment.Report {
	return payment.Report{PaymentID: id, OrderID: orderID, State: payment.Paid, Price: dollars(amount), PaidAt: time.Date(2026, time.Month(month), 1, 0, 0, 0, 0, time.UTC)}
}

func of(subscription string, report payment.Report) payment.Report {
	report.Details = report.Details.With(payment.SubscriptionID, subscription).With(payment.InvoiceID, "in_"+report.PaymentID)
	return report
}

func renewal(report payment.Report) payment.Report {
	report.Renewal = true
	return of("sub", report)
}

func instalment(report payment.Report) payment.Report {
	report.Instalment = true
	return report
}

func inTestMode(report payment.Report) payment.Report {
	report.Test = true
	return report
}

func referring(report payment.Report, references ...string) payment.Report {
	report.Details = report.Details.With(payment.OrderReference, references...)
	return report
}

func inheriting(report payment.Report, references ...string) payment.Report {
	report.Details = report.Details.Merge(payment.Details{}.With(payment.OrderReference, references...).Ranked(payment.Inherited))
	return report
}

// describeBook gives each payment's order, standing and open mismatches.
func describeBook(b *Book) string {
	var lines []string
	for _, p := range b.payments {
		line := fmt.Sprint(p.PaymentID, ":", p.Facts.OrderID, " ", p.Standing)
		for _, kind := range MismatchKinds() {
			if m := b.mismatches[mismatchKey{p.subject(AgainstOrder), kind}]; m != nil && m.State == Open {
				line += " " + string(kind)
			}
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

func TestPaymentsThatShareAnOrder(t *testing.T) {
	order := func(id, amount string) Order { return Order{ID: id, Money: dollars(amount), Status: OrderOpen} }
	for _, c := range []struct {
		name     string
		orders   []Order
		required bool
		events   []payment.Report
		// inOrder is set where the first to arrive is credited, and the other held.
		inOrder bool
		want    string
	}{
		{name: "renewals repeat the order id at any price", orders: []Order{order("A", "50")},
			events: []payment.Report{of("sub", paidIn(1, "p1", "A", "50")), renewal(paidIn(2, "p2", "A", "50")), renewal(paidIn(3, "p3", "A", "55"))},
			want:   "p1:A credited, p2:A credited, p3:A credited"},
		{name: "a test payment and a live one do not pay an order twice", orders: []Order{order("A", "50")},
			events: []payment.Report{paidIn(1, "live", "A", "50"), inTestMode(paidIn(2, "test", "A", "50"))},
			want:   "live:A credited, test:A credited"},
		{name: "two live ones still do", orders: []Order{order("A", "50")}, inOrder: true,
			events: []payment.Report{inTestMode(paidIn(1, "test", "A", "50")), paidIn(2, "p1", "A", "50"), paidIn(3, "p2", "A", "50")},
			want:   "p1:A credited, p2:A held paid_twice, test:A credited"},
		{name: "a provider need not mark them", orders: []Order{order("A", "50")},
			events: []payment.Report{of("sub", paidIn(1, "p1", "A", "50")), of("sub", paidIn(2, "p2", "A", "55"))},
			want:   "p1:A credited, p2:A credited"},
		{name: "the first payment is still checked", orders: []Order{order("A", "50")},
			events: []payment.Report{of("sub", paidIn(1, "p1", "A", "5")), renewal(paidIn(2, "p2", "A", "50"))},
			want:   "p1:A held amount, p2:A credited"},
		{name: "a renewal takes the order of the checkout, and waits for none", orders: []Order{order("A", "50")}, required: true,
			events: []payment.Report{of("sub", paidIn(1, "p1", "A", "50")), renewal(paidIn(2, "p2", "", "60")), of("other", renewal(paidIn(2, "q", "", "9")))},
			want:   "p1:A credited, p2:A credited, q: credited"},
		{name: "a renewal with an order of its own is checked against it", orders: []Order{order("A", "50"), order("B", "50")},
			events: []payment.Report{of("sub", paidIn(1, "p1", "A", "50")), referring(renewal(paidIn(2, "p2", "B", "5")), "B")},
			want:   "p1:A credited, p2:B held amount"},
		{name: "a renewal follows the reference that won at the checkout", orders: []Order{order("A", "50")},
			events: []payment.Report{referring(of("sub", paidIn(1, "p1", "ada", "50")), "ada", "A"), inheriting(renewal(paidIn(2, "p2", "ada", "60")), "ada")},
			want:   "p1:A credited, p2:A credited"},
		{name: "but not once the subscription names another order", orders: []Order{order("A", "50")},
			events: []payment.Report{referring(of("sub", paidIn(1, "p1", "A", "50")), "A"), inheriting(renewal(paidIn(2, "p2", "B", "60")), "B")},
			want:   "p1:A credited, p2:B credited"},
		{name: "an instalment of unknown amount is not worth the whole order", orders: []Order{order("A", "100")},
			events: []payment.Report{{PaymentID: "i1", OrderID: "A", State: payment.Paid, Instalment: true}, {PaymentID: "i2", OrderID: "A", State: payment.Paid, Instalment: true}},
			want:   "i1:A held amount, i2:A held amount"},
		{name: "an instalment that was marked invalid pays nothing", orders: []Order{order("A", "100")}, inOrder: true,
			events: []payment.Report{
				instalment(paidIn(1, "i1", "A", "30")), {PaymentID: "i1", State: payment.Failed, Manual: true}, instalment(paidIn(2, "i2", "A", "70")),
			}, want: "i1:A held amount, i2:A held amount"},
		{name: "the subscription began before the books", orders: []Order{{ID: "A", Money: dollars("50"), Status: OrderFulfilled, PaymentID: "p1"}},
			events: []payment.Report{renewal(paidIn(9, "p9", "A", "60"))}, want: "p9:A credited"},
		{name: "a trial is followed by the order's price", orders: []Order{order("A", "50")},
			events: []payment.Report{of("sub", paidIn(1, "cs", "A", "0")), renewal(paidIn(2, "p1", "", "50")), renewal(paidIn(3, "p2", "", "50"))},
			want:   "cs:A credited, p1:A credited, p2:A credited"},
		{name: "and not by another", orders: []Order{order("A", "50")}, inOrder: true,
			events: []payment.Report{of("sub", paidIn(1, "cs", "A", "0")), renewal(paidIn(2, "p1", "", "5"))},
			want:   "cs:A credited, p1:A held amount"},
		{name: "a renewal after the order was cancelled goes to a person",
			orders: []Order{{ID: "A", Money: dollars("50"), Status: OrderCancelled, UpdatedAt: time.Date(2026, 2, 15, 0, 0, 0, 0, time.UTC)}},
			events: []payment.Report{renewal(paidIn(2, "p2", "A", "50")), renewal(paidIn(3, "p3", "A", "50"))},
			want:   "p2:A credited, p3:A credited cancelled_order"},
		{name: "two subscriptions for one order pay it twice", inOrder: true,
			events: []payment.Report{of("sub", paidIn(1, "p1", "A", "50")), of("other", paidIn(1, "p2", "A", "50"))},
			want:   "p1:A credited, p2:A held paid_twice"},
		{name: "a trial that came to nothing has not paid the order", orders: []Order{order("A", "50")}, inOrder: true,
			events: []payment.Report{of("sub", paidIn(1, "cs", "A", "0")), of("other", paidIn(2, "p1", "A", "50"))},
			want:   "cs:A credited, p1:A credited"},
		{name: "instalments need no order",
			events: []payment.Report{instalment(paidIn(1, "i1", "A", "30")), instalment(paidIn(2, "i2", "A", "70"))}, want: "i1:A credited, i2:A credited"},
		{name: "instalments that add up", orders: []Order{order("A", "100")},
			events: []payment.Report{instalment(paidIn(1, "i1", "A", "30")), instalment(paidIn(2, "i2", "A", "50")), instalment(paidIn(3, "i3", "A", "20"))},
			want:   "i1:A credited, i2:A credited, i3:A credited"},
		{name: "instalments that fall short", orders: []Order{order("A", "100")},
			events: []payment.Report{instalment(paidIn(1, "i1", "A", "30")), instalment(paidIn(2, "i2", "A", "50"))}, want: "i1:A held amount, i2:A held amount"},
		{name: "an instalment too many", orders: []Order{order("A", "100")}, inOrder: true,
			events: []payment.Report{instalment(paidIn(2, "i1", "A", "30")), instalment(paidIn(3, "i2", "A", "70")), instalment(paidIn(1, "i3", "A", "30"))},
			want:   "i1:A credited, i2:A credited, i3:A held amount"},
		{name: "an instalment of an order that was paid whole", inOrder: true,
			events: []payment.Report{paidIn(1, "p", "A", "100"), instalment(paidIn(2, "i1", "A", "30"))}, want: "i1:A held paid_twice, p:A credited"},
		{name: "the reference that is registered wins", orders: []Order{order("A", "10"), order("B", "10")},
			events: []payment.Report{
				referring(paidIn(1, "p1", "ada", "10"), "ada"), referring(paidIn(1, "p1", "A", "10"), "A"),
				referring(paidIn(2, "p2", "ada", "10"), "ada"), referring(paidIn(2, "p2", "B", "10"), "B"),
			}, want: "p1:A credited, p2:B credited"},
	} {
		orders, random := map[string]Order{}, rand.New(rand.NewPCG(16, 1))
		for _, order := range c.orders {
			orders[order.ID] = order
		}
		for range 40 {
			b := NewBook(time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC), Policies{Sources: map[string]Source{"s": {OrdersRequired: c.required}}}, Rows{Orders: orders})
			var arrival []string
			for _, event := range c.events {
				b.Observe(Observation{Source: "s", Via: ViaWebhook, Report: event})
				arrival = append(arrival, event.PaymentID)
			}
			if got := describeBook(b); got != c.want || len(b.entries) != strings.Count(got, "credited") {
				t.Errorf("%s, arriving as %v: %d entries and %q, want %q", c.name, arrival, len(b.entries), got, c.want)
				break
			}
			if !c.inOrder {
				random.Shuffle(len(c.events), func(i, j int) { c.events[i], c.events[j] = c.events[j], c.events[i] })
			}
		}
	}
}

// An earlier release stored these without their orders, or under a customer's id.
func TestARunTellsEachPaymentsPurposeOnce(t *testing.T) {
	now := time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		stored, read []payment.Report
		want         string
	}{
		"the order of a subscription": {
			[]payment.Report{of("sub", paidIn(1, "p1", "", "10")), of("sub", paidIn(2, "p2", "", "10"))},
			[]payment.Report{of("sub", paidIn(1, "p1", "A", "10")), renewal(paidIn(2, "p2", "", "10"))},
			"payment.updated p1 A false, payment.updated p2 A true",
		},
		"a customer's second order": {
			[]payment.Report{paidIn(1, "p1", "ada", "10"), paidIn(2, "p2", "ada", "10")},
			[]payment.Report{referring(paidIn(1, "p1", "ada", "10"), "ada", "A"), referring(paidIn(2, "p2", "ada", "10"), "ada", "B")},
			"payment.updated p1 A false, payment.credited p2 B false",
		},
		"only that it was a renewal": {[]payment.Report{of("sub", paidIn(2, "p2", "", "10"))}, []payment.Report{renewal(paidIn(2, "p2", "", "10"))}, ""},
	} {
		orders := map[string]Order{"A": {ID: "A", Money: dollars("10")}, "B": {ID: "B", Money: dollars("10")}}
		b := NewBook(now, Policies{Sources: map[string]Source{"s": {AutoRepair: true}}}, Rows{Orders: orders})
		for _, report := range c.stored {
			b.Observe(Observation{Source: "s", Via: ViaWebhook, Report: report})
		}
		b.now, b.messages = now.Add(time.Hour), nil
		run := Comparison{Source: "s", Via: ViaRun}
		for _, report := range c.read {
			run.Records = append(run.Records, Record{PaymentID: report.PaymentID, Report: &report, ReadAt: now.Add(time.Minute)})
		}
		_, err := b.Compare(run)
		var told []string
		for _, m := range b.messages {
			told = append(told, fmt.Sprint(m.Type, " ", m.Payment.PaymentID, " ", m.Payment.OrderID, " ", m.Payment.Renewal))
		}
		if got := strings.Join(told, ", "); err != nil || got != c.want {
			t.Errorf("%s: the app was told %q, want %q: %v", name, got, c.want, err)
		}
	}
}

func TestRenewalsFollowAnAdminsLink(t *testing.T) {
	orders := map[string]Order{"A": {ID: "A", Money: dollars("70")}, "B": {ID: "B", Money: dollars("50")}}
	b := NewBook(time.Date(2026, 12, 1, 0, 0, 0, 0, time.UTC), Policies{Sources: map[string]Source{"s": {}}}, Rows{Orders: orders})
	b.Observe(Observation{Source: "s", Report: referring(of("sub", paidIn(1, "p1", "A", "50")), "A")})
	b.Observe(Observation{Source: "s", Report: inheriting(renewal(paidIn(2, "p2", "A", "50")), "A")})
	first, firstEntry, firstMessage := b.payments[Key{"s", "p1"}], len(b.entries), len(b.messages)
	m := b.mismatches[mismatchKey{first.subject(AgainstOrder), WrongAmount}]
	b.change(first, func() { b.remedy(m, first, Evidence{}, "B") })
	if effects := strings.Join(b.describe(m, b.entries[firstEntry:], b.messages[firstMessage:]), " "); !strings.Contains(effects, "later payments (1)") {
		t.Errorf("the admin is not told of the renewal: %s", effects)
	}
	b.Observe(Observation{Source: "s", Report: inheriting(renewal(paidIn(3, "p3", "A", "50")), "A")})
	if got, want := describeBook(b), "p1:B credited, p2:B credited, p3:B credited"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
