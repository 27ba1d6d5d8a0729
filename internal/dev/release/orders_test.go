package release_test

import (
	"fmt"
	"net/http"
	"testing"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/release"
)

// The first release let these two credits pass unseen.
func TestStoredPaymentsAreCheckedAgainstTheirOrders(t *testing.T) {
	t.Parallel()
	db := restore(t, release.Recorded(t, archive)[0])
	db.exec(t, `
		UPDATE payments SET order_id = '', facts = (facts::jsonb - 'order_id')::json, holds_order = false WHERE order_id = 'order-stripe';
		UPDATE orders SET amount = 500 WHERE order_id = 'order-stripe';
		UPDATE orders SET status = 'cancelled' WHERE order_id = 'order-btcpay'`)
	u := upgraded{apptest.StartOn(t, db.databaseURL, withReleaseSettings(t)), db}
	u.SetClock(db.facts.Now)
	expect.Eventually(t, "the stored payments are checked", func() bool { return u.Scalar(`SELECT count(*) FROM payments_to_upgrade`) == 0 })
	for source, kind := range map[string]string{"stripe": "amount", "btcpay": "cancelled_order"} {
		u.Admin.Get("/payments/"+source+"/5001").Expect(http.StatusOK, `"credited":true`, `"order_id":"order-`+source+`"`)
		if open := u.get("/mismatches?state=open&order_id=order-" + source).Get("data.#.kind").Raw; open != fmt.Sprintf("[%q]", kind) {
			t.Errorf("the order at %s has the mismatches %s, want %s", source, open, kind)
		}
	}
	if told := u.Scalar(`SELECT count(*) FROM notifications WHERE type = 'payment.updated'`); told != 0 {
		t.Errorf("the shop was told of %d old payments", told)
	}
	u.verifies(t)
}
