package reconcile_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/simulator"
)

func priced(amount, currency string) func(*payment.Report) {
	return func(report *payment.Report) {
		report.Price = payment.Money{Amount: payment.MustAmount(amount), Currency: currency}
	}
}

func refunded(amount string) func(*payment.Report) {
	return func(report *payment.Report) { report.RefundedTotal = payment.MustAmount(amount) }
}

func TestEachDifferenceIsOneMismatchAcrossRuns(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "cryptomerchant")
	shop.Send(invoice("amount"), invoice("coin"), invoice("refund"), invoice("gone"), invoice("expired"), invoice("fee"), invoice("first"))
	shop.Remove("gone")
	r.Order("order-held", "11.00", "USD")
	shop.Put(invoice("amount", priced("12.00", "USD")), invoice("coin", priced("10.00", "EUR")), invoice("refund", refunded("4")),
		invoice("expired", in(payment.Expired)), invoice("held"), apptest.Paid("second", "order-first", "10.00", "USD"),
		invoice("fee", func(report *payment.Report) {
			report.NetworkFee, report.Overpaid = payment.MustAmount("1"), payment.MustAmount("2")
		}))
	lasting := []string{"open amount amount", "open currency coin", "open not_paid gone", "open not_paid expired", "open amount held", "open paid_twice second"}

	r.expectFindings(r.complete("shop"), append(lasting, "repaired refund refund")...)
	equal(t, "refunded", r.Payment("shop", "refund").Refunded().String(), "4")
	equal(t, "credits", len(r.credits("shop")), 7)
	before := len(r.Mismatches(mismatches.Filter{}))
	r.expectFindings(r.complete("shop"), lasting...)
	equal(t, "mismatches after another run", len(r.Mismatches(mismatches.Filter{})), before)

	dismissed := r.Mismatches(mismatches.Filter{PaymentID: "amount"})[0]
	r.Admin.Send(http.MethodPost, fmt.Sprintf("/mismatches/%d/dismiss", dismissed.ID), `{"reason":"Agreed discount."}`).Expect(http.StatusOK)
	shop.Put(invoice("gone", aged(30*day)))
	rest := slices.Concat(lasting[1:2], lasting[3:])
	r.expectFindings(r.complete("shop"), append(rest, "cleared not_paid gone", "dismissed amount amount")...)

	shop.Put(invoice("amount", priced("13.00", "USD")))
	r.expectFindings(r.complete("shop"), append(rest, "open amount amount")...)
	equal(t, "the reopened mismatch", r.Mismatches(mismatches.Filter{PaymentID: "amount", State: rules.Open})[0].ID, dismissed.ID)
}

func TestARunThatFindsNothingNewRewritesNoPayment(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "stripe")
	shop.Put(invoices(5)...)
	r.complete("shop")
	const writers = `SELECT sum(xmin::text::bigint)::bigint FROM payments`
	before := r.Scalar(writers)
	equal(t, "summary", r.complete("shop").Summary(), "Compared 5 records. No mismatch was found.")
	equal(t, "row versions", r.Scalar(writers), before)
}

func TestReviewLeavesTheCreditToAnAdminOrALateWebhook(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "mercanpay", byReview)
	r.putOrder(rules.Order{ID: "order-1", Source: "shop", Status: rules.OrderPaid})
	late := shop.Change(invoice("1"))
	r.expectFindings(r.complete("shop"), "open missing_credit 1")
	equal(t, "credits", len(r.credits("shop")), 0)
	shop.Deliver(late...)
	r.Settle()
	equal(t, "the mismatch", r.Mismatches(mismatches.Filter{})[0].State, rules.Cleared)
}

func TestARepairSaysWhyTheWebhookDidNotDoIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "cryptomerchant")
	forged := apptest.Must(shop.Change(invoice("rejected"))[0].Request(time.Now().Add(-day)))(t)
	equal(t, "answer", r.Post("shop", forged), http.StatusBadRequest)
	shop.Fail(simulator.Fault{Kind: simulator.BadKey})
	shop.Send(invoice("failed_here"))
	shop.Recover()
	shop.Put(invoice("never_arrived", func(report *payment.Report) { report.Kind, report.OrderID = payment.Deposit, "" }))
	equal(t, "repaired", r.complete("shop").Repaired, 3)
	for _, m := range r.Mismatches(mismatches.Filter{}) {
		equal(t, "cause", string(m.Cause), m.PaymentID)
	}
}

func TestOrdersMarkedPaid(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "cryptomerchant")
	r.Connect("other", "stripe")
	shop.Put(invoice("old", aged(20*day)), invoice("new"))
	for id, paymentID := range map[string]string{"order-old": "old", "order-new": "", "nothing": "", "wrong": "unknown"} {
		r.putOrder(rules.Order{ID: id, Source: "shop", PaymentID: paymentID, Status: rules.OrderPaid})
	}
	r.putOrder(rules.Order{ID: "anywhere", Status: rules.OrderPaid})
	run := r.complete("shop")
	r.expectFindings(run, "repaired missing_credit old", "repaired missing_credit new", "open not_paid nothing", "open not_paid unknown", "unchecked anywhere")
	equal(t, "orders that name no source", run.Unchecked, 1)

	shop.Put(apptest.Paid("unknown", "", "10.00", "USD"))
	r.expectFindings(r.complete("shop"), "open not_paid nothing", "cleared not_paid unknown", "repaired missing_credit unknown", "unchecked anywhere")
}

