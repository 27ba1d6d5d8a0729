package paddle_test

import (
	"encoding/csv"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/providertest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/paddle"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
)

// account is the whole product on 20 April 2026, with a source "shop" whose API gives literal replies.
type account struct {
	*apptest.Server
	t       *testing.T
	secret  string
	mu      sync.Mutex
	replies map[string]string
}

func newAccount(t *testing.T, changes ...func(*sources.Spec)) *account {
	t.Parallel()
	a := &account{Server: apptest.Start(t), t: t, replies: map[string]string{"/transactions": page(), "/adjustments": page(), "/events": page()}}
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		providertest.Replies(a.replies)(w, r)
	}))
	t.Cleanup(api.Close)
	a.SetClock(march(51))
	a.secret = a.Connect("shop", "paddle", append(changes, func(spec *sources.Spec) { spec.APIBaseURL = api.URL })...).Secret
	return a
}

// hold makes the API have one transaction, with its adjustments newest first.
func (a *account) hold(transaction string, adjustments ...string) {
	whole := including(transaction, adjustments...)
	a.answer(map[string]string{"/transactions/txn_1": `{"data": ` + whole + `}`, "/transactions": page(whole), "/adjustments": page(adjustments...)})
}

func (a *account) answer(replies map[string]string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.Copy(a.replies, replies)
}

func (a *account) post(body string) {
	a.t.Helper()
	signer := providertest.Adapter(a.t, paddle.Definition(), nil).(provider.Signer)
	header := apptest.Must(signer.SignAgain(provider.Original{Request: providertest.Request(body)}, a.secret, a.Now()))(a.t)
	equal(a.t, "the answer", a.Post("shop", provider.Request{Header: header, Body: []byte(body)}), http.StatusOK)
}

// send posts events, each once the one before is processed.
func (a *account) send(bodies ...string) {
	a.t.Helper()
	for _, body := range bodies {
		a.post(body)
		a.Settle()
	}
}

func told(id, eventType, data string) string {
	return eventAt(id, eventType, "2026-03-20T00:00:00Z", data)
}

func run(t *testing.T, server *apptest.Server, path, body string) (run reconcile.Run) {
	t.Helper()
	var started struct{ ID int64 }
	server.Admin.Send(http.MethodPost, path, body).Expect(http.StatusAccepted).Decode(&started)
	expect.Eventually(t, "the run ends", func() bool {
		run = apptest.Must(reconcile.Get(t.Context(), server.Pool, started.ID))(t)
		return run.Finished()
	})
	if run.Status != reconcile.Complete {
		t.Fatalf("the run is %s: %s", run.Status, run.Summary())
	}
	server.Settle()
	return run
}

func (a *account) runSinceMarch() reconcile.Run {
	a.t.Helper()
	return run(a.t, a.Server, "/reconciliations", `{"source": "shop", "since": "2026-03-01T00:00:00Z"}`)
}

func (a *account) balance(month string) string {
	var balances struct{ Data []payouts.Balance }
	a.Admin.Get("/balances?month=" + month).Expect(http.StatusOK).Decode(&balances)
	var rows []string
	for _, b := range balances.Data {
		rows = append(rows, fmt.Sprint(b.Currency, " ", b.Opening, b.Flows(), b.Closing))
	}
	return strings.Join(rows, "; ")
}

// journal gives the net debit of each role that has one.
func (a *account) journal() string {
	rows := apptest.Must(csv.NewReader(strings.NewReader(strings.TrimPrefix(a.Admin.Get("/exports/journal.csv").Expect(http.StatusOK).Body, "\uFEFF"))).ReadAll())(a.t)
	net := map[string]payment.Amount{}
	for _, row := range rows[1:] {
		role := row[1] + " " + row[5]
		net[role] = net[role].Add(payment.MustAmount("0" + row[3])).Sub(payment.MustAmount("0" + row[4]))
	}
	maps.DeleteFunc(net, func(_ string, amount payment.Amount) bool { return amount.Sign() == 0 })
	return fmt.Sprint(net)
}

