package bank_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/sources"
	"tallyhook/internal/verify"
)

// expectMismatches compares them all, each as "problem/source/payout state".
func (d desk) expectMismatches(want string) {
	d.t.Helper()
	pgtest.Expect(d.t, d.Pool, `SELECT coalesce(string_agg(substr(subject, 8) || ' ' || state, ', ' ORDER BY subject), '') FROM mismatches`, want)
}

func (d desk) decide(payoutID, verb string) apitest.Reply {
	d.t.Helper()
	m := d.Mismatches(mismatches.Filter{Search: payoutID})[0]
	return d.Admin.Send(http.MethodPost, fmt.Sprint("/mismatches/", m.ID, "/", verb), `{"reason":"Looked into it."}`)
}

// carry gives a payout one more movement, and counts its lines.
func (d desk) carry(payoutID, movementID, gross, fee string) {
	d.t.Helper()
	ctx := d.t.Context()
	expect.NoError(d.t, pgx.BeginFunc(ctx, d.Pool, func(tx pgx.Tx) error {
		_, err := payouts.SaveMovements(ctx, tx, payouts.Reading{Source: "shop", FromAPI: true, Now: d.Now()}, []payment.Movement{{
			ID: movementID, Kind: payment.MovementPayment, OccurredAt: d.Now(), Gross: payment.MustAmount(gross), Fee: payment.MustAmount(fee), Currency: "USD", PayoutID: payoutID,
		}})
		if err != nil {
			return err
		}
		return payouts.CountLines(ctx, tx, "shop", payoutID)
	}))
	d.read()
}

func TestAPayoutIsOverdueOnlyIfTheStatementsSaySo(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	rent := func(day string) string { return day + ",-900.00,USD,Rent" }
	const overdue = "overdue/shop/po_waiting_1 open"
	for name, test := range map[string]struct {
		statements [][]string
		want       string
	}{
		"no statement":                       {nil, ""},
		"one that covers the days":           {[][]string{{rent("03-01"), rent("03-14")}}, overdue},
		"one that ends a day too soon":       {[][]string{{rent("03-01"), rent("03-13")}}, ""},
		"one that starts within the days":    {[][]string{{rent("03-12"), rent("03-19")}}, overdue},
		"one that starts after them":         {[][]string{{rent("03-15"), rent("03-19")}}, ""},
		"two that lie a few days apart":      {[][]string{{rent("03-01"), rent("03-11")}, {rent("03-16"), rent("03-19")}}, overdue},
		"two with a gap between them":        {[][]string{{rent("03-01"), rent("03-08")}, {rent("03-16"), rent("03-19")}}, ""},
		"another currency":                   {[][]string{{"03-01,1.00,EUR,x", "03-19,1.00,EUR,x"}}, ""},
		"a line that is short by a fee":      {[][]string{{"03-09,985.00,USD,x"}}, overdue},
		"a line with its reference":          {[][]string{{"03-10,20.00,USD,po_waiting_1"}}, overdue},
		"an unrelated line on the right day": {[][]string{{"03-09,700.00,USD,x"}}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			d := desk{d.Server, t}
			d.reset()
			d.Exec(`DELETE FROM mismatches`)
			d.read(due("po_waiting_1", "1000.00", 9), due("not-yet", "5", 16), due("zero", "0", 9), due("cancelled", "6", 9, failing(-1)))
			for _, lines := range test.statements {
				d.upload("main", lines...)
			}
			d.expectMismatches(test.want)
		})
	}
}

