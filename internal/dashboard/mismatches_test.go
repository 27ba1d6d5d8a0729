package dashboard_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/simulator"
)

func twoAdminsAbove1000(config *app.Config, _ *app.Environment) {
	config.SecondApproval = []string{"1000"}
}

// holdPayment has a payment fall short of its order, and returns the page of the mismatch.
func holdPayment(s *apptest.Server, shop *apptest.Provider, id, amount, currency string) string {
	s.Order("order-"+id, "1"+amount, currency)
	shop.Send(apptest.Paid(id, "order-"+id, amount, currency))
	return fmt.Sprint("/mismatches/", s.Mismatches(mismatches.Filter{PaymentID: id})[0].ID)
}

var hiddenFieldPattern = regexp.MustCompile(`<input type="hidden" name="(\w+)" value="([^"]*)"`)

// decisionForm is the page's form that posts to action, with a reason typed in.
func decisionForm(page dashboardtest.Page, action, reason string) url.Values {
	_, markup, _ := strings.Cut(page.Body, `method="post" action="`+action+`"`)
	markup, _, _ = strings.Cut(markup, "</form>")
	form := url.Values{"reason": {reason}}
	for _, field := range hiddenFieldPattern.FindAllStringSubmatch(markup, -1) {
		form.Add(field[1], html.UnescapeString(field[2]))
	}
	return form
}

func TestMismatchQueueAndDecisions(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, twoAdminsAbove1000)
	shop, admin, support := s.Connect("shop", "cryptomerchant"), s.As(auth.RoleAdmin), s.As(auth.RoleSupport)
	admin.Get("/mismatches").Expect(http.StatusOK, "No open mismatches")
	first, second := holdPayment(s, shop, "inv-a", "10.25", "USD"), holdPayment(s, shop, "inv-b", "20.50", "USD")
	large := holdPayment(s, shop, "inv-c", "5000", "EUR")
	admin.Get("/mismatches").Expect(http.StatusOK, "USD 30.75 2 mismatches", "EUR 5,000.00", "Approve all")
	admin.Get("/mismatches?q=ORDER-INV-B").Expect(http.StatusOK, "inv-b").Lacks("inv-a")
	admin.Get("/mismatches?kind=refund").Expect(http.StatusOK, "No results")
	admin.Get("/mismatches?run=x").Expect(http.StatusUnprocessableEntity, "number of a run")

	support.Get("/mismatches").Expect(http.StatusOK, "inv-a").Lacks("Approve…", "Approve all")
	support.Get(first).Expect(http.StatusOK, "Amount Differs 110.25 10.25", "Credit 10.25 USD", "An admin must").Lacks("Dismiss", "Reason")
	for _, action := range []string{first + "/approve", first + "/dismiss", first + "/reopen", "/mismatches/review", "/mismatches/bulk"} {
		support.Post(action, url.Values{"reason": {"Mine."}}).Expect(http.StatusForbidden)
	}
	noted := support.Post(first+"/notes", url.Values{"text": {"<script>the payer wrote</script>"}})
	if noted.Expect(http.StatusOK, "Note by support@example.com", "the payer wrote"); strings.Contains(noted.Body, "<script>the") {
		t.Error("a note became markup")
	}
	support.Post(first+"/recheck", nil).Expect(http.StatusOK, "still needs a decision")

	page := admin.Get(first)
	admin.Post(first+"/approve", decisionForm(page, first+"/approve", " ")).Expect(http.StatusUnprocessableEntity, "A reason is required")
	for range 2 {
		admin.Post(first+"/approve", decisionForm(page, first+"/approve", "A discount.")).
			Expect(http.StatusOK, "Approved by admin@example.com: A discount.", "Credit 10.25 USD")
	}
	admin.Get("/mismatches").Lacks("inv-a")
	admin.Get("/mismatches?state=all").Expect(http.StatusOK, "inv-a", "inv-b")

	outdated := decisionForm(admin.Get(second), second+"/approve", "Typed with care.")
	s.Order("order-inv-b", "99", "USD")
	page = admin.Post(second+"/dismiss", outdated).Expect(http.StatusConflict, "have changed", "Typed with care.")
	admin.Post(second+"/dismiss", decisionForm(page, second+"/approve", "Refunded by hand.")).Expect(http.StatusOK, "Dismissed by admin@example.com")
	admin.Post(second+"/reopen", url.Values{"reason": {"It was not."}}).Expect(http.StatusOK, "Reopened by", "Refunded by hand.", "What approving will do")

	s.Order("meant", "5000", "EUR")
	admin.Get(large+"?order_id=absent").Expect(http.StatusOK, "not registered")
	linking := func(page dashboardtest.Page) url.Values {
		form := decisionForm(page, large+"/approve", "Wrong order.")
		form.Set("order_id", "meant")
		return form
	}
	// An order that was typed and not previewed is shown first.
	page = admin.Post(large+"/approve", linking(admin.Get(large))).Expect(http.StatusConflict, "Link the payment to order meant.", "needs two admins")
	admin.Post(large+"/approve", linking(page)).Expect(http.StatusOK, "Waiting for a second admin")
	apptest.Must(s.Accounts.CreateUser(t.Context(), audit.System, "owner@example.com", authtest.Password, auth.RoleAdmin))(t)
	owner := dashboardtest.NewVisitor(t, s.URL)
	owner.SignIn("owner@example.com", authtest.Password)
	owner.Get(large+"?order_id=").Expect(http.StatusOK, "not what the first admin approved")
	owner.Post(large+"/approve", linking(owner.Get(large))).
		Expect(http.StatusOK, "Approved by admin@example.com and owner@example.com", "Linked to meant")
	if credits := s.Credits(); len(credits) != 2 || credits[1].OrderID != "meant" {
		t.Errorf("the credits are %+v", credits)
	}
}