// expectBooks is how sale, a refund of a tenth and the payout of the rest must end.
func (a *account) expectBooks() {
	a.t.Helper()
	equal(a.t, "the credits", len(a.Credits()), 1)
	a.Admin.Get("/payments/shop/txn_1").Expect(http.StatusOK, `"gross":"130.90"`, `"fee":"7.10"`, `"tax":"20.91"`, `"net":"102.89"`)
	equal(a.t, "the subscription", a.Payment("shop", "txn_1").Facts.Details.Best(payment.SubscriptionID), "sub_1")
	equal(a.t, "March", a.balance("2026-03"), "USD 0.00 [130.90 -13.09 0.00 -7.10 -18.82 0.00] 91.89")
	equal(a.t, "April", a.balance("2026-04"), "USD 91.89 [0.00 0.00 0.00 0.00 0.00 -91.89] 0.00")
	expect.Eventually(a.t, "the payout is matched", func() bool { return strings.Contains(a.Admin.Get("/payouts").Body, `"matched":true`) })
	a.Admin.Get("/payouts").Expect(http.StatusOK, `"payout_id":"payout_1"`, `"status":"paid"`, `"arrival_date":"2026-04-13"`, `"created_at":"2026-04-01T06:00:00Z"`)
	equal(a.t, "the journal", a.journal(), "map[bank USD:91.89 fees USD:7.10 other USD:18.82 refunds USD:13.09 sales USD:-130.90]")
	equal(a.t, "open mismatches", len(a.Mismatches(mismatches.Filter{State: rules.Open})), 0)
}

// The line is too late to be matched on amount and date.
const bankLine = "2026-04-19,91.89,USD,PADDLE.COM MARKET LTD 10374"

func story() []string {
	return []string{
		told("evt_1", "transaction.paid", justPaid()), told("evt_2", "transaction.completed", sale),
		told("evt_3", "adjustment.created", adjustment("adj_1", "refund", "pending_approval", 5)),
		told("evt_4", "adjustment.updated", adjustment("adj_1", "refund", "approved", 5)),
		payoutCreated("evt_5"), payoutPaid("evt_6"),
	}
}

func TestWebhooksAloneGiveTheSameBooksInEitherOrder(t *testing.T) {
	for _, order := range []string{"forwards", "backwards"} {
		t.Run(order, func(t *testing.T) {
			a, events := newAccount(t, apptest.WithoutKey), story()
			if order == "backwards" {
				slices.Reverse(events)
			}
			a.Order("A-1", "100.00", "EUR")
			a.UploadStatement("main", bankLine)
			a.send(events...)
			a.send(payoutPaid("evt_6"), payoutCreated("evt_7"))
			a.expectBooks()
			equal(t, "payout events that were applied", len(a.History(deliveries.Filter{Type: "payout.created", Decision: deliveries.Applied})), 2)
			finance := a.As(auth.RoleFinance)
			finance.Get("/payments/shop/txn_1").Expect(http.StatusOK, "After the fee and 20.91 USD tax", "Excluding tax").Lacks("Overpaid")
			finance.Get("/payouts/shop/payout_1").Expect(http.StatusOK, "10374", "do not say which payments this payout includes")
			finance.Get("/month-end?month=2026-03").Expect(http.StatusOK, "Rebates and payout fees")
			a.Admin.Get("/deliveries?q=payout_1").Expect(http.StatusOK, "payout.paid")
		})
	}
}

func TestARunFindsWhatNoWebhookBrought(t *testing.T) {
	a, events := newAccount(t), story()
	slices.Reverse(events)
	a.UploadStatement("main", bankLine)
	a.hold(justPaid())
	equal(t, "a note on the sale that is not completed", strings.Contains(a.runSinceMarch().MovementNote, "not stated the earnings"), true)
	equal(t, "the journal, which still goes by the credit", a.journal(), "map[clearing EUR:119.00 sales EUR:-119.00]")

	a.hold(sale, adjustment("adj_1", "refund", "approved", 5))
	a.answer(map[string]string{"/events": page(events...)})
	equal(t, "recovered events", a.runSinceMarch().Recovered, 6)
	a.expectBooks()
	equal(t, "the payer", a.Payment("shop", "txn_1").Facts.Email(), "ida@example.com")
	a.send(payoutCreated("evt_7"))
	equal(t, "findings of another run", a.runSinceMarch().Findings(), 0)
	a.expectBooks()
}

