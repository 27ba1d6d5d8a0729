package rules

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"tallyhook/internal/payment"
)

// lifeOfAPayment draws the events that a provider could send about one payment of 10 USD.
func lifeOfAPayment(t *rapid.T) []payment.Report {
	var events []payment.Report
	for _, state := range []payment.State{payment.Pending, payment.Confirming, payment.Failed, payment.Expired, payment.Underpaid, payment.Cancelled, payment.Paid, payment.Paid} {
		if rapid.Bool().Draw(t, string(state)) {
			events = append(events, payment.Report{State: state})
		}
	}
	perRefund := rapid.Bool().Draw(t, "refunds have ids")
	for i := range rapid.IntRange(0, 5).Draw(t, "refunds") {
		if perRefund {
			events = append(events, payment.Report{Refunds: payment.Refunds{{ID: fmt.Sprint("re_", i), Money: payment.Money{Amount: payment.MustAmount("2")}, Status: payment.RefundSucceeded}}})
		} else {
			events = append(events, payment.Report{RefundedTotal: payment.MustAmount(fmt.Sprint(2 * (i + 1)))})
		}
	}
	for _, stage := range payment.DisputeStatuses() {
		if rapid.IntRange(0, 4).Draw(t, string(stage)) == 0 {
			events = append(events, payment.Report{Disputes: payment.Disputes{{Status: stage}}})
		}
	}
	events = append(events, payment.Report{})
	for i := range events {
		events[i].PaymentID = "p"
		if rapid.Bool().Draw(t, "names the price") {
			events[i].Price = payment.Money{Amount: payment.MustAmount("10"), Currency: "USD"}
		}
		if rapid.Bool().Draw(t, "names the order") {
			events[i].OrderID = "o"
		}
	}
	return events
}

// endOf applies events to an empty book, and describes where the payment and its money end up.
func endOf(t *rapid.T, events []payment.Report) string {
	b := NewBook(time.Unix(0, 0), Policies{}, Rows{})
	for _, event := range events {
		b.Observe(Observation{Source: "s", Via: ViaWebhook, Report: event})
	}
	p := b.payments[Key{"s", "p"}]
	credits, told, net := 0, 0, map[string]payment.Amount{}
	for _, entry := range b.entries {
		if net[entry.Money.Currency] = net[entry.Money.Currency].Add(entry.Money.Amount); net[entry.Money.Currency].Sign() == 0 {
			delete(net, entry.Money.Currency)
		}
		if entry.Kind == EntryCredit {
			credits++
		}
	}
	for _, message := range b.messages {
		if message.Type == PaymentCredited {
			told++
		}
	}
	wasPaid := slices.ContainsFunc(events, func(event payment.Report) bool { return event.State == payment.Paid })
	if credits > 1 || told != credits || (credits == 1) != wasPaid {
		t.Fatalf("%d credits and %d notifications of one; paid: %t", credits, told, wasPaid)
	}
	view := p.View("")
	view.Version = 0
	described, err := json.Marshal(view)
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint(string(described), net)
}

func TestAnyOrderAndRepetitionOfEventsEndsTheSame(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		if err := flag.Set("rapid.seed", "20261225"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		events := lifeOfAPayment(t)
		want := endOf(t, events)
		for range 10 {
			repeated := append(rapid.SliceOfN(rapid.SampledFrom(events), 0, 10).Draw(t, "repeats"), events...)
			if got := endOf(t, rapid.Permutation(repeated).Draw(t, "arrival")); got != want {
				t.Fatalf("ended as\n%s\nbut in order as\n%s", got, want)
			}
		}
	})
}
