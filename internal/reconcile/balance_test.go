package reconcile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/provider/standin"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/simulator"
)

func ago(age time.Duration) time.Time { return time.Now().Add(-age).Truncate(time.Second) }

func since(age time.Duration) string { return fmt.Sprintf(`"since":%q`, ago(age).Format(time.RFC3339)) }

// expectRows compares what a query gives, one row on each line, in the order of their text.
func (r rig) expectRows(columns, from string, want ...string) {
	r.t.Helper()
	query := fmt.Sprintf(`SELECT coalesce(string_agg(line, E'\n' ORDER BY line COLLATE "C"), '') FROM (SELECT concat_ws(' ', %s) AS line FROM %s) lines`, columns, from)
	pgtest.Expect(r.t, r.Pool, query, strings.Join(want, "\n"))
}

// expectBalance checks that a source's movements, with what was brought forward, add up to the simulated account's dollars.
func (r rig) expectBalance(account *apptest.Provider) {
	r.t.Helper()
	r.expectRows(`(sum(gross - fee) * 100)::bigint`, `movements WHERE source = '`+account.Name+`'`, fmt.Sprint(account.Balance().At(time.Time{})["USD"]))
}

func counts(run reconcile.Run) string {
	return fmt.Sprintf("%d movements, %d new, %d payouts", run.Movements, run.NewMovements, run.Payouts)
}

func TestARunReadsTheWholeBalanceAndASecondChangesNothing(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("stripe", "stripe")
	balance := account.Balance()
	balance.Start("USD", 5000)
	balance.Convert("JPY", "USD", "0.65")
	refunded, disputed, yen := oldSale("refunded", 9*day), oldSale("disputed", 9*day), oldSale("yen", 9*day)
	yen.Price = payment.Money{Amount: payment.MustAmount("10000"), Currency: "JPY"}
	account.Put(refunded, disputed, yen)
	balance.Add(standin.Line{ID: "txn_radar", Type: "stripe_fee", Category: "fee", Description: "Radar", Created: ago(8 * day), Gross: -200, Currency: "USD"})
	balance.PayOut("po_1", "USD", ago(6*day))
	balance.MarkPaid("po_1")
	balance.SetTraceID("po_1", "7UF6L35")
	refunded.At, refunded.Refunds = ago(5*day), payment.Refunds{{ID: "re_1", Money: payment.Money{Amount: payment.MustAmount("4.00")}, Status: payment.RefundFailed}}
	disputed.At, disputed.Disputes = ago(5*day), payment.Disputes{{ID: "dp_1", Status: payment.DisputeWon}}
	account.Put(refunded, disputed, invoice("just-now"))
	balance.Add(standin.Line{ID: "txn_novel", Type: "novel", Category: "novel", Description: "A prize", Created: ago(4 * day), Gross: 700, Currency: "USD"})
	balance.PayOutManually("po_2", "USD", 1000, ago(3*day))

	equal(t, "a dry run", counts(r.complete("stripe", since(10*day), `"dry_run":true`)), "12 movements, 12 new, 2 payouts")
	r.expectRows(`1`, `(SELECT FROM movements UNION ALL SELECT FROM payouts UNION ALL SELECT FROM movement_spans UNION ALL SELECT FROM stated_balances) saved`)

	run := r.complete("stripe", since(10*day))
	equal(t, "the first run", counts(run)+run.MovementNote, "12 movements, 12 new, 2 payouts")
	r.As(auth.RoleFinance).Get(fmt.Sprint("/reconciliations/", run.ID)).Expect(200, "12 read, 12 new", "All payouts")
	equal(t, "the second run", counts(r.complete("stripe", since(10*day))), "12 movements, 0 new, 2 payouts")
	r.expectRows(`kind, nullif(type, ''), gross, fee, charged, charged_currency, rate, nullif(payment_id, ''), nullif(record_id, ''), 'in ' || nullif(payout_id, ''), nullif(description, '')`, `movements`,
		"dispute dispute -10.00 15.00 disputed dp_1",
		"dispute dispute_reversal 10.00 0.00 disputed dp_1",
		"fee fee -2.00 0.00 in po_1 Radar",
		"opening 50.00 0",
		"other novel 7.00 0.00 A prize",
		"payment charge 10.00 0.59 disputed in po_1",
		"payment charge 10.00 0.59 just-now",
		"payment charge 10.00 0.59 refunded in po_1",
		"payment charge 65.00 2.19 10000 JPY 0.0065 yen in po_1",
		"payout payout -10.00 0.00 po_2",
		"payout payout -79.63 0.00 po_1",
		"refund refund -4.00 0.00 refunded re_1",
		"refund refund_failure 4.00 0.00 refunded re_1",
	)
	r.expectRows(`payout_id, amount, status, nullif(reference, ''), manual, line_count, line_total`, `payouts`, "po_1 79.63 paid 7UF6L35 f 4 79.63", "po_2 10.00 pending t")
	// The newest sale is in the last minute, and so after the stated balance.
	r.expectRows(`amount`, `(SELECT DISTINCT amount FROM stated_balances) stated`, "32.00")
	r.expectBalance(account)
}

