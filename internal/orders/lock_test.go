package orders_test

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/orders"
)

func TestWritesThatWaitForAnImportHoldUpNothingElse(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	account, shop := s.Connect("main", "stripe"), s.OpenShop("app")
	s.Order("order-0", "1.00", "USD")
	// The import writes its orders, and then stalls on the queue of those to follow until the gate opens.
	s.Exec(`CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END';
		CREATE TRIGGER stall AFTER INSERT ON orders_to_follow EXECUTE FUNCTION stall()`)
	gate := apptest.Must(s.Pool.Begin(t.Context()))(t)
	var requests sync.WaitGroup
	defer requests.Wait()
	defer gate.Rollback(t.Context())
	apptest.Must(gate.Exec(t.Context(), `SELECT pg_advisory_xact_lock(1)`))(t)
	const count = 20
	requests.Go(func() { importOrders(s, ordersHeader+manyOrders(count, "5.00")).Expect(http.StatusOK) })
	waitingFor := func(event string) func() bool {
		return func() bool {
			return s.Scalar(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = $1`, event) > 0
		}
	}
	expect.Eventually(t, "the import stalls", waitingFor("advisory"))
	for i := range count {
		requests.Go(func() {
			s.Admin.Send(http.MethodPut, fmt.Sprint("/orders/order-", i), `{"amount":"7.00","currency":"USD"}`).Expect(http.StatusOK, `"amount":"7.00"`)
		})
	}
	expect.Eventually(t, "a write meets the import", waitingFor("transactionid"))

	s.Admin.Send(http.MethodPut, "/orders/other", `{"amount":"9.00","currency":"USD"}`).Expect(http.StatusOK)
	account.Send(apptest.Paid("pi_1", "other", "9.00", "USD"))
	if standing := s.Payment("main", "pi_1").Standing; standing != rules.Credited {
		t.Errorf("a payment for another order is %s", standing)
	}
	shop.Await(1)

	decision := apptest.Must(s.Pool.Begin(t.Context()))(t)
	expect.Error(t, orders.Lock(t.Context(), decision, "order-0"), "Try again when the import has finished")
	expect.NoError(t, decision.Rollback(t.Context()))

	expect.NoError(t, gate.Rollback(t.Context()))
	requests.Wait()
	if later := s.Scalar(`SELECT count(*) FROM orders WHERE amount = 7`); later != count {
		t.Errorf("%d of the %d writes came after the import", later, count)
	}
}
