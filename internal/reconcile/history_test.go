package reconcile_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/simulator"
	"tallyhook/internal/sources"
	"tallyhook/internal/verify"
)

// btcpayWeek is how many requests BTCPay takes for a week with one sale.
const btcpayWeek = 3

func liveFor(age time.Duration) func(*sources.Spec) {
	return func(spec *sources.Spec) { spec.LiveFrom = new(time.Now().Add(-age).Truncate(time.Second)) }
}

// oldSale was made and paid some time ago.
func oldSale(id string, age time.Duration) payment.Report {
	sale := invoice(id)
	sale.At = time.Now().Add(-age).Truncate(time.Second)
	sale.CreatedAt, sale.PaidAt = sale.At, sale.At
	return sale
}

// weeklySales are a week apart, and the newest is a week old.
func weeklySales(count int) []payment.Report {
	sales := make([]payment.Report, count)
	for i := range sales {
		sales[i] = oldSale(fmt.Sprint(1000+i), time.Duration(count-i)*7*day)
	}
	return sales
}

func (r rig) startImport(source string, age time.Duration, more ...string) int64 {
	r.t.Helper()
	var run struct{ ID int64 }
	fields := fmt.Sprintf(`"source":%q,"since":%q,"requests_per_second":1000`, source, time.Now().Add(-age).Format(time.RFC3339))
	r.Admin.Send(http.MethodPost, "/reconciliations/history", "{"+strings.Join(append(more, fields), ",")+"}").Expect(http.StatusAccepted).Decode(&run)
	return run.ID
}

// told lists what a shop has heard, each as "type payment".
func (r rig) told(shop *apptest.Shop) string {
	r.t.Helper()
	r.SettleNotifications()
	var messages []string
	for _, heard := range shop.Heard() {
		messages = append(messages, heard.Type+" "+heard.Payment.PaymentID)
	}
	return strings.Join(messages, ", ")
}

func TestAnImportBooksHistoryAtItsOwnDatesAndTellsNobody(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("app")
	for _, name := range []string{"stripe", "btcpay", "cryptomerchant", "mercanpay", "nowpayments"} {
		t.Run(name, func(t *testing.T) {
			r := rig{server, t}
			account, sales := r.Connect(name, name, liveFor(time.Hour), byReview, apptest.RequiringOrders), weeklySales(8)
			account.Put(sales...)

			equal(t, "a dry run", r.await(r.startImport(name, 60*day, `"dry_run":true`)).Summary(), "Compared 8 records. 8 would be booked as history.")
			equal(t, "its credits", len(r.credits(name)), 0)
			equal(t, "the import", r.await(r.startImport(name, 60*day)).Summary(), "Compared 8 records. 8 booked as history.")
			for _, sale := range sales {
				credit := r.Entries(ledger.EntryFilter{Source: name, PaymentID: sale.PaymentID})[0]
				equal(t, "the date of "+sale.PaymentID, credit.EffectiveAt.Equal(sale.PaidAt), true)
				equal(t, "its origin", credit.Via, rules.ViaHistory)
			}
			equal(t, "a second import", r.await(r.startImport(name, 60*day)).Imported, 0)
			next := r.complete(name)
			r.expectFindings(next)
			equal(t, "credits", len(r.credits(name)), 8)
			equal(t, "mismatches", len(r.Mismatches(mismatches.Filter{})), 0)
			equal(t, "told", r.told(shop), "")
		})
	}
}

