package reconcile_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
)

const (
	february = "&since=2026-02-01&until=2026-03-01"
	heading  = "id,amount,currency,status,refunded\n"
)

func (r rig) mismatch(kind rules.MismatchKind) *rules.Mismatch {
	r.t.Helper()
	found := r.Mismatches(mismatches.Filter{Kind: kind})
	equal(r.t, "mismatches of kind "+string(kind), len(found), 1)
	return found[0]
}

func (r rig) decide(verb string, m *rules.Mismatch) {
	r.t.Helper()
	r.Admin.Send(http.MethodPost, fmt.Sprintf("/mismatches/%d/%s", m.ID, verb), `{"reason":"Checked."}`).Expect(http.StatusOK)
}

func TestAFileDoesNotReleaseWhatTheAPIDenies(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account, shop := r.Connect("shop", "stripe"), r.OpenShop("app")
	r.Order("order-1", "5.00", "USD")
	account.Send(invoice("1"))
	account.Put(invoice("1", in(payment.Cancelled)))
	r.complete("shop")
	r.Order("order-1", "10.00", "USD")

	r.expectFindings(r.runStatement("shop"+thisWeek(), heading+"1,10.00,USD,paid,0\n"), "open not_paid 1")
	equal(t, "the standing", r.Payment("shop", "1").Standing, rules.Held)
	equal(t, "the evidence", r.mismatch(rules.NotPaid).Basis.Rank, rules.ByAPI)
	r.SettleNotifications()
	for _, heard := range shop.Heard() {
		equal(t, "what the shop was told", heard.Type, rules.PaymentHeld)
	}
}

func TestAnOlderFileClearsNothingAndAClearingCanBeReopened(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("shop", "custom")
	r.expectFindings(r.runStatement("shop"+february, heading+"1,10.00,USD,paid,0\n"), "open missing_credit 1")
	r.expectFindings(r.runStatement("shop"+january, heading+"1,10.00,USD,pending,0\n"), "open missing_credit 1")

	r.expectFindings(r.runStatement("shop&since=2026-02-01&until=2026-04-01", heading+"1,10.00,USD,failed,0\n"), "cleared missing_credit 1")
	m := r.mismatch(rules.MissingCredit)
	history := apptest.Must(mismatches.History(t.Context(), r.Pool, m.ID))(t)
	equal(t, "the audit entry", fmt.Sprint(len(history), " ", history[0].Action, " ", history[0].Actor), "1 mismatch.clear system")
	r.decide("reopen", m)
	r.decide("approve", m)
	equal(t, "credits", len(r.credits("shop")), 1)
}

func TestAFileThatMayBeOutOfDateIsNamedAsNotChecked(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	account := r.Connect("shop", "stripe", apptest.WithoutKey)
	// The first was paid in the file's period, and changed here after it. The second was paid after it.
	changed := invoice("changed")
	changed.CreatedAt = time.Date(2026, time.January, 10, 0, 0, 0, 0, time.UTC)
	account.Send(changed)
	changed.Disputes = payment.Disputes{{Status: payment.DisputeOpen}}
	account.Send(changed, invoice("later"))

	file := heading + "changed,10.00,USD,failed,0\nlater,10.00,USD,failed,0\n"
	r.expectFindings(r.runStatement("shop"+january, file), "open not_paid changed", "unchecked later")
	r.decide("dismiss", r.mismatch(rules.NotPaid))
	equal(t, "the summary", r.runStatement("shop"+january, file).Summary(), "Compared 2 records. 1 not checked, 1 dismissed earlier.")
}

func TestAFileWithAnotherPriceAndARefundGivesTheTrueFigures(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Connect("shop", "custom").Send(apptest.Paid("1", "", "100.00", "USD"))
	r.expectFindings(r.runStatement("shop"+thisWeek(), heading+"1,80.00,USD,refunded,80.00\n"), "open amount 1", "open refund 1")
	if summary := r.mismatch(rules.WrongRefund).Summary; !strings.Contains(summary, "refunded 80.00 USD in all") {
		t.Errorf("the summary is %q", summary)
	}
	r.decide("approve", r.mismatch(rules.WrongRefund))
	r.decide("approve", r.mismatch(rules.WrongAmount))
	var net payment.Amount
	for _, entry := range r.Entries(ledger.EntryFilter{}) {
		net = net.Add(entry.Money.Amount)
	}
	equal(t, "the net", net.String(), "0.00")
	equal(t, "the state", r.Payment("shop", "1").State(), payment.Refunded)
}
