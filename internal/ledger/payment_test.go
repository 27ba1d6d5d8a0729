package ledger_test

import (
	"fmt"
	"testing"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
)

// A new install fills its table before PostgreSQL has any statistics of it, and an import does so by the thousand a second.
func TestFindingPaymentsInAYoungTableReadsOnlyThosePayments(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	server.Exec(`ALTER TABLE payments SET (autovacuum_enabled = false)`)
	server.Connect("shop", "stripe").Send(apptest.Paid("pi_0", "", "10.00", "USD"))
	var keys []rules.Key
	for _, size := range []int{10, 100, 1000, 10_000} {
		server.Exec(`
			INSERT INTO payments OVERRIDING USER VALUE
			SELECT (jsonb_populate_record(p, jsonb_build_object('payment_id', 'pi_' || n))).*
			FROM payments p, generate_series((SELECT count(*) FROM payments), $1) n WHERE payment_id = 'pi_0'`, size)
		keys = append(keys, rules.Key{Source: "shop", PaymentID: fmt.Sprint("pi_", size)})

		tx := apptest.Must(server.Pool.Begin(t.Context()))(t)
		expect.NoError(t, ledger.Lock(t.Context(), tx))
		rowsRead := func() (count int) {
			expect.NoError(t, tx.QueryRow(t.Context(), `SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'payments'`).Scan(&count))
			return count
		}
		before := rowsRead()
		found := apptest.Must(ledger.FindPayments(t.Context(), tx, append(keys, rules.Key{Source: "other", PaymentID: "pi_0"})))(t)
		if read := rowsRead() - before; len(found) != len(keys) || read > len(keys)+1 {
			t.Errorf("among %d payments, %d of %d were found by reading %d rows", size, len(found), len(keys), read)
		}
		expect.NoError(t, tx.Rollback(t.Context()))
	}
}