func TestAnImportAnnouncesOnlyWhatHappenedSinceGoingLive(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, shop := r.Connect("shop", "stripe", liveFor(2*day)), r.OpenShop("app")
	refundedThen, lostThen, refundedSince := oldSale("refunded-then", 50*day), oldSale("lost-then", 40*day), oldSale("refunded-since", 30*day)
	then, since := time.Now().Add(-20*day).Truncate(time.Second), time.Now().Add(-day)
	refundedThen.Refunds = payment.Refunds{{ID: "re_1", Money: usd("4.00"), Dates: payment.Dates{CreatedAt: then}}}
	lostThen.Disputes = payment.Disputes{{ID: "dp_1", Money: usd("10.00"), Status: payment.DisputeLost, Dates: payment.Dates{CreatedAt: then}}}
	refundedSince.Refunds = payment.Refunds{{ID: "re_2", Money: usd("1.00"), Dates: payment.Dates{CreatedAt: since}}}
	account.Put(refundedThen, lostThen, refundedSince, oldSale("live", day))

	run := r.await(r.startImport("shop", 60*day, fmt.Sprintf(`"until":%q`, time.Now().Format(time.RFC3339))))
	r.expectFindings(run, "repaired missing_credit live")
	equal(t, "told", r.told(shop), "payment.refunded refunded-since, payment.credited live")
	refund := r.Entries(ledger.EntryFilter{PaymentID: "refunded-then", Kind: rules.EntryRefund})[0]
	equal(t, "the old refund's date", refund.EffectiveAt.Equal(then), true)
	equal(t, "the lost dispute", r.Entries(ledger.EntryFilter{PaymentID: "lost-then", Kind: rules.EntryReversal})[0].Money.String(), "-10.00 USD")
}

func TestARefundOrDisputeOfAnUnknownOldPaymentIsAnnouncedAsJustThat(t *testing.T) {
	t.Parallel()
	for name, hear := range map[string]func(rig, *apptest.Provider, ...payment.Report){
		"by webhook": func(_ rig, account *apptest.Provider, changes ...payment.Report) { account.Send(changes...) },
		"by a run": func(r rig, account *apptest.Provider, changes ...payment.Report) {
			account.Put(changes...)
			r.complete("shop")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			account, shop := r.Connect("shop", "stripe", liveFor(time.Hour)), r.OpenShop("app")
			refunded, disputed := oldSale("refunded", 400*day), oldSale("disputed", 90*day)
			account.Put(refunded, disputed)
			refunded.At, refunded.Refunds = time.Now(), payment.Refunds{{ID: "re_1", Money: usd("4.00")}}
			disputed.At, disputed.Disputes = time.Now(), payment.Disputes{{ID: "dp_1", Money: usd("10.00"), Status: payment.DisputeOpen}}
			hear(r, account, refunded)
			equal(t, "told", r.told(shop), "payment.refunded refunded")
			hear(r, account, disputed)
			equal(t, "told", r.told(shop), "payment.refunded refunded, payment.disputed disputed")
			equal(t, "the sale's date", r.credits("shop")[0].EffectiveAt.Equal(refunded.PaidAt), true)
			equal(t, "credits", len(r.credits("shop")), 2)
		})
	}
}

func TestARefundOfAnUnknownOldPaymentIsNoNewSaleWithoutAnAPIKey(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, shop := r.Connect("shop", "stripe", liveFor(time.Hour), apptest.WithoutKey), r.OpenShop("app")
	sale := oldSale("1", 400*day)
	account.Put(sale)
	sale.At, sale.Refunds = time.Now(), payment.Refunds{{ID: "re_1", Money: usd("4.00")}}
	account.Send(sale)
	equal(t, "told", r.told(shop), "payment.refunded 1")
}

func TestARefundCreditsNothingThatIsLeftToAnAdmin(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, shop := r.Connect("shop", "stripe", liveFor(5*day), byReview), r.OpenShop("app")
	dismissed, open, unseen := oldSale("dismissed", 3*day), oldSale("open", 2*day), oldSale("unseen", day)
	account.Put(dismissed, open)
	r.complete("shop")
	account.Put(unseen)
	for _, m := range r.Mismatches(mismatches.Filter{}) {
		if m.PaymentID == "dismissed" {
			r.Admin.Send(http.MethodPost, fmt.Sprintf("/mismatches/%d/dismiss", m.ID), `{"reason":"It is fraud."}`).Expect(http.StatusOK)
		}
	}
	for _, sale := range []payment.Report{dismissed, open, unseen, oldSale("history", 9*day)} {
		account.Put(sale)
		sale.At, sale.Refunds = time.Now(), payment.Refunds{{ID: "re_" + sale.PaymentID, Money: usd("4.00")}}
		account.Send(sale)
	}
	equal(t, "credits announced", strings.Count(r.told(shop), "payment.credited"), 0)
	equal(t, "credits", fmt.Sprint(len(r.credits("shop")), r.credits("shop")[0].PaymentID), "1history")
}

