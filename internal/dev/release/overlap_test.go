package release_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/payment"
)

func TestWhatTheFirstReleaseStoresAfterTheMigrationIsListed(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	server.Connect("shop", "stripe", apptest.WithoutKey).Send(payment.Report{
		PaymentID: "pi_1", State: payment.Paid, Price: payment.Money{Amount: payment.MustAmount("100"), Currency: "USD"},
	})
	// A plain connection lacks the setting by which later versions are known.
	old := apptest.Must(pgx.Connect(t.Context(), server.Pool.Config().ConnString()))(t)
	defer func() { _ = old.Close(t.Context()) }()
	for _, step := range []struct{ facts, refunded, want string }{
		{`{"refunded_total":"10"}`, "10", " succeeded 10"},
		{`{"refunds":{"re_1":"10"},"refunded_total":"25","dispute":"open"}`, "25", " open,  succeeded 15, re_1 succeeded 10"},
		{`{"refunds":{"re_1":"10","re_2":"15"},"dispute":"won"}`, "25", " won, re_1 succeeded 10, re_2 succeeded 15"},
	} {
		_, err := old.Exec(t.Context(), `UPDATE payments SET facts = $1::text::json, refunded_amount = $2::text::numeric`, step.facts, step.refunded)
		expect.NoError(t, err)
		var got string
		expect.NoError(t, old.QueryRow(t.Context(), `
			SELECT coalesce(string_agg(row, ', ' ORDER BY row COLLATE "C"), '') FROM (
				SELECT concat_ws(' ', provider_id, status, amount) FROM refunds
				UNION ALL SELECT concat_ws(' ', provider_id, status, amount) FROM disputes) listed (row)`).Scan(&got))
		if got != step.want {
			t.Errorf("%s lists %q, want %q", step.facts, got, step.want)
		}
	}
}