func TestAnImportReadsMovementsAndPayouts(t *testing.T) {
	a := newAccount(t, func(spec *sources.Spec) { spec.LiveFrom = new(march(50)) })
	shop := a.OpenShop("shop")
	a.hold(sale, adjustment("adj_1", "refund", "approved", 5))
	a.answer(map[string]string{"/events": page(payoutPaid("evt_6"), payoutCreated("evt_5"))})
	a.UploadStatement("main", bankLine)
	run(t, a.Server, "/reconciliations/history", `{"source": "shop", "since": "2026-03-01", "requests_per_second": 1000}`)
	a.expectBooks()
	a.SettleNotifications()
	equal(t, "notifications", len(shop.Heard()), 0)
}

func TestAChargebackIsTakenBackAndReturnedByItsReversal(t *testing.T) {
	a := newAccount(t, apptest.WithoutKey)
	approve := func(kind rules.MismatchKind) {
		t.Helper()
		open := a.Mismatches(mismatches.Filter{State: rules.Open})
		if len(open) != 1 || open[0].Kind != kind {
			t.Fatalf("the open mismatches are %+v, want a %s", open, kind)
		}
		a.Admin.Send(http.MethodPost, fmt.Sprintf("/mismatches/%d/approve", open[0].ID), `{"reason": "As Paddle says."}`).Expect(http.StatusOK)
	}
	a.send(told("evt_1", "transaction.completed", sale), told("evt_2", "adjustment.created", adjustment("adj_c", "chargeback", "approved", 5)))
	approve(rules.DisputeLost)
	a.send(told("evt_3", "adjustment.created", adjustment("adj_r", "chargeback_reverse", "approved", 7)))
	approve(rules.MissingCredit)
	var entries []string
	for _, entry := range a.Entries(ledger.EntryFilter{}) {
		entries = append(entries, fmt.Sprint(entry.Kind, " ", entry.Money.Amount))
	}
	equal(t, "the entries", fmt.Sprint(entries), "[credit 119.00 reversal -11.90 reinstatement 11.90]")
	a.Admin.Get("/disputes").Expect(http.StatusOK, `"dispute_id":"adj_c"`, `"status":"won"`)
	equal(t, "March", a.balance("2026-03"), "USD 0.00 [130.90 0.00 0.00 -22.10 -20.91 0.00] 87.89")
}

func TestAnOrderMayLeaveOutTaxAndCredit(t *testing.T) {
	a := newAccount(t, apptest.WithoutKey)
	withCredit := changed(sale, `"credit": "0"`, `"credit": "3000"`, `"grand_total": "11900"`, `"grand_total": "8900"`)
	for asked, want := range map[string]rules.Standing{"100.00": rules.Credited, "119.00": rules.Credited, "89.00": rules.Credited, "110.00": rules.Held, "138.00": rules.Held} {
		a.Order("A-"+asked, asked, "EUR")
		a.send(told("evt_"+asked, "transaction.completed", changed(withCredit, "txn_1", "txn_"+asked, "A-1", "A-"+asked, "sub_1", "sub_"+asked, "inv_1", "inv_"+asked, "10566", asked)))
		p := a.Payment("shop", "txn_"+asked)
		equal(t, "an order for "+asked, fmt.Sprint(p.Standing, " ", p.Worth()), fmt.Sprint(want, " 89.00 EUR"))
	}
}