// salesWithAPast were refunded in part, and lost in a dispute, ten days ago.
func salesWithAPast() (refunded, lost payment.Report) {
	refunded, lost = oldSale("refunded", 20*day), oldSale("lost", 30*day)
	then := payment.Dates{CreatedAt: time.Now().Add(-10 * day).Truncate(time.Second)}
	refunded.Refunds = payment.Refunds{{ID: "re_1", Money: usd("4.00"), Dates: then}}
	lost.Disputes = payment.Disputes{{ID: "dp_1", Money: usd("10.00"), Status: payment.DisputeLost, Dates: then}}
	return refunded, lost
}

func TestARunFillsInWhatAFileLeftOutOfHistoryAndTellsNobody(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, shop := r.Connect("shop", "stripe", liveFor(time.Hour)), r.OpenShop("app")
	refunded, lost := salesWithAPast()
	file := "id,amount,currency,date\n"
	for _, sale := range []payment.Report{refunded, lost, oldSale("plain", 3*day)} {
		account.Put(sale)
		file += sale.PaymentID + ",10.00,USD," + sale.PaidAt.UTC().Format(time.RFC3339) + "\n"
	}
	period := url.Values{"since": {time.Now().Add(-40 * day).Format(time.RFC3339)}, "until": {time.Now().Add(-day).Format(time.RFC3339)}}
	var started struct{ ID int64 }
	r.Admin.Send(http.MethodPost, "/reconciliations/history/statement?source=shop&"+period.Encode(), file).Expect(http.StatusAccepted).Decode(&started)
	equal(t, "imported", r.await(started.ID).Imported, 3)

	run := r.complete("shop")
	equal(t, "told", r.told(shop), "")
	r.expectFindings(run)
	equal(t, "the order", r.Payment("shop", "plain").Facts.OrderID, "order-plain")
	equal(t, "the refund", r.Payment("shop", "refunded").BookedRefund.String(), "4.00")
	equal(t, "the lost payment", r.Payment("shop", "lost").Standing, rules.Reversed)
}

func TestHistoryThatIsHeldOrStillOnItsWayTellsNobody(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, shop := r.Connect("shop", "stripe", liveFor(time.Hour)), r.OpenShop("app")
	refunded, lost := salesWithAPast()
	debit := invoice("debit", aged(2*day), in(payment.Confirming))
	account.Put(refunded, lost, debit)
	r.Order("order-refunded", "11", "USD")
	r.Order("order-lost", "11", "USD")
	r.expectFindings(r.await(r.startImport("shop", 60*day)), "open amount refunded", "open amount lost")
	r.Order("order-refunded", "10", "USD")
	r.Order("order-lost", "10", "USD")
	equal(t, "the lost payment", r.Payment("shop", "lost").Standing, rules.Reversed)
	equal(t, "told", r.told(shop), "")

	debit.State = payment.Paid
	account.Put(debit)
	r.complete("shop")
	equal(t, "told once the debit has cleared", r.told(shop), "payment.credited debit")
}

