package deliveries_test

import (
	"fmt"
	"testing"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/platform/listing"
)

func TestSearchReachesEveryGenerationOfIDs(t *testing.T) {
	t.Parallel()
	in := newInbox(t, apptest.Start(t), "shop", "")
	for i, id := range []int{1<<19 - 2, 1 << 19, 40_000_000} {
		in.Exec(`SELECT setval('delivery_ids', $1, false), setval(pg_get_serial_sequence('payments', 'id'), $1, false)`, id)
		in.send(invoice(fmt.Sprint("Own", i), "paid", fmt.Sprint("Pay", i), fmt.Sprint("Order", i), ""),
			invoice(fmt.Sprint("Shared", i), "confirming", "Slow", "", ""))
	}
	for i := range 3 {
		for _, id := range []string{"own", "PAY", "order"} {
			text := fmt.Sprint(id, i)
			if found := in.History(deliveries.Filter{Search: text}); len(found) != 1 || found[0].EventID != fmt.Sprint("Own", i) {
				t.Errorf("%s finds the deliveries %v", text, found)
			}
			found := apptest.Must(ledger.ListPayments(t.Context(), in.Pool, ledger.PaymentFilter{Search: text}, listing.Request{}))(t).Rows
			if id != "own" && (len(found) != 1 || found[0].PaymentID != fmt.Sprint("Pay", i)) {
				t.Errorf("%s finds the payments %v", text, found)
			}
		}
	}
	if found := apptest.Must(deliveries.OfPayment(t.Context(), in.Pool, rules.Key{Source: "shop", PaymentID: "Slow"}, nil, 10))(t); len(found) != 3 {
		t.Errorf("the payment has %d deliveries, want 3", len(found))
	}
	apptest.Must(deliveries.Purge(t.Context(), in.Pool, in.Now().Add(time.Hour), 10))(t)
	if left := in.Scalar(`SELECT count(*) FROM delivery_keys`); left != 0 {
		t.Errorf("%d search keys outlive their deliveries", left)
	}
}