func TestSandboxMoneyIsTestMoney(t *testing.T) {
	a := newAccount(t, func(spec *sources.Spec) { spec.APIKey = "pdl_sdbx_apikey_01" })
	a.hold(sale)
	a.send(told("evt_1", "transaction.completed", sale), payoutPaid("evt_2"))
	equal(t, "the run's note", strings.Contains(a.runSinceMarch().MovementNote, "test account"), true)
	equal(t, "a test payment", a.Payment("shop", "txn_1").Facts.Test, true)
	equal(t, "movements and payouts", a.Scalar(`SELECT (SELECT count(*) FROM movements) + (SELECT count(*) FROM payouts)`), 0)
}

func TestACreditDoesNotWaitForTheLockOnBalances(t *testing.T) {
	a := newAccount(t, apptest.WithoutKey)
	closing := apptest.Must(a.Pool.Begin(t.Context()))(t)
	defer closing.Rollback(t.Context())
	expect.NoError(t, payouts.Lock(t.Context(), closing))
	a.post(payoutPaid("evt_1"))
	a.post(told("evt_2", "transaction.completed", sale))
	expect.Eventually(t, "the sale is credited", func() bool { return len(a.Credits()) == 1 })
	expect.NoError(t, closing.Rollback(t.Context()))
	a.Settle()
	equal(t, "movements", a.Scalar(`SELECT count(*) FROM movements`), 3)
}

func TestTheSimulatorPlaysAWholeAccount(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop, now := server.Connect("shop", "paddle"), server.Now()
	report := apptest.PaidBy(apptest.Paid("txn_1", "A-1", "120.00", "USD"), "ctm_1", "ida@example.com", "Ida Berg", "4242")
	report.Tax, report.CreatedAt, report.PaidAt = payment.MustAmount("20.00"), now.AddDate(0, 0, -40), now.Add(-time.Hour)
	report.RefundedTotal, report.Disputes = payment.MustAmount("12.00"), payment.Disputes{{Money: payment.Money{Amount: payment.MustAmount("60.00")}, Status: payment.DisputeWon}}
	shop.Put(report)
	payout := apptest.Payout("payout_1", "69.00", "USD", "2026-01-01")
	expect.NoError(t, shop.Keep(shop.Announce(payout, now)))

	equal(t, "payouts read", run(t, server, "/reconciliations", `{"source": "shop"}`).Payouts, 1)
	p := server.Payment("shop", "txn_1")
	equal(t, "the payment", fmt.Sprint(p.Credit, " ", p.Refunded(), " ", p.Facts.Disputes.Status(), " ", p.Facts.Email()), "120.00 USD 12.00 won ida@example.com")
	equal(t, "cents left after the fee of 6.00, the refund of 10.00 and the chargeback fee", server.Scalar(`SELECT (100 * sum(gross - fee))::bigint FROM movements`), 0)
}

func TestEachRenewalIsOneCreditThoughItRepeatsTheOrder(t *testing.T) {
	a := newAccount(t, apptest.WithoutKey)
	shop := a.OpenShop("shop")
	a.Order("A-1", "100.00", "EUR")
	renewal := func(n string) string {
		return told("evt_"+n, "transaction.completed", changed(sale, "txn_1", "txn_"+n, "inv_1", "inv_"+n, "10566", n, `"web"`, `"subscription_recurring"`, `"11900"`, `"14280"`))
	}
	a.send(renewal("3"), told("evt_0", "transaction.paid", justPaid()), renewal("2"), told("evt_1", "transaction.completed", sale))
	equal(t, "credits", len(a.Credits()), 3)
	equal(t, "open mismatches", len(a.Mismatches(mismatches.Filter{State: rules.Open})), 0)
	a.SettleNotifications()
	told := slices.ContainsFunc(shop.Heard(), func(h apptest.Heard) bool {
		body := string(h.Body)
		return h.Type == "payment.credited" && strings.Contains(body, `"inv_2"`) && strings.Contains(body, `"sub_1"`) && strings.Contains(body, `"seats":"3"`)
	})
	equal(t, "a notification with the invoice, the subscription and the custom data", told, true)
}