func TestMismatchesInBulk(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t, twoAdminsAbove1000)
	shop, down, admin := s.Connect("shop", "cryptomerchant"), s.Connect("down", "cryptomerchant"), s.As(auth.RoleAdmin)
	holdPayment(s, shop, "plain", "10.25", "USD")
	holdPayment(s, shop, "large", "5000", "USD")
	holdPayment(s, shop, "changed", "30", "USD")
	unasked := []string{holdPayment(s, down, "one", "40", "USD"), holdPayment(s, down, "two", "50", "USD")}
	finished := func(started dashboardtest.Page) (report dashboardtest.Page) {
		expect.Eventually(t, "the decision is carried out", func() bool {
			report = admin.Get(started.Address).Expect(http.StatusOK)
			return !strings.Contains(report.Body, "data-live")
		})
		return report
	}

	admin.Post("/mismatches/review", url.Values{"verb": {"approve"}}).Expect(http.StatusOK, "Tick at least one")
	review := admin.Get("/mismatches/approve-all").
		Expect(http.StatusOK, "Approve 5 mismatches?", "Credit 10.25 USD for payment plain.", "After a second admin agrees")
	s.Order("order-changed", "999", "USD")
	down.Fail(simulator.Fault{Kind: simulator.BadKey})
	finished(admin.Post("/mismatches/bulk", decisionForm(review, "/mismatches/bulk", "Discounts."))).
		Expect(http.StatusOK, "1 approved, 1 waiting for a second admin, 3 refused.", "have changed", "could not be checked", "Not tried")
	if credits := s.Credits(); len(credits) != 1 || credits[0].PaymentID != "plain" {
		t.Errorf("the credits are %+v", credits)
	}
	admin.Get("/mismatches/approve-all?source=shop").
		Expect(http.StatusOK, "Approve 1 mismatch?", "Left out You have already agreed to this.")

	ticked := url.Values{"verb": {"dismiss"}}
	for _, address := range slices.Backward(unasked) {
		ticked.Add("selected", strings.TrimPrefix(address, "/mismatches/"))
	}
	review = admin.Post("/mismatches/review", ticked).Expect(http.StatusOK, "Dismiss 2 mismatches?", "stays uncredited")
	finished(admin.Post("/mismatches/bulk", decisionForm(review, "/mismatches/bulk", "Refunded."))).Expect(http.StatusOK, "2 dismissed.")
	admin.Post("/mismatches/bulk", decisionForm(review, "/mismatches/bulk", "Again.")).Expect(http.StatusOK, "This was already confirmed", "2 dismissed.")
	if audited := s.Scalar(`SELECT count(*) FROM audit_entries WHERE action = 'mismatch.dismiss' AND reason = 'Refunded.'`); audited != 2 {
		t.Errorf("%d dismissals were audited, want 2", audited)
	}
	if early := s.Scalar(`SELECT count(*) FROM audit_entries a, audit_entries b WHERE a.reason = 'Refunded.' AND b.reason = a.reason AND a.id < b.id AND a.subject > b.subject`); early != 0 {
		t.Error("the newer mismatch was decided first")
	}
}
