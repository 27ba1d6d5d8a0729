package ledger_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/app"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

var crowdSeeds = flag.Int("crowd-seeds", 1, "how many histories to play for each sort of order with many payments")

// crowd is a way in which one order or subscription comes to have many payments.
type crowd struct {
	name string
	// shape turns a plain payment of the order into the nth of the crowd.
	shape func(report *payment.Report, n int)
	// price is that of the order, if it is registered.
	price string
}

func subscribe(report *payment.Report, n int) {
	report.Details = report.Details.With(payment.SubscriptionID, "sub-"+report.OrderID).With(payment.InvoiceID, fmt.Sprint("in_", report.OrderID, n))
}

func crowds() []crowd {
	renew := func(report *payment.Report, n int) { subscribe(report, n); report.Renewal = n > 0 }
	return []crowd{
		{name: "paid-twice", price: "10", shape: func(*payment.Report, int) {}},
		{name: "wrong-amount", price: "11", shape: func(*payment.Report, int) {}},
		{name: "attempts", shape: func(report *payment.Report, _ int) { report.State = payment.Failed }},
		{name: "deposits", shape: func(report *payment.Report, _ int) { report.Kind = payment.Deposit }},
		{name: "renewals", price: "10", shape: renew},
		{name: "unmarked-renewals", price: "10", shape: subscribe},
		{name: "renewals-naming-no-order", shape: func(report *payment.Report, n int) {
			if renew(report, n); n > 0 {
				report.OrderID = ""
			}
		}},
		{name: "renewals-with-own-orders", shape: func(report *payment.Report, n int) {
			renew(report, n)
			report.OrderID += fmt.Sprint("-", n)
		}},
		{name: "donations", shape: func(report *payment.Report, _ int) { report.Instalment = true }},
		{name: "instalments", price: "1000000", shape: func(report *payment.Report, _ int) { report.Instalment = true }},
	}
}

func (c crowd) payment(orderID string, n int) rules.Observation {
	report := apptest.Paid(fmt.Sprint(orderID, "/", n), orderID, "10", "USD")
	report.PaidAt = time.Date(2025, 1, 1, n, 0, 0, 0, time.UTC)
	c.shape(&report, n)
	return rules.Observation{Source: "shop", Via: rules.ViaWebhook, Report: report}
}

type books struct {
	*apptest.Server
	t testing.TB
}

func openBooks(t testing.TB) books {
	now := time.Now()
	server := apptest.Start(t, func(_ *app.Config, environment *app.Environment) { environment.Now = func() time.Time { return now } })
	server.Connect("shop", "cryptomerchant", apptest.WithoutKey)
	server.Connect("other", "cryptomerchant", apptest.WithoutKey)
	return books{server, t}
}

func (b books) apply(events ...rules.Observation) {
	b.t.Helper()
	expect.NoError(b.t, pgx.BeginFunc(b.t.Context(), b.Pool, func(tx pgx.Tx) error {
		_, err := b.Ledger.Apply(b.t.Context(), tx, events)
		return err
	}))
}

// fill books the payments of a crowd from first up to end.
func (b books) fill(c crowd, orderID string, first, end int) {
	if c.price != "" {
		b.Order(orderID, c.price, "USD")
	}
	var events []rules.Observation
	for n := first; n < end; n++ {
		events = append(events, c.payment(orderID, n))
	}
	for batch := range slices.Chunk(events, 500) {
		b.apply(batch...)
	}
}

