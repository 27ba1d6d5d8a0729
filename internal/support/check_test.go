package support_test

import (
	"net/http"
	"net/url"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/simulator"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
)

func TestCheckCreditsAPaymentNeverSeenOnce(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	main, staff := s.Connect("main", "mercanpay"), s.As(auth.RoleSupport)
	lost := main.Change(apptest.Paid("inv_9", "A-9", "25.00", "USDT"))

	staff.Get("/search?q=inv_9").Expect(http.StatusOK, "No results", "Check with provider")
	staff.Post("/payments/check", url.Values{"source": {"main"}, "payment_id": {" inv_9 "}}).
		Expect(http.StatusOK, "The provider reports it as paid, for 25.00 USDT. It is now credited.", "Provider check by support@", "Credit of 25.00 USDT")
	s.Admin.Send(http.MethodPost, "/payments/main/inv_9/check", "").Expect(http.StatusOK, `"found":true`, "Nothing was booked", `"finding":"credited"`, `"via":"check"`)
	main.Deliver(lost...)
	s.Settle()

	repaired := s.Mismatches(mismatches.Filter{State: rules.Repaired})
	if len(s.Credits()) != 1 || len(repaired) != 1 || repaired[0].Cause != rules.NeverArrived {
		t.Errorf("%d credits, and the repairs are %+v", len(s.Credits()), repaired)
	}
	if audited := s.Scalar(`SELECT count(*) FROM audit_entries WHERE action = 'payment.check'`); audited != 2 {
		t.Errorf("%d checks were audited, want 2", audited)
	}
}

func TestCheckCreditsNothingWithoutGrounds(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	check := func(source, id string, status int, texts ...string) {
		t.Helper()
		s.Admin.Send(http.MethodPost, "/payments/"+source+"/"+id+"/check", "").Expect(status, texts...)
	}
	main := s.Connect("main", "mercanpay", func(spec *sources.Spec) { spec.Repair = sources.RepairReview })
	expired := apptest.Paid("stale", "A-2", "5", "USDT")
	expired.State = payment.Expired
	main.Put(apptest.Paid("paid", "A-1", "5", "USDT"), expired)

	check("main", "paid", http.StatusOK, "is open for an admin", `"finding":"awaiting_approval"`, `"payment":null`)
	check("main", "stale", http.StatusOK, `"finding":"expired"`)
	check("main", "nothing", http.StatusOK, `"found":false`, `"finding":"not_on_record"`)
	check("gone", "paid", http.StatusNotFound)
	main.Fail(simulator.Fault{Kind: simulator.BadKey})
	check("main", "stale", http.StatusServiceUnavailable, "check with the provider failed")
	s.Connect("qvard", "qvard")
	check("qvard", "A-7", http.StatusConflict, "does not prove that it is unpaid")
	if credits := s.Credits(); len(credits) != 0 {
		t.Errorf("credited: %+v", credits)
	}

	staff := s.As(auth.RoleSupport)
	staff.Get("/search?q=a-1").Expect(http.StatusOK, "Payment paid", "the credit awaits approval")
	staff.Get("/payments/main/stale").Expect(http.StatusOK, "The provider reports it as expired", "check with the provider failed")
}

func TestThePageSaysWhenTheProviderCannotBeAsked(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Connect("keyless", "mercanpay", apptest.WithoutKey).Send(apptest.Paid("p", "A-1", "5", "USD"))
	s.Connect("merxian", "merxian", func(spec *sources.Spec) { spec.APIBaseURL = s.URL }).Send(apptest.Paid("p", "A-2", "5", "USD"))
	staff := s.As(auth.RoleSupport)
	for source, reason := range map[string]string{"keyless": "has no API key", "merxian": "has no API that returns a payment"} {
		staff.Get(templates.PaymentAddress(source, "p")).Expect(http.StatusOK, reason).Lacks("Check with provider")
		s.Admin.Send(http.MethodPost, "/payments/"+source+"/p/check", "").Expect(http.StatusConflict, reason)
	}
	staff.Get("/search?q=other").Expect(http.StatusOK, "Check with provider is not available")
}
