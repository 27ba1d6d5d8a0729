package reconcile_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/journal"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/reports"
	"tallyhook/internal/sources"
)

func takenBy(account string) func(*payment.Report) {
	return func(report *payment.Report) { report.Store, report.Connected = account, true }
}

func refunding(amount string) func(*payment.Report) {
	return func(report *payment.Report) { report.RefundedTotal = payment.MustAmount(amount) }
}

func withSetting(name, value string) func(*sources.Spec) {
	return func(spec *sources.Spec) { spec.Settings = map[string]string{name: value} }
}

func TestDirectChargesAreLookedUpAndListedInTheirAccounts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	shop, stripe := r.OpenShop("shop"), r.Connect("market", "stripe")
	stripe.Send(invoice("pi_own"), invoice("pi_old", takenBy("acct_a"), aged(40*day)), invoice("pi_new", takenBy("acct_a")))
	p := r.Payment("market", "pi_new")
	equal(t, "the payment", fmt.Sprint(p.Standing, p.Confirmed, " ", p.Facts.ConnectedAccount()), "creditedtrue acct_a")
	r.SettleNotifications()
	for _, heard := range shop.Heard() {
		equal(t, string(heard.Body), strings.Contains(string(heard.Body), `"connected_account":"acct_a"`), !strings.Contains(string(heard.Body), "pi_own"))
	}
	contains(t, "the page", r.As(auth.RoleAdmin).Get("/payments/market/pi_new").Body, "acct_a")
	r.expectFindings(r.complete("market"))

	// Only its session, in the same account, has the lost payment's order.
	stripe.Put(invoice("pi_lost", takenBy("acct_a")), invoice("pi_old", refunding("3.00")), invoice("pi_unnamed", takenBy("acct_b")))
	run := r.complete("market")
	r.expectFindings(run, "repaired missing_credit pi_lost", "repaired refund pi_old")
	equal(t, "accounts read", run.ConnectedAccounts, 1)
	equal(t, "the order", r.Payment("market", "pi_lost").Facts.OrderID, "order-pi_lost")

	stripe.Put(invoice("pi_checked", takenBy("acct_a")))
	for id, found := range map[string]bool{"pi_new": true, "pi_checked": true, "pi_nowhere": false} {
		var checked struct{ Found bool }
		r.Admin.Send(http.MethodPost, "/payments/market/"+id+"/check", "").Expect(http.StatusOK).Decode(&checked)
		equal(t, id+" is found", checked.Found, found)
	}
	equal(t, "the checked payment's account", r.Payment("market", "pi_checked").Facts.ConnectedAccount(), "acct_a")
	equal(t, "open mismatches", len(r.openMismatches("market")), 0)
}

func TestSettingsAddConnectedAccounts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	named := r.Connect("named", "stripe", withSetting("connected_accounts", "acct_1, acct_2"))
	all := r.Connect("all", "stripe", withSetting("connected_accounts", "all"), byReview)
	for i := range 30 {
		named.Put(invoice(fmt.Sprint("pi_", i), takenBy(fmt.Sprint("acct_", i))))
		all.Put(invoice(fmt.Sprint("pi_all_", i), takenBy(fmt.Sprint("acct_", i))))
	}
	r.expectFindings(r.complete("named"), "repaired missing_credit pi_1", "repaired missing_credit pi_2")
	equal(t, "missing credits", r.complete("all").Open, 30)
	r.decide("approve", r.openMismatches("all")[0])
	credit := r.credits("all")[0]
	equal(t, "confirmed in its account", credit.Confirmed && credit.Connected, true)
	r.Admin.Send(http.MethodPost, "/payments/all/pi_nowhere/check", "").Expect(http.StatusServiceUnavailable, "more than 25 connected accounts")

	all.Forbid("/v1/accounts")
	contains(t, "the cause", r.await(r.start("all")).Cause, "the connected accounts could not be listed")
}

func TestARevokedAccountIsNamedAndStopsNoOther(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	stripe := r.Connect("market", "stripe")
	want := []string{"unchecked", "unchecked order-pi_hidden", "repaired missing_credit pi_lost"}
	for i := range 5 {
		stripe.Send(invoice(fmt.Sprint("pi_", i), takenBy("acct_gone")))
		want = append(want, fmt.Sprint("unchecked pi_", i))
	}
	stripe.Send(invoice("pi_kept", takenBy("acct_kept")))
	stripe.Put(invoice("pi_lost", takenBy("acct_kept")), invoice("pi_hidden", takenBy("acct_gone")))
	r.putOrder(rules.Order{ID: "order-pi_hidden", Source: "market", Status: rules.OrderPaid})
	stripe.Revoke("acct_gone")

	run := r.complete("market")
	r.expectFindings(run, want...)
	contains(t, "the notes", strings.Join(run.Notes(), " "), "1 of 2 connected accounts could not be read")
	contains(t, "the page", r.As(auth.RoleAdmin).Get(fmt.Sprintf("/reconciliations/%d?outcome=unchecked", run.ID)).Body, "The connected account acct_gone was not read")
	equal(t, "days vouched for", len(apptest.Must(reconcile.Coverage(t.Context(), r.Pool, "market", listing.Range{}))(t)), 0)

	stripe.Send(invoice("pi_blind", takenBy("acct_gone")))
	equal(t, "credits", len(r.credits("market")), 7)
	contains(t, "the reason", r.lastDelivery("market").Reason, "no access to the connected account acct_gone")
}