func TestAnOverduePayoutFollowsTheClockThePolicyAndTheBank(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	var digest string
	tick := func() { digest = apptest.Must(d.Bank.ReviewIfChanged(t.Context(), digest))(t) }
	d.read(due("a", "10", 2), due("b", "500.00", 10), due("c", "100.00", 16))
	d.upload("main", "03-02,10.00,USD,first")
	d.upload("savings", "03-01,1.00,USD,interest", "03-20,1.00,USD,interest")
	d.upload("main", "03-16,85.00,USD,Ida Berg")
	tick()
	// Only the account that the source pays into can vouch, and it has a gap.
	d.expectMismatches("")

	d.SetClock(time.Date(2026, 3, 21, 0, 0, 1, 0, time.UTC))
	tick()
	d.expectMismatches("overdue/shop/c open")
	d.Client(auth.RoleSupport).Get("/mismatches?kind=payout").Expect(http.StatusOK, `"payout_id":"c"`, `"payment_id":""`, `"amount":"100.00"`,
		`"Payout c of 100.00 USD was due on 2026-03-16, and is not matched yet. There is a possible match for finance to review."`)

	for _, step := range []struct {
		days int
		want string
	}{{0, "overdue/shop/c cleared"}, {5, "overdue/shop/c open"}} {
		d.Connect("shop", "stripe", apptest.WithoutKey, func(spec *sources.Spec) { spec.PayoutWithinDays = step.days })
		tick()
		d.expectMismatches(step.want)
	}
	d.match("c", "Ida Berg", `,"explanation":"Fee."`).Expect(http.StatusOK)
	d.expectMismatches("overdue/shop/c cleared")
	tick()
	d.decide("c", "reopen").Expect(http.StatusOK, `"state":"open"`)
	tick()
	d.expectMismatches("overdue/shop/c cleared")

	d.upload("main", "03-03,-1.00,USD,x", "03-20,-1.00,USD,y")
	d.onMatch("c", "Ida Berg", "unmatch", "").Expect(http.StatusOK)
	d.expectMismatches("overdue/shop/b open, overdue/shop/c cleared")
	d.read(due("b", "500.00", 10, failing(3)))
	d.expectMismatches("failed/shop/b open, overdue/shop/b cleared, overdue/shop/c cleared")
}

func TestAFailedPayoutClearsWithItsReturn(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.read(due("a", "100.00", 9), due("b", "30", 9))
	d.read(due("a", "100.00", 9, failing(2), func(p *payment.Payout) { p.FailureReason = "The account is closed." }), due("b", "30", 9, failing(-1)))
	d.expectMismatches("failed/shop/a open, failed/shop/b open")
	d.Admin.Get("/mismatches?q=a").Expect(http.StatusOK, "failed after it was paid. The provider's reason: The account is closed.")

	d.upload("main", "03-11,-100.00,USD,back")
	d.match("a", "back", `,"returned":true`).Expect(http.StatusConflict, "arrived first")
	d.upload("main", "03-09,100.00,USD,in")
	d.Admin.Get("/payouts/shop/a/matches").Expect(http.StatusOK, `"text":"back","difference":"0.00","reason":"same amount, on the expected day"`)
	d.match("a", "back", `,"returned":true`).Expect(http.StatusOK, `"returned":true`)
	d.expectMismatches("failed/shop/a cleared, failed/shop/b open")
	d.onMatch("a", "in", "unmatch", "").Expect(http.StatusConflict, "return first")
	d.onMatch("a", "back", "unmatch", "").Expect(http.StatusOK)
	d.expectMismatches("failed/shop/a open, failed/shop/b open")
}

