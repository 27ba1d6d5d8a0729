package verify_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/verify"
)

// books holds a payment of each sort that the checks tell apart.
func books(t *testing.T) *apptest.Server {
	server := apptest.Start(t)
	server.SetClock(time.Date(2025, time.March, 10, 12, 0, 0, 0, time.UTC))
	shop, unpriced := server.Connect("shop", "cryptomerchant", apptest.WithoutKey), server.Connect("unpriced", "qvard", apptest.WithoutKey)
	shop.Send(apptest.Paid("early", "", "1.00", "USD"))
	shopApp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	t.Cleanup(shopApp.Close)
	for _, name := range []string{"app", "warehouse"} {
		apptest.Must(server.Notify.Save(t.Context(), audit.System, notify.Change{Name: name, Settings: notify.Settings{URL: shopApp.URL, Payments: true}}))(t)
	}
	approve := func(m *rules.Mismatch) {
		apptest.Must(server.Decisions.Approve(t.Context(), mismatches.Decision{MismatchID: m.ID, Actor: "admin@example.com", Reason: "Checked."}))(t)
	}

	refunded := apptest.Paid("refunded", "order-2", "10.00", "USD")
	shop.Send(apptest.Paid("plain", "order-1", "10.000000000000000001", "USD"), refunded)
	refunded.RefundedTotal = payment.MustAmount("4.00")
	shop.Send(refunded)
	cards, disputed := server.Connect("cards", "stripe", apptest.WithoutKey), apptest.Paid("pi_1", "order-3", "10.00", "USD")
	cards.Send(disputed)
	disputed.Disputes = payment.Disputes{{Status: payment.DisputeLost}}
	cards.Send(disputed)
	approve(server.Mismatches(mismatches.Filter{Kind: rules.DisputeLost})[0])

	server.Order("order-4", "20.00", "USD")
	server.Order("order-5", "20.00", "USD")
	shop.Send(apptest.Paid("approved", "order-4", "10.00", "USD"), apptest.Paid("held", "order-5", "10.00", "USD"))
	approve(server.Mismatches(mismatches.Filter{PaymentID: "approved"})[0])

	unpriced.Send(apptest.Paid("unknown", "order-6", "10.00", "USD"), apptest.Paid("corrected", "order-7", "10.00", "USD"))
	server.Order("order-7", "10.00", "USD")
	if kinds := server.Scalar(`SELECT count(DISTINCT kind) FROM entries`); kinds != 4 {
		t.Fatalf("the books hold %d kinds of entry", kinds)
	}
	server.SetClock(time.Now())
	apptest.Must(server.Reports.Close(t.Context(), audit.System, "2025-03", ""))(t)
	return server
}

const ofPlain = ` WHERE payment = (SELECT id FROM payments WHERE payment_id = 'plain')`

