package reconcile_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reconcile"
)

// netOf adds up a source's entries.
func (r rig) netOf(source string) (net payment.Amount) {
	for _, entry := range r.Entries(ledger.EntryFilter{Source: source}) {
		net = net.Add(entry.Money.Amount)
	}
	return net
}

// refundedOn adds a refund that was made some time ago.
func refundedOn(sale payment.Report, id, amount string, age time.Duration) payment.Report {
	sale.At = time.Now().Add(-age).Truncate(time.Second)
	sale.Refunds = append(sale.Refunds, payment.Refund{ID: id, Money: payment.Money{Amount: payment.MustAmount(amount)}, Status: payment.RefundSucceeded})
	return sale
}

func subscribed(sale payment.Report) payment.Report {
	sale.Details = sale.Details.With(payment.SubscriptionID, "I-"+sale.PaymentID)
	return sale
}

func TestPayPalRuns(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	run := func(name string, test func(r rig, name string)) {
		t.Run(name, func(t *testing.T) { test(rig{server, t}, name) })
	}
	own := func(name string, sale payment.Report) payment.Report {
		sale.OrderID += name
		return sale
	}

	run("lag", func(r rig, name string) {
		account, edge := r.Connect(name, "paypal"), time.Now().Add(-3*time.Hour).Truncate(time.Second)
		account.ListUntil(edge)
		account.Send(own(name, oldSale("HEARD", time.Hour)))
		account.Put(own(name, oldSale("LISTED", 4*time.Hour)), own(name, oldSale("RECENT", 2*time.Hour)))
		first := r.complete(name)
		r.expectFindings(first, "repaired missing_credit LISTED")
		spans := apptest.Must(payouts.Spans(r.t.Context(), r.Pool, name))(r.t)
		covered := apptest.Must(reconcile.Coverage(r.t.Context(), r.Pool, name, listing.Range{}))(r.t)
		if len(spans) != 1 || !spans[0].To.Equal(edge) || !covered[0].To.Equal(edge) || !strings.Contains(first.Notes()[0], "lists ended at") {
			r.t.Errorf("the run vouches for %v and %v, with the notes %q", spans, covered, first.Notes())
		}
		account.ListUntil(time.Time{})
		r.expectFindings(r.complete(name), "repaired missing_credit RECENT")
		equal(r.t, "movements", r.Scalar(`SELECT count(*) FROM movements WHERE source = $1 AND kind = 'payment'`, name), 3)
	})

	run("missed", func(r rig, name string) {
		account := r.Connect(name, "paypal")
		renewal, disputed := own(name, subscribed(oldSale("S1", 40*day))), own(name, oldSale("C1", 50*day))
		account.Send(renewal, disputed)
		renewal = refundedOn(refundedOn(renewal, "R1", "1.00", 2*day), "R2", "2.00", day)
		disputed.At, disputed.Disputes = time.Now().Add(-day), payment.Disputes{{Status: payment.DisputeLost}}
		account.Put(renewal, disputed)
		r.expectFindings(r.complete(name), "repaired refund S1", "open dispute_lost C1")
		r.approveAll(name)
		r.expectFindings(r.complete(name))
		equal(r.t, "the net", r.netOf(name).String(), "7.00")
	})

	run("history", func(r rig, name string) {
		account, shop := r.Connect(name, "paypal", liveFor(10*day)), r.OpenShop(name, func(s *notify.Settings) { s.Sources = []string{name} })
		account.Put(refundedOn(refundedOn(own(name, subscribed(oldSale("S1", 33*day))), "R1", "1.00", 32*day), "R2", "2.00", 32*day))
		// These refunds fall in two later weeks of the import.
		partly := refundedOn(own(name, oldSale("C1", 30*day)), "R3", "4.00", 24*day)
		account.Put(partly)
		account.Put(refundedOn(partly, "R4", "6.00", 15*day), own(name, oldSale("C2", 12*day)))
		dry := r.await(r.startImport(name, 35*day, `"dry_run":true`))
		imported := r.await(r.startImport(name, 35*day))
		for _, run := range []reconcile.Run{dry, imported} {
			total := run.Totals[0]
			equal(r.t, run.Summary(), fmt.Sprint(run.Compared, run.Imported, total.Paid, total.Credited, total.Refunded.Amount), "3 3 {3 30.00} {3 30.00} 13.00")
		}
		equal(r.t, "what is left staged", r.Scalar(`SELECT count(*) FROM run_payments`), 0)
		equal(r.t, imported.Summary(), fmt.Sprint(imported.Status, imported.Imported, imported.Open, imported.Movements), "complete3 0 7")
		equal(r.t, "the net", r.netOf(name).String(), "17.00")
		equal(r.t, "what the shop was told", r.told(shop), "")
	})

	run("statement", func(r rig, name string) {
		account, sale := r.Connect(name, "paypal"), own(name, oldSale("C1", 3*day))
		refunded := refundedOn(sale, "R1", "2.50", 2*day)
		account.Send(sale, refunded)
		withdrawal := account.Balance().PayOutManually("W1", "USD", 700, time.Now().Add(-day))
		account.Balance().MarkPaid("W1")
		equal(r.t, "payouts", r.complete(name).Payouts, 1)
		equal(r.t, "the stated balance", r.Scalar(`SELECT (100 * amount)::bigint FROM stated_balances WHERE source = $1`, name), 20)
		const when = "2006-01-02,15:04:05,UTC"
		file := r.runStatement(name+thisWeek(), "Date,Time,TimeZone,Type,Status,Currency,Gross,Fee,Net,Transaction ID,Reference Txn ID\n"+
			sale.At.UTC().Format(when)+",Express Checkout Payment,Completed,USD,10.00,-0.30,9.70,C1,\n"+
			refunded.At.UTC().Format(when)+",Payment Refund,Completed,USD,-2.50,0.00,-2.50,R1,C1\n"+
			withdrawal.Created.UTC().Format(when)+",General Withdrawal,Completed,USD,-7.00,0.00,-7.00,W1,\n")
		r.expectFindings(file)
		equal(r.t, "the file's movements, and the new ones", fmt.Sprint(file.Movements, file.NewMovements), "3 0")
		account.Balance().MarkFailed("W1", time.Now().Add(-time.Hour), "")
		r.complete(name)
		equal(r.t, "failed payouts", r.Scalar(`SELECT count(*) FROM payouts WHERE source = $1 AND failed_at IS NOT NULL`, name), 1)
		equal(r.t, "payouts in all", r.Scalar(`SELECT count(*) FROM payouts WHERE source = $1`, name), 1)
	})

	run("balance", func(r rig, name string) {
		account := r.Connect(name, "paypal")
		account.Balance().Start("USD", 5000)
		r.complete(name, fmt.Sprintf(`"since":%q,"until":%q`, time.Now().Add(-9*day).Format(time.RFC3339), time.Now().Add(-6*day).Format(time.RFC3339)))
		lost := own(name, oldSale("C2", 4*day))
		account.Send(refundedOn(own(name, oldSale("C1", 5*day)), "R1", "2.50", 3*day), lost)
		lost.At, lost.Disputes = time.Now().Add(-2*day), payment.Disputes{{Status: payment.DisputeLost}}
		account.Send(lost)
		r.approveAll(name)
		from, to := time.Now().Add(-6*day).UTC().Format(time.RFC3339), time.Now().Add(-day).UTC().Format(time.RFC3339)
		r.expectFindings(r.complete(name, fmt.Sprintf(`"until":%q`, to)))
		r.Admin.Get("/balances?source="+name+"&from="+from+"&to="+to).Expect(http.StatusOK,
			`"opening":"50.00"`, `"payments":"20.00"`, `"refunds":"-2.50"`, `"disputes":"-10.00"`, `"fees":"-0.60"`, `"closing":"56.90"`, `"status":"agreed"`)
	})

	run("events", func(r rig, name string) {
		account := r.Connect(name, "paypal")
		heard, missed := account.Change(own(name, oldSale("C1", 2*time.Hour))), account.Change(own(name, oldSale("C2", time.Hour)))
		expect.NoError(r.t, account.Keep(append(heard, missed...)...))
		account.Deliver(heard...)
		r.Settle()
		equal(r.t, "recovered events", r.complete(name).Recovered, 1)
		account.Deliver(missed...)
		r.Settle()
		equal(r.t, "the late webhook", r.History(deliveries.Filter{Source: name})[2].Reason, deliveries.RepeatReason)
	})

	run("permission", func(r rig, name string) {
		account := r.Connect(name, "paypal")
		account.Send(own(name, oldSale("C1", day)))
		account.Forbid("/v1/reporting", "/v1/customer/disputes")
		limited := r.complete(name)
		r.expectFindings(limited)
		if limited.Method != reconcile.ByLookup || limited.LookedUp != 1 || !strings.Contains(limited.MovementNote, "Turn on Transaction search") {
			r.t.Errorf("the run went by %s, with the notes %q", limited.Method, limited.Notes())
		}
	})
}