func TestWhatWasBegunInHistoryAndEndsSinceIsAnnounced(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, shop := r.Connect("shop", "stripe", liveFor(time.Hour)), r.OpenShop("app")
	refunded, lost := salesWithAPast()
	refunded.Refunds[0].Status, lost.Disputes[0].Status = payment.RefundPending, payment.DisputeOpen
	account.Put(refunded, lost)
	r.await(r.startImport("shop", 60*day))
	refunded, lost = salesWithAPast()
	refunded.Refunds[0].Status = payment.RefundFailed
	refunded.At, lost.At = time.Now(), time.Now()
	account.Put(refunded, lost)
	r.complete("shop")
	for _, want := range []string{"payment.refund_failed refunded", "payment.disputed lost"} {
		equal(t, want+" in "+r.told(shop), strings.Contains(r.told(shop), want), true)
	}
	equal(t, "the loss waits for an admin", r.Payment("shop", "lost").Standing, rules.Credited)
}

func TestAnInvoiceMadeBeforeGoingLiveAndPaidAfterIsAnnounced(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("app")
	for i, name := range []string{"stripe", "btcpay", "cryptomerchant", "mercanpay", "nowpayments"} {
		t.Run(name, func(t *testing.T) {
			r := rig{server, t}
			account := r.Connect(name, name, liveFor(time.Hour))
			account.Send(invoice("1", aged(day), func(sale *payment.Report) { sale.PaidAt = time.Now() }))
			equal(t, "told", strings.Count(r.told(shop), "payment.credited 1"), i+1)
		})
	}
}

// Stripe's API dates a bank debit by when it was begun. Only the event says when it succeeded.
func TestADebitBegunBeforeGoingLiveIsAnnouncedOnceThoughAnImportFoundItFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, shop := r.Connect("shop", "stripe", liveFor(time.Hour)), r.OpenShop("app")
	debit := oldSale("1", 3*day)
	succeeded := account.Change(invoice("1", aged(3*day), func(sale *payment.Report) { sale.PaidAt = time.Now() }))
	account.Put(debit)
	equal(t, "imported", r.await(r.startImport("shop", 7*day)).Imported, 1)
	account.Deliver(succeeded...)
	r.Settle()
	equal(t, "told", r.told(shop), "payment.credited 1")
	equal(t, "credits", len(r.credits("shop")), 1)
}

func TestAnImportGoesOnAfterARestartAndAnOutage(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("shop", "btcpay", liveFor(time.Hour))
	account.Put(weeklySales(10)...)
	account.Fail(simulator.Fault{Kind: simulator.Stall, After: 6 * btcpayWeek})
	id := r.startImport("shop", 70*day+time.Minute)
	expect.Eventually(t, "the import hangs", func() bool { return account.Requests() > 6*btcpayWeek })
	halfway := r.get(id)
	equal(t, "progress", fmt.Sprint(halfway.Done, " of ", halfway.Total, ", ", halfway.Imported), "42 of 70, 6")

	r.Stop()
	account.Fail(simulator.Fault{Kind: simulator.HTMLPage, Times: 1})
	r = rig{r.Another(), t}
	expect.Eventually(t, "the import waits for the provider", func() bool { return strings.HasPrefix(r.get(id).Summary(), "Waiting to retry") })
	equal(t, "summary", r.await(id).Summary(), "Compared 10 records. 10 booked as history.")
	equal(t, "requests, with no week read twice", account.Requests(), 10*btcpayWeek+2)
}

func TestAnImportThatIsRefusedOffersToGoOnFromWhereItStopped(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("shop", "btcpay", liveFor(time.Hour))
	account.Put(weeklySales(10)...)
	account.Fail(simulator.Fault{Kind: simulator.BadKey, After: 6 * btcpayWeek})
	run := r.await(r.startImport("shop", 70*day+time.Minute))
	equal(t, "outcome", fmt.Sprint(run.Status, " ", run.Imported), "incomplete 6")
	path := fmt.Sprint("/reconciliations/", run.ID)
	r.As(auth.RoleAdmin).Get(path).Expect(http.StatusOK, "Continue from "+run.Reached.UTC().Format("2 Jan 2006"))
	r.As(auth.RoleFinance).Get(path).Expect(http.StatusOK).Lacks("Continue from")
}