// paidOut is a Stripe account with two sales, of which a pending payout has carried the older.
func (r rig) paidOut(name string) *apptest.Provider {
	account := r.Connect(name, "stripe")
	older, newer := oldSale("pi_1", 6*day), oldSale("pi_2", day)
	older.OrderID, newer.OrderID = "", ""
	account.Put(older, newer)
	account.Balance().PayOut("po_1", "USD", ago(3*day))
	return account
}

func (r rig) expectStored(source, want string) {
	r.t.Helper()
	of := func(table string) string {
		return fmt.Sprintf(`(SELECT count(*) FROM %s WHERE source = '%s')`, table, source)
	}
	r.expectRows(of("movements")+`, 'movements', `+of("payouts")+`, 'payouts', `+of("movement_spans")+`, 'spans', `+of("stated_balances")+`, 'balances'`, `(SELECT) one`, want)
}

const nothingStored = "0 movements 0 payouts 0 spans 0 balances"

func TestAKeyThatMayNotReadLeavesTheRunCompleteWithANote(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	for name, c := range map[string]struct{ forbidden, note, saved string }{
		"lines":   {"/v1/balance_transactions", "Balance (balance_read)", nothingStored},
		"sources": {"data.source", "balance_transaction_source_read", "3 movements 1 payouts 1 spans 1 balances"},
		"payouts": {"/v1/payouts", "Payouts (payout_read)", "3 movements 0 payouts 1 spans 1 balances"},
		"balance": {"/v1/balance", "Balance (balance_read)", "3 movements 1 payouts 1 spans 0 balances"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig{server, t}
			r.paidOut(name).Forbid(c.forbidden)
			run := r.complete(name)
			equal(t, run.MovementNote, strings.Count(strings.Join(run.Notes(), " "), c.note), 1)
			equal(t, "the run", run.Summary(), "Compared 2 records. 2 repaired.")
			r.expectStored(name, c.saved)
			r.expectRows(`1`, `movements WHERE kind = 'payment' AND payment_id NOT IN ('pi_1', 'pi_2')`)
		})
	}
}

func TestAPayoutWithNoListedLinesIsNotAddedUp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.paidOut("stripe").Balance().HideLines("po_1")
	r.complete("stripe")
	r.expectRows(`payout_id, line_total`, `payouts`, "po_1")
	r.expectRows(`1`, `mismatches WHERE kind = 'payout'`)
}

func TestATestAccountStoresNoMovements(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("stripe", "stripe")
	account.Put(invoice("1", func(sale *payment.Report) { sale.Test = true }))
	for _, forbidden := range [][]string{nil, {"/v1/balance", "data.source"}} {
		account.Forbid(forbidden...)
		equal(t, "the note", r.complete("stripe").MovementNote, "Fees, payouts and the balance were not read, because this is a test account.")
		r.expectStored("stripe", nothingStored)
	}
}

func TestAnEmptyBalanceDoesNotTakeSalesOutOfTheJournal(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("stripe", "stripe")
	account.Put(oldSale("1", day))
	r.complete("stripe")
	r.Exec(`TRUNCATE movements, movement_sums, movement_spans, stated_balances`)
	account.Remove("1")
	run := r.complete("stripe")
	equal(t, run.MovementNote, strings.HasPrefix(run.MovementNote, "The provider lists no movements"), true)
	r.expectRows(`1`, `movement_spans`)
	r.Admin.Get("/exports/journal.csv").Expect(200, "sales,Sales,,10.00,USD")
}

func TestMovementsThatWereNotAllReadAreNotVouchedFor(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("stripe", "stripe")
	r.lose(account, oldSale("1", time.Hour))
	for i := range 150 {
		account.Balance().Add(standin.Line{ID: fmt.Sprint("txn_", i), Category: "fee", Created: ago(day), Gross: -1, Currency: "USD"})
	}
	account.Fail(simulator.Fault{Kind: simulator.HTMLPage, Path: "/v1/balance_transactions", After: 1})
	run := r.await(r.start("stripe"))
	equal(t, run.Summary(), strings.HasPrefix(run.Cause, "The fees and payouts could not be read in full: the provider's API sent an HTML page"), true)
	equal(t, "the rest of the run", fmt.Sprintf("%s, %d repaired, %d recovered", run.Status, run.Repaired, run.Recovered), "incomplete, 1 repaired, 2 recovered")
	r.expectStored("stripe", "100 movements 0 payouts 0 spans 0 balances")

	account.Recover()
	account.Balance().Add(standin.Line{ID: "txn_odd", Created: ago(day)}, standin.Line{ID: "txn_odder", Created: ago(2 * day)})
	run = r.await(r.start("stripe"))
	equal(t, run.Cause, strings.HasPrefix(run.Cause, "2 movements or payouts were skipped") && strings.Contains(run.Cause, `"txn_odd"`), true)
	equal(t, "the second try", counts(run), "151 movements, 51 new, 0 payouts")
	r.expectRows(`1`, `movement_spans`)
}