func TestHistoryIsImportedFromConnectedAccounts(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	stripe := r.Connect("market", "stripe", func(spec *sources.Spec) {
		spec.LiveFrom, spec.Settings = new(time.Now()), map[string]string{"connected_accounts": "all", "former_accounts": "acct_left"}
	})
	stripe.Put(invoice("pi_own", aged(20*day)), invoice("pi_a", takenBy("acct_a"), aged(10*day)),
		invoice("pi_gone", takenBy("acct_gone"), aged(day)), invoice("pi_left", takenBy("acct_left"), aged(day)))
	stripe.Revoke("acct_gone", "acct_left")
	run := r.await(r.startImport("market", 21*day))
	r.expectFindings(run, "unchecked")
	equal(t, "the import", fmt.Sprint(run.Status, " ", run.Imported), "complete 2")
}

func TestAConnectedAccountsMissedEventIsRecovered(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	stripe := r.Connect("market", "stripe", withSetting("connected_accounts", "acct_a"))
	equal(t, "keeping", stripe.Keep(stripe.Change(invoice("pi_1", takenBy("acct_a"), aged(time.Hour)))...), nil)
	equal(t, "recovered", r.complete("market").Recovered, 2)
	r.Settle()
	equal(t, "processed", len(r.History(deliveries.Filter{Source: "market", Status: deliveries.Processed})), 2)
	equal(t, "credits", len(r.credits("market")), 1)
}

func TestConnectedAccountsMoneyIsNotThePlatforms(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	stripe, keyless := r.Connect("market", "stripe"), r.Connect("keyless", "stripe", apptest.WithoutKey)
	for _, account := range []*apptest.Provider{stripe, keyless} {
		earlier := func(report *payment.Report) { report.At = time.Now().Add(-time.Minute) }
		account.Send(invoice("pi_own"+account.Name, earlier), invoice("pi_a"+account.Name, takenBy("acct_a"), refunding("3.00"), earlier))
	}
	sales := func(source string) string {
		var found []string
		for _, total := range apptest.Must(r.Reports.TrialBalance(t.Context(), reports.JournalQuery{Query: reports.Query{Source: source}}))(t).Totals {
			for _, posting := range total.Postings {
				if (posting.Role == journal.Sales || posting.Role == journal.Refunds) && posting.Amount.Sign() != 0 {
					found = append(found, fmt.Sprint(posting.Role, " ", posting.Amount))
				}
			}
		}
		return strings.Join(found, ", ")
	}
	equal(t, "the journal by entries", sales("keyless"), "sales -10.00")
	r.expectFindings(r.complete("market"))
	equal(t, "the journal by movements", sales("market"), "sales -10.00")

	month := reports.MonthOf(time.Now().Add(-time.Minute), time.UTC)
	books := apptest.Must(r.Reports.MonthEnd(t.Context(), month, "market"))(t).MonthEnd.Books
	equal(t, "totals", len(books), 1)
	equal(t, "the total", fmt.Sprint(books[0].Ours, books[0].Provider, books[0].Difference), "10.00 10.00 0.00")
	equal(t, "differences", apptest.Must(r.Reports.Differences(t.Context(), month, books[0], ""))(t).Count, 0)
	equal(t, "entries behind the total", len(r.Entries(ledger.EntryFilter{Source: "market", Movement: payment.MovementPayment})), 1)
	contains(t, "the month end", r.As(auth.RoleAdmin).Get("/month-end?month="+string(month)).Body, "The connected accounts of market are left out")
}

func TestThePlatformsStatementNeedNotHaveDirectCharges(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	stripe := r.Connect("market", "stripe", apptest.WithoutKey)
	stripe.Send(invoice("pi_listed"), invoice("pi_missing"), invoice("pi_a", takenBy("acct_a")))
	r.expectFindings(r.runStatement("market"+thisWeek(), "id,amount,currency\npi_listed,10.00,usd\n"), "open not_paid pi_missing")
}

func TestAnAccountIDIsCheckedBeforeItGoesInAHeader(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	stripe := r.Connect("market", "stripe")
	r.postStripe(stripe, `{"id":"evt_1","type":"payment_intent.succeeded","account":"acct_1\r\nX: y","data":{"object":{"id":"pi_1"}}}`)
	equal(t, "the decision", r.lastDelivery("market").Decision, deliveries.Malformed)
	equal(t, "requests", stripe.Requests(), 0)
	r.Admin.Send(http.MethodPut, "/sources/other", `{"provider":"stripe","secrets":["whsec_1"],"api_base_url":"http://127.0.0.1:1","settings":{"connected_accounts":"acct_1, seller"}}`).
		Expect(http.StatusUnprocessableEntity)
}