func TestAListThatCannotStartAtADateIsReadOnce(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("shop", "cryptomerchant", liveFor(time.Hour))
	account.Put(weeklySales(150)...)
	equal(t, "imported", r.await(r.startImport("shop", 1100*day)).Imported, 150)
	equal(t, "two pages of invoices, one of deposits, and the balances", account.Requests(), 4)
}

func TestAFileIsImportedAsHistory(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("wallet", "merxian", liveFor(time.Hour))
	shop := r.OpenShop("app")
	r.expectFindings(r.runStatement("wallet"+january, statement), "unchecked tx_1", "unchecked tx_3", "unchecked tx_4")

	const path = "/reconciliations/history/statement?source=wallet" + january
	r.Admin.Send(http.MethodPost, path, "id,amount,currency\ntx_1,5,EUR\n").Expect(http.StatusUnprocessableEntity, "needs a date column")
	r.Client(auth.RoleFinance).Send(http.MethodPost, path, statement).Expect(http.StatusForbidden)
	var started struct{ ID int64 }
	r.Admin.Send(http.MethodPost, path, statement).Expect(http.StatusAccepted).Decode(&started)
	run := r.await(started.ID)
	r.expectFindings(run)
	equal(t, "imported", run.Imported, 3)
	equal(t, "the first credit's date", r.credits("wallet")[0].EffectiveAt.UTC().Format(time.DateTime), "2026-01-05 09:30:00")
	equal(t, "refunds", len(r.Entries(ledger.EntryFilter{Kind: rules.EntryRefund})), 2)
	r.expectFindings(r.runStatement("wallet"+january, statement))
	equal(t, "failed checks of the books", apptest.Must(verify.Run(t.Context(), r.Pool))(t).Failed(), 0)
	equal(t, "told", r.told(shop), "")
}

func TestRequestsToImportAreChecked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("shop", "stripe", liveFor(time.Hour))
	r.Connect("no-date", "stripe")
	r.Connect("wallet", "merxian", liveFor(time.Hour))
	for body, cause := range map[string]string{
		`{"source":"shop"}`:                                               "since",
		`{"source":"no-date","since":"2026-01-01"}`:                       "has no live_from",
		`{"source":"wallet","since":"2026-01-01"}`:                        "import a file",
		`{"source":"shop","since":"0026-01-01"}`:                          "the year 2000 or later",
		`{"source":"shop","since":"2026-01-01","requests_per_second":-1}`: "from 1 to 1000",
	} {
		r.Admin.Send(http.MethodPost, "/reconciliations/history", body).Expect(http.StatusUnprocessableEntity, cause)
	}
	r.Client(auth.RoleFinance).Send(http.MethodPost, "/reconciliations/history", `{"source":"shop","since":"2026-01-01"}`).Expect(http.StatusForbidden)
	admin := r.As(auth.RoleAdmin)
	admin.Get("/reconciliations/history?source=no-date").Expect(http.StatusOK, "Set when this source went live")
	admin.Post("/reconciliations/history", url.Values{"source": {"shop"}, "since": {"2026-01-01T00:00"}, "requests_per_second": {"many"}}).
		Expect(http.StatusUnprocessableEntity, "whole number")
	equal(t, "runs", r.Scalar(`SELECT count(*) FROM runs`), 0)
	equal(t, "the default pace", r.await(r.startDefaultImport("shop")).RequestsPerSecond, reconcile.DefaultRequestsPerSecond)
}

func (r rig) startDefaultImport(source string) int64 {
	r.t.Helper()
	var run struct{ ID int64 }
	body := fmt.Sprintf(`{"source":%q,"since":%q}`, source, time.Now().Add(-day).Format(time.RFC3339))
	r.Admin.Send(http.MethodPost, "/reconciliations/history", body).Expect(http.StatusAccepted).Decode(&run)
	return run.ID
}