func TestEachKindOfDamageIsFound(t *testing.T) {
	t.Parallel()
	server := books(t)
	server.Stop()
	connection := apptest.Must(pgx.Connect(t.Context(), server.DatabaseURL))(t)
	defer connection.Close(t.Context())

	if output := inspect(t, connection, `SELECT`); strings.Contains(output, "FAILED") || !strings.Contains(output, "no destination wanted them: 1.") {
		t.Fatalf("sound books:\n%s", output)
	}
	const evidence, twice, queued, agree = "Every credit has evidence", "No payment is credited twice", "Every credit was queued", "Payments agree"
	for _, c := range []struct{ damage, claim, problem string }{
		{`UPDATE entries SET event_key = ''` + ofPlain, evidence, `"plain": credit 2 has no event`},
		{`DELETE FROM events WHERE source = 'unpriced'`, evidence, "cites an event that is not on record"},
		{`UPDATE entries SET run_id = 99` + ofPlain, evidence, "cites run 99"},
		{`DELETE FROM mismatches WHERE payment_id = 'approved'`, evidence, `"approved": credit`},
		{`DROP INDEX entries_one_credit; CREATE TEMP TABLE copy AS SELECT * FROM entries` + ofPlain + `;
		  UPDATE copy SET id = 1000; INSERT INTO entries OVERRIDING SYSTEM VALUE SELECT * FROM copy`, twice, `"plain": 2 credits`},
		{`DELETE FROM notifications WHERE destination = 'warehouse' AND payment_id = 'plain'`, queued, "for 2 destinations, and 1 have"},
		{`UPDATE payments SET credited_amount = 10 WHERE payment_id = 'plain'`, agree, "add up to 10.000000000000000001, but it is worth 10 USD"},
		{`UPDATE entries SET currency = 'EUR'` + ofPlain, agree, "another currency than USD"},
		{`DELETE FROM entries` + ofPlain, agree, "stands as credited, but has no credit"},
		{`DELETE FROM entries WHERE kind = 'refund'`, agree, `"refunded": its entries add up to 10.00, but it is worth 6.00 USD`},
		{`DELETE FROM entries WHERE kind = 'reversal'`, agree, `"pi_1": its entries add up to 10.00, but it is worth 0.00 USD`},
		{`UPDATE payments SET standing = 'reversed' WHERE payment_id = 'plain'`, agree, "its reversals do not bear out"},
		{`UPDATE entries SET effective_at = effective_at + interval '1 month'` + ofPlain, "Closed periods", "March 2025 has changed"},
		{`UPDATE payments SET standing = 'held', credited_at = NULL WHERE payment_id = 'plain'`, agree, "stands as held, but has entries"},
		{`DELETE FROM payments WHERE payment_id = 'plain'`, agree, "which does not exist"},
		{`UPDATE entries SET booked_at = booked_at + interval '1 month'` + ofPlain, "Closed periods", "March 2025 has changed"},
	} {
		if output := inspect(t, connection, c.damage); !strings.Contains(output, "FAILED  "+c.claim) || !strings.Contains(output, c.problem) {
			t.Errorf("after %s\nwant %q in:\n%s", c.damage, c.problem, output)
		}
	}
}

// inspect does damage as the database's owner could, verifies, and undoes the damage.
func inspect(t *testing.T, connection *pgx.Conn, damage string) string {
	t.Helper()
	tx := apptest.Must(connection.Begin(t.Context()))(t)
	defer tx.Rollback(t.Context())
	apptest.Must(tx.Exec(t.Context(), `ALTER TABLE entries DISABLE TRIGGER USER; `+damage))(t)
	var output strings.Builder
	apptest.Must(verify.In(t.Context(), tx))(t).Print(&output)
	return output.String()
}

func TestAStatementIsEvidenceForAPaymentThatWaitedForItsOrder(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	server.Connect("shop", "mercanpay", apptest.WithoutKey, apptest.RequiringOrders)
	statement := "payment_id,order_id,amount,currency\ninv_1,order-1,10.00,USD\ninv_2,order-2,10.00,USD\n"
	server.Order("order-1", "10.00", "USD")
	file := apptest.Must(server.Runs.Upload(t.Context(), audit.System, "statement.csv", strings.NewReader(statement)))(t)
	draft := apptest.Must(server.Runs.OpenDraft(t.Context(), audit.System, "shop", file, "UTC"))(t)
	defer draft.Close()
	period := reconcile.Request{Since: time.Now().Add(-48 * time.Hour), Until: time.Now().Add(-time.Hour)}
	run := apptest.Must(server.Runs.StartStatement(t.Context(), audit.System, draft, apptest.Must(draft.Preview(t.Context()))(t), period))(t)
	expect.Eventually(t, "the run ends", func() bool { return apptest.Must(reconcile.Get(t.Context(), server.Pool, run.ID))(t).Finished() })
	for _, m := range server.Mismatches(mismatches.Filter{State: rules.Open, Kind: rules.MissingCredit}) {
		apptest.Must(server.Decisions.Approve(t.Context(), mismatches.Decision{MismatchID: m.ID, Actor: "admin@example.com", Reason: "Checked."}))(t)
	}
	server.Order("order-2", "10.00", "USD")
	if report := apptest.Must(verify.Run(t.Context(), server.Pool))(t); report.Failed() > 0 || report.Credits != 2 {
		t.Errorf("verify found %+v", report)
	}
}
