package mismatches_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/sources"
)

// hold leaves a payment held, because its order asks for 5 USD.
func (d desk) hold(id, amount string) payment.Report {
	d.Order("order-"+id, "5", "USD")
	report := paidUSD(id, "order-"+id, amount)
	d.event(report)
	return report
}

func TestEditingAnOrderReleasesOnlyWhatOneAdminMay(t *testing.T) {
	t.Parallel()
	d := newDesk(t, openDesk(t), "shop")
	d.hold("small", "70")
	d.hold("large", "7000")
	finance := d.As(auth.RoleFinance)
	finance.Get("/orders/edit?id=order-small").Expect(http.StatusOK, "saving credits 70.00 USD")
	finance.Get("/orders/edit?id=order-large").Expect(http.StatusOK, "two admins must still approve before its 7,000.00 USD is credited")
	finance.Upload("/orders/import", nil, "file", "orders.csv", []byte("order_id,amount,currency\norder-small,70,USD\norder-large,7000,USD\n")).
		Expect(http.StatusOK, "This releases held payments 7,070.00 USD, for 2 orders")

	d.Order("order-small", "70", "USD")
	d.Order("order-large", "7000", "USD")
	d.run(paidUSD("large", "order-large", "7000"))
	d.wantBooks("credit 70 USD")
	release := d.open(rules.NeedsReview)
	d.approve(firstAdmin, release, "")
	d.wantBooks("credit 70 USD")
	d.approve(secondAdmin, release, "")
	d.wantBooks("credit 70 USD, credit 7000 USD")
}

func TestADismissalThatReleasesMoneySaysSoAndTakesTwoAdmins(t *testing.T) {
	t.Parallel()
	d := newDesk(t, openDesk(t), "shop")
	d.run(reportIn(payment.Cancelled, d.hold("large", "7000")))
	d.Order("order-large", "7000", "USD")
	address, reason := fmt.Sprint("/mismatches/", d.open(rules.NotPaid).ID), url.Values{"reason": {"The bank has the money."}}

	d.Admin.Get(address+"/preview?decision=dismiss").Expect(http.StatusOK, "Credit 7000 USD", `"needs_two_admins":true`)
	d.Admin.Send(http.MethodPost, address+"/dismiss", `{"reason":"Known."}`).Expect(http.StatusForbidden, "two admins")
	first := d.As(auth.RoleAdmin)
	first.Get(address).Expect(http.StatusOK, "Dismissing releases the payment, and needs two admins", "Credit 7000 USD")
	first.Post(address+"/dismiss", url.Values{"reason": {"Seen."}, "dismissal_plan": {"another"}}).Expect(http.StatusConflict, "Nothing was dismissed")
	first.Post(address+"/dismiss", reason).Expect(http.StatusOK, "Nothing changes until a second admin agrees", "Dismissed by 1 of 2")
	first.Post(address+"/dismiss", url.Values{"reason": {"Again."}}).Expect(http.StatusConflict, "A different admin must agree")
	d.wantBooks("")

	second := dashboardtest.NewVisitor(t, d.URL)
	second.SignIn(apptest.Must(d.Accounts.CreateUser(t.Context(), audit.System, string(secondAdmin), authtest.Password, auth.RoleAdmin))(t).Email, authtest.Password)
	second.Post(address+"/dismiss", reason).Expect(http.StatusOK, "Dismissed. What was done: Credit 7000 USD")
	d.wantBooks("credit 7000 USD")
}

func TestAFirstApprovalEndsWithItsAdmin(t *testing.T) {
	t.Parallel()
	d := newDesk(t, openDesk(t), "shop")
	d.User(auth.RoleAdmin)
	d.hold("large", "7000")
	m := d.open(rules.WrongAmount)
	for name, remove := range map[string]func(id int64) error{
		"disabled": func(id int64) error { return d.Accounts.SetDisabled(t.Context(), audit.System, id, true) },
		"demoted":  func(id int64) error { return d.Accounts.SetRole(t.Context(), audit.System, id, auth.RoleFinance) },
	} {
		user := apptest.Must(d.Accounts.CreateUser(t.Context(), audit.System, name+"@example.com", authtest.Password, auth.RoleAdmin))(t)
		d.approve(audit.Actor(user.Email), m, "")
		expect.NoError(t, remove(user.ID))
		if left := d.wantState(m, rules.Open).FirstApprover; left != "" {
			t.Errorf("the approval of %s still counts", left)
		}
		d.wantRefused(audit.Actor(user.Email), m, "", "no longer an admin")
	}
	d.approve(secondAdmin, m, "")
	d.wantBooks("")
	if history := apptest.Must(mismatches.History(t.Context(), d.Pool, m.ID))(t); history[1].Action != "mismatch.withdraw_approval" {
		t.Errorf("the history is %+v", history)
	}
}

func TestLoweringTheOrderOfAPaymentWithNoPriceReleasesNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t, openDesk(t), "shop")
	d.Order("A-1", "8000", "USD")
	d.replay(payment.Report{PaymentID: "large", OrderID: "A-1", State: payment.Paid, Coin: "USD", Received: payment.MustAmount("7000")})
	d.Order("A-1", "900", "USD")
	d.wantBooks("")
	if stake := d.open(rules.NeedsReview).Money.String(); stake != "7000 USD" {
		t.Errorf("%s is at stake", stake)
	}
}

func TestChangingASourceReleasesOnlyWhatOneAdminMay(t *testing.T) {
	t.Parallel()
	s := openDesk(t)
	d := newDesk(t, s, "shop", apptest.RequiringOrders)
	d.event(paidUSD("small", "A-1", "70"), paidUSD("large", "A-2", "7000"))
	missed := paidUSD("missed", "A-3", "6000")
	d.run(missed)

	d = newDesk(t, s, "shop", func(spec *sources.Spec) { spec.Repair = sources.RepairAuto })
	expect.Eventually(t, "the small payment is credited", func() bool { return d.books() != "" })
	d.run(missed)
	d.wantBooks("credit 70 USD")
	d.open(rules.NeedsReview)
	d.open(rules.MissingCredit)
}