// applyBothWays wants from Apply, which samples, just what a whole book gives.
func (b books) applyBothWays(orderID string, events []rules.Observation) {
	b.t.Helper()
	ctx := b.t.Context()
	describe := func(tx pgx.Tx, outcomes []rules.Outcome) []string {
		return append(apptest.Must(postgres.Collect(ctx, tx, pgx.RowTo[string], `
			SELECT concat_ws(' ', source, payment_id, order_id, standing, holds_order, version, credited_amount, facts) FROM payments WHERE payment_id ^@ $1
			UNION ALL
			SELECT concat_ws(' ', subject, kind, state, summary) FROM mismatches WHERE payment_id ^@ $1 ORDER BY 1`, orderID+"/"))(b.t), fmt.Sprint(outcomes))
	}
	tx := apptest.Must(b.Pool.Begin(ctx))(b.t)
	defer tx.Rollback(ctx)
	expect.NoError(b.t, ledger.Lock(ctx, tx))

	trial := apptest.Must(tx.Begin(ctx))(b.t)
	var scope ledger.Scope
	for _, seen := range events {
		scope.AddRecord(seen.Source, rules.Record{PaymentID: seen.Report.PaymentID, Report: &seen.Report})
	}
	whole := apptest.Must(b.Ledger.LockBook(ctx, trial, scope))(b.t)
	var outcomes []rules.Outcome
	for _, seen := range events {
		outcomes = append(outcomes, whole.Observe(seen))
	}
	expect.NoError(b.t, b.Ledger.Save(ctx, trial, whole))
	want := describe(trial, outcomes)
	expect.NoError(b.t, trial.Rollback(ctx))

	got := describe(tx, apptest.Must(b.Ledger.Apply(ctx, tx, events))(b.t))
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			b.t.Fatalf("%s, after %+v:\n got %s\nwant %s", orderID, events, got[min(i, len(got)-1)], want[min(i, len(want)-1)])
		}
	}
	expect.NoError(b.t, tx.Commit(ctx))
}

// oddEvent is about a payment of the crowd, new or known, that may differ from its fellows in any way that the rules heed.
func oddEvent(random *rand.Rand, c crowd, orderID string) rules.Observation {
	n := []int{random.IntN(3), random.IntN(70)}[min(random.IntN(4), 1)]
	seen := c.payment(orderID, n)
	report := &seen.Report
	for range random.IntN(3) {
		[]func(){
			func() { seen.Source = "other" },
			func() { report.State = payment.Paid },
			func() { report.Test = true },
			func() { report.Price.Amount = payment.Zero() },
			func() { report.Renewal = !report.Renewal },
			func() { report.Instalment = !report.Instalment },
			func() { report.Details, report.Kind = nil, "" },
			func() { report.OrderID = "" },
			func() { report.OrderID = orderID },
			func() { report.Details = report.Details.With(payment.OrderReference, orderID, "registered") },
			func() { report.PaidAt = report.PaidAt.AddDate(0, -1, 0) },
			func() { report.PaymentID += "-again" },
			func() { report.FullyRefunded = true },
			func() { report.Review = "Look at it." },
			func() { report.Price.Currency = "EUR" },
			// The provider's API denies the payment.
			func() { seen.AskedAt = time.Now() },
		}[random.IntN(16)]()
	}
	return seen
}

func TestASampleOfManyPaymentsGivesTheSameBooksAsAll(t *testing.T) {
	t.Parallel()
	b := openBooks(t)
	b.Order("registered", "10", "USD")
	for seed := range *crowdSeeds {
		nearlyPaid := crowd{name: "last-instalments", price: "460", shape: func(report *payment.Report, _ int) { report.Instalment = true }}
		for i, c := range append(crowds(), nearlyPaid) {
			random, orderID := rand.New(rand.NewPCG(uint64(seed), uint64(i))), fmt.Sprint(c.name, "-seed", seed)
			b.fill(c, orderID, random.IntN(3), 45)
			for range 6 {
				events := make([]rules.Observation, 1+random.IntN(3))
				for i := range events {
					events[i] = oddEvent(random, c, orderID)
				}
				b.applyBothWays(orderID, events)
			}
		}
	}
}

func TestAnEventDoesNotLoadEveryPaymentOfItsOrder(t *testing.T) {
	t.Parallel()
	b := openBooks(t)
	for _, c := range crowds() {
		b.fill(c, c.name, 0, 50)
		// Loading this one would fail.
		b.Exec(`UPDATE payments SET booked = '[]' WHERE payment_id = $1`, c.name+"/49")
		b.apply(c.payment(c.name, 50))
	}
}

// BenchmarkEventOfACrowdedOrder books one more payment, in a transaction of its own, for an order that has 10 or 8,000.
func BenchmarkEventOfACrowdedOrder(b *testing.B) {
	for _, c := range crowds() {
		for _, size := range []int{10, 8000} {
			b.Run(fmt.Sprint(c.name, "/", size), func(b *testing.B) {
				open := openBooks(b)
				open.fill(c, "order", 0, size)
				for b.Loop() {
					tx := apptest.Must(open.Pool.Begin(b.Context()))(b)
					apptest.Must(open.Ledger.Apply(b.Context(), tx, []rules.Observation{c.payment("order", size)}))(b)
					expect.NoError(b, tx.Rollback(b.Context()))
				}
			})
		}
	}
}
