package orders_test

import (
	"net/http"
	"slices"
	"testing"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
)

func TestOrdersByAPI(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	shop := s.Client(auth.RoleOrders)
	const path = "/orders/2026%2F007"
	shop.Send(http.MethodPut, path, `{"amount":1.000000000000000001,"currency":"eth"}`).
		Expect(http.StatusOK, `"id":"2026/007"`, `"amount":"1.000000000000000001"`, `"currency":"ETH"`, `"status":"open"`)
	// What was read can be sent back, and changes nothing.
	shop.Send(http.MethodPut, path, s.Admin.Get(path).Expect(http.StatusOK).Body).Expect(http.StatusOK)
	if entries := s.Scalar(`SELECT count(*) FROM audit_entries WHERE action LIKE 'order.%'`); entries != 1 {
		t.Errorf("%d audit entries, want 1", entries)
	}
	for body, cause := range map[string]string{
		`{"currency":"USD"}`:                              "amount is missing",
		`{"amount":"-1","currency":"USD"}`:                "negative",
		`{"amount":"1,5","currency":"USD"}`:               "not a decimal number",
		`{"amount":"1"}`:                                  "currency is missing",
		`{"amount":"1","currency":"USD","status":"done"}`: "open, paid, fulfilled or cancelled",
		`{"id":"8","amount":"1","currency":"USD"}`:        "differs from the id in the address",
	} {
		shop.Send(http.MethodPut, path, body).Expect(http.StatusUnprocessableEntity, cause)
	}
	shop.Send(http.MethodPut, "/orders/12", `{"order_id":12,"payment_id":9007199254740993,"amount":"1","currency":"USD","status":"Canceled"}`).
		Expect(http.StatusOK, `"id":"12"`, `"payment_id":"9007199254740993"`, `"status":"cancelled"`)
	s.Admin.Get("/orders?status=open").Expect(http.StatusOK, `"1.000000000000000001"`)
	s.Admin.Get("/orders/8").Expect(http.StatusNotFound)
	shop.Get("/orders").Expect(http.StatusForbidden)
	s.Client(auth.RoleSupport).Send(http.MethodPut, path, `{"amount":"1","currency":"USD"}`).Expect(http.StatusForbidden)
}

func TestAnOrderThatDisagreesWithItsEarlierCreditOpensAMismatch(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Connect("main", "mercanpay").Send(apptest.Paid("inv_1", "A-1", "20.00", "USD"))
	for _, step := range []struct {
		amount, currency string
		open             []rules.MismatchKind
	}{
		{"25.00", "USD", []rules.MismatchKind{rules.WrongAmount}},
		{"20.00", "EUR", []rules.MismatchKind{rules.WrongCurrency}},
		{"20", "USD", nil},
	} {
		s.Order("A-1", step.amount, step.currency)
		var open []rules.MismatchKind
		for _, m := range s.Mismatches(mismatches.Filter{State: rules.Open}) {
			open = append(open, m.Kind)
		}
		if entries := s.Entries(ledger.EntryFilter{}); !slices.Equal(open, step.open) || len(entries) != 1 {
			t.Errorf("with an order of %s %s: open mismatches %v and %d entries", step.amount, step.currency, open, len(entries))
		}
	}
}

func TestATestPaymentLeavesItsOrderToTheLiveOne(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Order("A-1", "20.00", "USD")
	trial := apptest.Paid("pi_trial", "A-1", "20.00", "USD")
	trial.Test = true
	account := s.Connect("main", "stripe")
	for _, report := range []payment.Report{trial, apptest.Paid("pi_live", "A-1", "20.00", "USD"), apptest.Paid("pi_again", "A-1", "20.00", "USD")} {
		account.Send(report)
	}
	if live, again := s.Payment("main", "pi_live").Standing, s.Payment("main", "pi_again").Standing; live != rules.Credited || again != rules.Held {
		t.Errorf("the live payment is %s and the one after it %s", live, again)
	}
}

func TestAddingAnOrderNeverReplacesOneThatArrivesMeanwhile(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	// The first order is written and then waits for the books, so the second cannot see it.
	stall := apptest.Must(s.Pool.Begin(t.Context()))(t)
	defer stall.Rollback(t.Context())
	if err := ledger.Lock(t.Context(), stall); err != nil {
		t.Fatal(err)
	}
	add := func(amount string, waiting int64) <-chan error {
		done := make(chan error, 1)
		go func() {
			_, err := s.Orders.Save(t.Context(), audit.System, rules.Order{ID: "A-1", Money: payment.Money{Amount: payment.MustAmount(amount), Currency: "USD"}}, "")
			done <- err
		}()
		expect.Eventually(t, "it waits", func() bool {
			return s.Scalar(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event IN ('advisory', 'transactionid')`) >= waiting
		})
		return done
	}
	first, second := add("10", 1), add("99", 2)
	_ = stall.Rollback(t.Context())
	if first, second := <-first, <-second; first != nil || fault.KindOf(second) != fault.Stale {
		t.Errorf("the first gave %v, and the second %v", first, second)
	}
	s.Admin.Get("/orders/A-1").Expect(http.StatusOK, `"amount":"10"`)
}