func TestQvardListsWhatItCannotLookUp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "qvard")
	r.putOrder(rules.Order{ID: "order-known", PaymentID: "known"})
	r.putOrder(rules.Order{ID: "order-unknown", Source: "shop"})
	r.putOrder(rules.Order{ID: "order-heard", Source: "shop"})
	partial := shop.Change(invoice("partial"))[0]
	partial.Type = "partial"
	shop.Deliver(partial)
	shop.Send(invoice("heard"))
	shop.Put(invoice("known"), invoice("unknown"))
	run := r.complete("shop")
	r.expectFindings(run, "repaired missing_credit order-known", "resend order-unknown", "resend order-partial", "unchecked order-heard")
	equal(t, "unchecked", run.Unchecked, 1)

	r.Connect("shop", "qvard", apptest.WithoutKey)
	run = r.await(r.start("shop"))
	equal(t, "without a key", run.Status, reconcile.Incomplete)
	r.expectFindings(run, "resend order-unknown")
}

func TestNOWPaymentsWithoutItsSignInGoesByID(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "nowpayments", withoutSettings)
	shop.Send(invoice("1", in(payment.Confirming)))
	shop.Put(invoice("1"), invoice("2"))
	r.putOrder(rules.Order{ID: "order-2", Source: "shop", Status: rules.OrderPaid})
	run := r.complete("shop")
	r.expectFindings(run, "repaired missing_credit 1", "unchecked order-2")
	equal(t, "method and unchecked orders", fmt.Sprint(run.Method, " ", run.Unchecked), "lookup 1")
	covered := func(except ...reconcile.Method) int {
		return len(apptest.Must(reconcile.Coverage(t.Context(), r.Pool, "shop", listing.Range{}, except...))(t))
	}
	equal(t, "spans covered, with and without look-ups", fmt.Sprint(covered(), covered(reconcile.ByLookup)), "1 0")
}

func TestTwoPaidEventsAndARunGiveOneCredit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "cryptomerchant")
	var senders sync.WaitGroup
	var webhooks []simulator.Webhook
	for _, report := range invoices(40) {
		first := shop.Change(report)[0]
		second := first
		second.EventID += "b"
		webhooks = append(webhooks, first, second)
	}
	id := r.start("shop")
	for chunk := range slices.Chunk(webhooks, 5) {
		senders.Go(func() { shop.Deliver(chunk...) })
	}
	senders.Wait()
	r.Settle()
	equal(t, "status", r.await(id).Status, reconcile.Complete)
	equal(t, "credits", len(r.credits("shop")), 40)
	equal(t, "open mismatches", len(r.Mismatches(mismatches.Filter{State: rules.Open})), 0)
}

func TestAWebhookInFlightIsLeftToDoItsWork(t *testing.T) {
	t.Parallel()
	r := newRig(t, func(config *app.Config, _ *app.Environment) { config.ReconcileGrace = 0 })
	shop := r.Connect("shop", "cryptomerchant")
	shop.Fail(simulator.Fault{Kind: simulator.Stall, Times: 1})
	shop.Deliver(shop.Change(invoice("slow"))...)
	expect.Eventually(t, "the look-up hangs", func() bool { return shop.Requests() == 1 })
	shop.Put(invoice("silent"))
	run := r.complete("shop")
	r.expectFindings(run, "repaired missing_credit silent")
	equal(t, "in flight", run.InFlight, 1)
}

func TestAPaymentThatChangedAfterItWasReadIsLeftAlone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	readAt := r.Now()
	r.Connect("shop", "cryptomerchant").Send(invoice("1"))
	err := pgx.BeginFunc(t.Context(), r.Pool, func(tx pgx.Tx) error {
		found, err := r.Ledger.Compare(t.Context(), tx, rules.Comparison{
			Source: "shop", Via: rules.ViaRun, Records: []rules.Record{{PaymentID: "1", Report: new(invoice("1", in(payment.Pending))), ReadAt: readAt}},
		})
		equal(t, "mismatches", len(found.Mismatches), 0)
		return err
	})
	equal(t, "error", err, nil)
}

func TestADepositTooOldToFindIsNotCreditedOnItsSignature(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop := r.Connect("shop", "cryptomerchant", byReview)
	deposits := invoices(5100)
	for i := range deposits {
		deposits[i].Kind, deposits[i].OrderID = payment.Deposit, ""
	}
	shop.Put(deposits[1:]...)
	shop.Send(deposits[0])
	equal(t, "credits", len(r.credits("shop")), 0)
	reply := r.Admin.Get("/deliveries?status=failed").Expect(http.StatusOK)
	equal(t, reply.Body, strings.Contains(reply.Body, "not among the newest 5,000"), true)

	// The provider's own record, as a run meets it, is enough for an admin.
	var found rules.Findings
	err := pgx.BeginFunc(t.Context(), r.Pool, func(tx pgx.Tx) (err error) {
		record := rules.Record{PaymentID: deposits[0].PaymentID, Report: &deposits[0], ReadAt: r.Now()}
		found, err = r.Ledger.Compare(t.Context(), tx, rules.Comparison{Source: "shop", Via: rules.ViaRun, Records: []rules.Record{record}})
		return err
	})
	equal(t, "error", err, nil)
	apptest.Must(r.Decisions.Approve(t.Context(), mismatches.Decision{MismatchID: found.Mismatches[0].ID, Actor: audit.System, Reason: "It is in the list."}))(t)
	equal(t, "credits once approved", len(r.credits("shop")), 1)
}