func TestARunAfterDowntimeLeavesNoGapAndFollowsOlderPayouts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("stripe", "stripe")
	balance := account.Balance()
	balance.PayOutManually("po_forgotten", "USD", 100, ago(60*day))
	balance.PayOutManually("po_never_seen", "USD", 100, ago(50*day))
	account.Put(oldSale("1", 25*day))
	balance.PayOut("po_traced", "USD", ago(20*day))
	account.Put(oldSale("2", 25*day))
	balance.PayOut("po_short", "USD", ago(19*day))
	balance.Shorten("po_short", 41)
	balance.MarkPaid("po_short")
	// The window starts after the sales, which come with their payouts.
	equal(t, "the first run", counts(r.complete("stripe", since(21*day), fmt.Sprintf(`"until":%q`, ago(15*day).Format(time.RFC3339)))), "6 movements, 6 new, 2 payouts")

	balance.MarkPaid("po_traced")
	balance.SetTraceID("po_traced", "7UF6L35")
	balance.MarkFailed("po_short", ago(12*day), "The account is closed.")
	balance.MarkFailed("po_forgotten", ago(11*day), "It came back.")
	second := r.complete("stripe")
	equal(t, "its payout mismatches", second.Open, 2)
	r.As(auth.RoleFinance).Get(fmt.Sprint("/reconciliations/", second.ID)).Expect(200, "2 to decide", "Payout po_short of 9.00 USD failed after it was paid.")
	r.expectRows(`payout_id, amount, status, was_paid, nullif(reference, ''), line_total, extract(day FROM now() - failed_at), nullif(failure_reason, '')`, `payouts`,
		"po_forgotten 1.00 failed f 11 It came back.", "po_short 9.00 failed t 9.41 12 The account is closed.", "po_traced 7.41 paid t 7UF6L35 7.41")
	spans := apptest.Must(payouts.Spans(t.Context(), r.Pool, "stripe"))(t)
	equal(t, "unbroken spans", len(spans), 1)
	equal(t, "days read", spans[0].To.Sub(spans[0].From).Round(time.Hour), 21*day)
	r.expectBalance(account)

	// One request lists the window and one the last minute. A third would be for the lines of a payout that adds up.
	account.Forbid("/v1/balance")
	account.Fail(simulator.Fault{Kind: simulator.HTMLPage, Path: "/v1/balance_transactions", After: 2})
	equal(t, "a quiet run", counts(r.complete("stripe")), "0 movements, 0 new, 1 payouts")
}

func TestAnImportReadsMovementsAndGoesOnAfterARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("stripe", "stripe", liveFor(time.Hour))
	account.Balance().Start("USD", 12345)
	account.Put(weeklySales(4)...)
	account.Balance().PayOut("po_1", "USD", ago(10*day))
	account.Fail(simulator.Fault{Kind: simulator.Stall, Path: "/v1/payouts", After: 1})
	id := r.startImport("stripe", 30*day)
	expect.Eventually(t, "the second week's movements are saved", func() bool { return r.get(id).NewMovements == 2 })
	r.Stop()
	account.Recover()

	r = rig{r.Another(), t}
	run := r.await(id)
	equal(t, run.Summary(), fmt.Sprint(run.Status, " ", run.Imported, " ", counts(run)), "complete 4 5 movements, 5 new, 1 payouts")
	r.expectRows(`extract(day FROM max(ends_at) - min(starts_at)), (SELECT line_count FROM payouts)`, `movement_spans`, "29 3")
	r.expectBalance(account)
}

func TestCryptoMerchantsMovementsFollowFromItsPayments(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("coins", "cryptomerchant")
	sale, deposit := oldSale("invoice", day), oldSale("deposit", day)
	sale.Coin, sale.Received, sale.NetworkFee, sale.Overpaid = "USDT", payment.MustAmount("12.50"), payment.MustAmount("1.50"), payment.MustAmount("1.00")
	deposit.Kind, deposit.OrderID, deposit.Price.Currency, deposit.ProviderFee.Amount = payment.Deposit, "", "USDT", payment.MustAmount("0.25")
	account.Put(sale, deposit, oldSale("without-a-coin", day))
	equal(t, "the notes", strings.Join(r.complete("coins").Notes(), " "),
		"The provider did not say what 1 payment added to its balance, so not every fee in this window is known.")
	r.expectStored("coins", "2 movements 0 payouts 0 spans 1 balances")

	account.Remove("without-a-coin")
	equal(t, "the second run", counts(r.complete("coins")), "2 movements, 0 new, 0 payouts")
	r.expectRows(`payment_id, gross, fee, currency, estimated, charged, charged_currency`, `movements`, "deposit 10.00 0.25 USDT f", "invoice 10.00 0.10 USDT t 10.00 USD")
	r.expectRows(`only_payments, trim_scale(amount)`, `movement_spans, (SELECT DISTINCT amount FROM stated_balances) stated`, "t 19.65")
}