func TestDecisionsOnAPayoutStandAndMoveNoMoney(t *testing.T) {
	t.Parallel()
	d := newDesk(t, func(config *app.Config, _ *app.Environment) { config.SecondApproval = []string{"1"} })
	d.read(due("a", "100.00", 19), due("b/1", "100.00", 19), due("manual", "100.00", 19, func(p *payment.Payout) { p.Manual = true }), due("unread", "5", 19))
	for _, id := range []string{"a", "b/1", "manual"} {
		d.carry(id, "txn_"+id, "93.00", "3.00")
	}
	d.expectMismatches("lines/shop/a open, lines/shop/b/1 open")
	d.Admin.Get("/exports/mismatches.csv?q=b/1").Expect(http.StatusOK, "payout,open,,,10.00,USD", ",b/1")
	expect.NoError(t, d.Alerts.Evaluate(t.Context()))
	d.Admin.Get("/alerts").Expect(http.StatusOK, "2 mismatches are open")
	if failed := apptest.Must(verify.Run(t.Context(), d.Pool))(t).Failed(); failed > 0 {
		t.Errorf("%d checks of the books fail", failed)
	}

	first := fmt.Sprint("/mismatches/", d.Mismatches(mismatches.Filter{Search: "a"})[0].ID)
	d.Admin.Send(http.MethodPost, first+"/notes", `{"text":"Asked the provider."}`).Expect(http.StatusOK)
	d.Admin.Send(http.MethodPost, first+"/approve", `{"reason":"x","order_id":"A-1"}`).Expect(http.StatusUnprocessableEntity, "not settled by linking")
	d.decide("a", "approve").Expect(http.StatusOK, `"state":"approved"`, "Accept that the payout differs", "Add no entry")
	d.decide("b/1", "dismiss").Expect(http.StatusOK, "Leave the payout as it is.")
	d.read()
	d.expectMismatches("lines/shop/a approved, lines/shop/b/1 dismissed")
	d.decide("b/1", "reopen").Expect(http.StatusOK, `"state":"open"`)

	d.carry("a", "txn_2", "1.00", "0")
	d.carry("b/1", "txn_3", "10.00", "0")
	d.expectMismatches("lines/shop/a open, lines/shop/b/1 cleared")
	pgtest.Expect(t, d.Pool, `SELECT ((SELECT count(*) FROM payments) + (SELECT count(*) FROM entries) + (SELECT count(*) FROM notifications))::text`, "0")

	admin := d.As(auth.RoleAdmin)
	admin.Get("/mismatches").Expect(http.StatusOK, "Payout does not add up")
	admin.Get(first).Expect(http.StatusOK, "Open the payout", "Its movements", "91.00 USD", "Asked the provider.").Lacks("Link the payment", "Its deliveries")
	admin.Get("/mismatches/approve-all?kind=payout").Expect(http.StatusOK, "Accept that the payout differs")
	d.SavePayouts("shop", due("a", "91.00", 19))
	admin.Post(first+"/recheck", nil).Expect(http.StatusOK, "no longer needs a decision")

	d.read(due("a", "92.00", 19))
	m := d.Mismatches(mismatches.Filter{Search: "a"})[0]
	decision := admin.Post("/mismatches/review", url.Values{"verb": {"approve"}, "selected": {fmt.Sprint(m.ID)}}).Hidden("verb", "shown", "confirmation")
	decision.Set("reason", "Seen.")
	admin.Post("/mismatches/bulk", decision).Expect(http.StatusOK)
	expect.Eventually(t, "the bulk approval is done", func() bool { return d.Scalar(`SELECT count(*) FROM mismatches WHERE state = 'approved'`) == 1 })
}

func TestAReviewThatChangesNothingLeavesTheBooksUnlocked(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.read(due("a", "100.00", 9, failing(1)), due("b", "5.00", 9))
	d.upload("main", "03-09,5.00,USD,x")
	expect.NoError(t, pgx.BeginFunc(t.Context(), d.Pool, func(tx pgx.Tx) error {
		expect.NoError(t, ledger.Lock(t.Context(), tx))
		return d.Bank.Review(t.Context())
	}))
	d.expectMismatches("failed/shop/a open")
}

// BenchmarkReview has ten years of daily payouts from three sources among 200,000 lines. Two sources are
// matched throughout. The third pays into an account that was never uploaded, so every line is looked at.
func BenchmarkReview(b *testing.B) {
	d := newDesk(b)
	d.upload("main", "03-01,1.00,USD,x")
	d.Exec(`
		INSERT INTO payouts (source, payout_id, amount, currency, status, created_at, arrival_date, reference, descriptor, manual, was_paid, failure_reason, from_api)
		SELECT 'shop-' || n % 3, 'po_' || md5(n::text), 1000 + n * 1.01, 'USD', 'paid', day, day, '', 'STRIPE', false, true, '', true
		FROM generate_series(1, 10950) n, LATERAL (SELECT date '2026-03-01' - n / 3 AS day) due;
		INSERT INTO bank_lines (account, key, statement, booked_on, amount, currency, reference, text)
		SELECT 'main', sha256(random()::text::bytea), (SELECT min(id) FROM bank_statements), day, amount, 'USD', '', text FROM (
			SELECT arrival_date AS day, amount, 'STRIPE TRANSFER' AS text FROM payouts WHERE source <> 'shop-0' UNION ALL
			SELECT date '2026-03-01' - n % 3650, (n % 1800 - 900) + 0.50, 'Card payment to supplier ' || n FROM generate_series(1, 192700) n) lines;
		ANALYZE`)
	d.read()
	review := func(b *testing.B) {
		for b.Loop() {
			d.read()
		}
	}
	b.Run("one source never matched", review)
	d.Exec(`DELETE FROM payouts WHERE source = 'shop-0'`)
	b.Run("all matched", review)
	b.Run("nothing new", func(b *testing.B) {
		digest := apptest.Must(d.Bank.ReviewIfChanged(b.Context(), ""))(b)
		for b.Loop() {
			digest = apptest.Must(d.Bank.ReviewIfChanged(b.Context(), digest))(b)
		}
	})
}
