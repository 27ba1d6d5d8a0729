package release_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/pquerna/otp/totp"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/tidwall/gjson"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/authtest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/dev/release"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/keyring"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/catalog"
	"tallyhook/internal/simulator"
	"tallyhook/internal/sources"
)

const (
	archive     = "testdata"
	closedMonth = "2026-10"
	ruledSource = "custom-rules"
)

// facts are what a test must know of a recorded database and cannot read from it.
type facts struct {
	Now time.Time `json:"now"`
	// Outside is the address at which the providers and the shop were.
	Outside string `json:"outside"`
	// Token is an API token of the support role, and TOTPKey the admin's second step.
	Token    string        `json:"token"`
	TOTPKey  string        `json:"totp_key"`
	Digest   string        `json:"digest"`
	Webhooks []sentWebhook `json:"webhooks"`
}

type sentWebhook struct {
	Source string      `json:"source"`
	At     time.Time   `json:"at"`
	Header http.Header `json:"header"`
	Body   string      `json:"body"`
	// Certificate is the one that the webhook names, since each simulator has a key of its own.
	Certificate string `json:"certificate,omitempty"`
}

// recorder plays a merchant's first weeks. Add to them when a release stores
// something new, and take nothing out: the upgrade test expects it in every release.
type recorder struct {
	*apptest.Server
	t       *testing.T
	outside *outside
	facts   facts
}

// withReleaseSettings makes retries slow, so that what fails once stays pending.
func withReleaseSettings(t *testing.T) apptest.Option {
	return func(config *app.Config, environment *app.Environment) {
		config.EventRetries, config.NotifyRetries = []time.Duration{time.Hour}, []time.Duration{time.Hour}
		config.PublicURL, config.TimeZone = "https://tallyhook.example", "Europe/Istanbul"
		environment.Keys = apptest.Must(keyring.New(secretKey))(t)
	}
}

// record writes the present code's database, replies and promises into a release's folder.
func record(t *testing.T, into release.Release) {
	r := &recorder{Server: apptest.Start(t, withReleaseSettings(t)), t: t, outside: newOutside(t)}
	r.SetClock(time.Date(2026, 10, 14, 9, 0, 0, 0, time.UTC))
	r.addPeople()
	r.addSourcesAndShop()
	r.sell()
	r.sellByRules()
	r.followOrders()
	r.decideMismatches()
	r.importAndRecover()
	r.uploadStatement()
	r.SetClock(time.Date(2026, 11, 3, 9, 0, 0, 0, time.UTC))
	expect.Eventually(t, "an order is overdue", func() bool {
		return r.call(http.MethodGet, "/mismatches?kind=not_fulfilled", "").Get("data.0").Exists()
	})
	r.endAnAlert()
	r.payOut()
	r.closeMonth()
	r.SettleNotifications()
	promises := append(notificationPromises(r.outside.notifications()), metricPromises(t, r.URL)...)
	into.Write(t, "openapi.json", []byte(gjson.Get(r.Admin.Get("/openapi.json").Expect(http.StatusOK).Body, "@ugly").Raw))
	r.leaveWorkUnfinished()

	backup := filepath.Join(t.TempDir(), "backup")
	if err := postgres.Backup(t.Context(), r.DatabaseURL, backup); err != nil {
		t.Fatal(err)
	}
	r.facts.Now, r.facts.Outside = r.Now(), r.outside.url
	replies := readEverything(idleServer(t, r.DatabaseURL, r.facts.Now))
	into.Write(t, "backup.dump", apptest.Must(os.ReadFile(backup))(t))
	into.Write(t, "facts.json", apptest.Must(json.MarshalIndent(r.facts, "", " "))(t))
	into.Write(t, "replies.json", apptest.Must(json.MarshalIndent(replies, "", " "))(t))
	into.WritePromises(t, "promises.txt", append(promises, storedPromises(t, replies)...))
}

func (r *recorder) addPeople() {
	r.User(auth.RoleFinance)
	r.User(auth.RoleSupport)
	r.facts.Token = apptest.Must(r.Accounts.CreateToken(r.t.Context(), audit.System, "helpdesk", auth.RoleSupport))(r.t)
	admin := r.As(auth.RoleAdmin)
	enrolment := admin.Post("/account/two-step/begin", url.Values{"current_password": {authtest.Password}}).Expect(http.StatusOK)
	r.facts.TOTPKey = regexp.MustCompile(`\b[A-Z2-7]{32}\b`).FindString(enrolment.Text())
	code := apptest.Must(totp.GenerateCode(r.facts.TOTPKey, time.Now()))(r.t)
	admin.Post("/account/two-step", url.Values{"code": {code}}).Expect(http.StatusOK, "Two-step sign-in is on")
	// A reset link, an expiring token with a revoked one's name, and a failed sign-in.
	admin.Post("/users/2/link", url.Values{"two_step": {"keep"}}).Expect(http.StatusOK, "Send this link")
	for _, id := range []string{"2", "3"} {
		admin.Post("/tokens", url.Values{"name": {"script"}, "role": {"finance"}, "days": {"30"}}).Expect(http.StatusOK, "Copy the token")
		admin.Post("/tokens/"+id+"/revoke", nil).Expect(http.StatusOK, "is revoked")
	}
	admin.Post("/login", url.Values{"email": {"nobody@example.com"}}).Expect(http.StatusUnprocessableEntity)
}

// addSourcesAndShop names each source after its provider.
func (r *recorder) addSourcesAndShop() {
	for _, definition := range catalog.All() {
		config, spec := r.outside.providers[definition.Name].Config(r.outside.url+"/"+definition.Name), sources.NewSpec()
		spec.Provider, spec.Secrets, spec.ReconcileEveryHours = definition.Name, []string{secretOf(definition.Name)}, 0
		spec.APIKey, spec.APIBaseURL, spec.Settings = config.APIKey, config.APIBaseURL, config.Settings
		switch definition.Name {
		case "stripe":
			spec.Secrets, spec.LiveFrom = []string{earlierSecret, secretOf("stripe")}, new(r.Now().AddDate(0, 0, -1))
		case "mercanpay":
			spec.Repair, spec.LookbackDays, spec.Mode = sources.RepairReview, 30, sources.LiveOnly
		case "btcpay":
			spec.FulfilWithinMinutes = 60
		case "merxian":
			spec.Orders, spec.ReconcileEveryHours, spec.SilenceMinutes = sources.OrdersRequired, 48, 90_000
		}
		r.call(http.MethodPut, "/sources/"+definition.Name, string(apptest.Must(json.Marshal(spec))(r.t)))
	}
	r.call(http.MethodPut, "/destinations/shop", fmt.Sprintf(`{"url":%q,"events":true,"secret":%q}`, r.outside.url+"/shop", secretOf("shop")))
	r.call(http.MethodPut, "/destinations/handler", fmt.Sprintf(
		`{"url":%q,"signature":"provider","secret":%q,"headers":{"X-Shop-Key":%q},"sources":["stripe"],"auto_resend":true}`,
		r.outside.url+"/handler", secretOf("handler"), apiKey))
}

func (r *recorder) sell() {
	for _, definition := range catalog.All() {
		sale := apptest.Paid("5001", "order-"+definition.Name, "25.50", "USD")
		r.call(http.MethodPut, "/orders/"+sale.OrderID, fmt.Sprintf(`{"amount":"25.50","currency":"USD","source":%q,"payment_id":"5001"}`, definition.Name))
		r.send(definition.Name, sale)
	}
	r.refund("stripe", apptest.Paid("pi_refunded", "order-refunded", "100.00", "EUR"), "30.00")
	r.refund("cryptomerchant", apptest.Paid("inv_refunded", "order-returned", "40.00", "USD"), "40.00")
	for _, outcome := range []payment.DisputeStatus{payment.DisputeOpen, payment.DisputeLost} {
		disputed := apptest.Paid("pi_dispute_"+string(outcome), "order-dispute-"+string(outcome), "60.00", "USD")
		r.send("stripe", disputed)
		disputed.Disputes = payment.Disputes{{Status: outcome}}
		r.send("stripe", disputed)
	}
	r.send("stripe", apptest.PaidBy(apptest.Paid("pi_card", "order-card", "12.00", "USD"), "cus_ida", "ida@example.com", "Ida Berg", "4242"),
		apptest.PaidBy(apptest.Paid("pi_erased", "order-erased", "13.00", "USD"), "cus_bo", "bo@example.com", "Bo Lind", "1881"))
	r.call(http.MethodPost, "/customers/erase", `{"customer":"bo@example.com"}`)
	for i, amount := range []string{"15.00", "17.00"} {
		period := apptest.PaidBy(apptest.Paid(fmt.Sprint("pi_period_", i), "order-club", amount, "USD"), "cus_ida", "ida@example.com", "", "")
		period.Details, period.Metadata, period.Renewal = period.Details.With(payment.SubscriptionID, "sub_club"), payment.Metadata{"plan": "gold"}, i > 0
		r.send("stripe", period)
	}
	connected := apptest.Paid("pi_connected", "order-connected", "8.00", "USD")
	connected.Store, connected.Connected = "acct_seller", true
	r.send("stripe", connected)
	r.refund("paypal", apptest.Paid("8AB12345CD678901E", "order-paypal-refunded", "20.00", "EUR"), "5.00")
	r.refund("paddle", apptest.Paid("txn_refunded", "order-paddle-refunded", "20.00", "USD"), "5.00")
	troubled := apptest.Paid("pi_troubled", "order-troubled", "90.00", "USD")
	troubled.Refunds = payment.Refunds{{ID: "re_failed", Money: payment.Money{Amount: payment.MustAmount("5.00")}, Status: payment.RefundFailed}}
	troubled.Disputes = payment.Disputes{{Money: payment.Money{Amount: payment.MustAmount("30.00")}, Status: payment.DisputeLost}}
	r.send("stripe", troubled)
	r.call(http.MethodPost, mismatchOf(r.Server, "pi_troubled")+"/approve", `{"reason":"A part was lost."}`)
	coins := apptest.Paid("inv_coins", "order-coins", "19.00", "USD")
	coins.Customer, coins.Coin, coins.TxHash = "cus_ışık", "USDT", "0xabc123"
	coins.Due, coins.Received, coins.NetworkFee = payment.MustAmount("19.80"), payment.MustAmount("20.80"), payment.MustAmount("0.80")
	coins.Overpaid = payment.MustAmount("1.00")
	expired := apptest.Paid("inv_expired", "order-expired", "9.90", "USD")
	expired.State = payment.Expired
	r.send("cryptomerchant", coins, expired)
	r.send("merxian", apptest.Paid("pay_waiting", "order-unregistered", "15.00", "EUR"))
	r.Intake.CountRefusal("/webhooks/stripe", deliveries.WrongMethod)
	if code := r.Post("stripe", provider.Request{Body: []byte(`{"id":"evt_unsigned"}`)}); code != http.StatusBadRequest {
		r.t.Fatalf("an unsigned webhook was answered %d", code)
	}
	r.call(http.MethodPost, "/payments/cryptomerchant/inv_expired/check", "")
	r.recheck()
}

// recheck leaves a delivery that came before its source, and passed a re-check.
func (r *recorder) recheck() {
	webhook := r.outside.providers["cryptomerchant"].Ping()
	r.Post("second", apptest.Must(webhook.Request(r.Now()))(r.t))
	r.call(http.MethodPut, "/sources/second", fmt.Sprintf(`{"provider":"cryptomerchant","secrets":[%q],"api_base_url":%q}`, secretOf("cryptomerchant"), r.outside.url+"/cryptomerchant"))
	r.call(http.MethodPost, "/deliveries/"+r.call(http.MethodGet, "/deliveries?source=second", "").Get("data.0.id").String()+"/recheck", "")
	r.Settle()
}

// sellByRules leaves a source with rules, and a batch in which a refund comes before its payment.
func (r *recorder) sellByRules() {
	r.call(http.MethodPut, "/sources/"+ruledSource, fmt.Sprintf(`{"provider":"custom","secrets":[%q],"api_base_url":%q,"settings":{
		"batch_path":"events","amount_unit":"minor","fee_path":"data.fees.last","order_id_path":"-",
		"rule.1.types":"sale.done","rule.1.record":"paid","rule.1.payment_id_path":"data.shop + data.id",
		"rule.2.types":"refund.updated","rule.2.when_path":"data.status","rule.2.when_values":"sent","rule.2.record":"refund",
		"rule.2.payment_id_path":"data.shop + data.sale","rule.2.record_id_path":"data.id","rule.2.amount_path":"data.amount"}}`,
		secretOf("custom"), r.outside.url+"/custom"))
	const batch = `{"events":[
		{"id":"ev_1","type":"refund.updated","data":{"id":"r1","shop":"north","sale":"1","status":"sent","amount":400,"currency":"USD"}},
		{"id":"ev_2","type":"sale.done","data":{"id":"1","shop":"north","amount":1400,"currency":"USD","fees":[10,45]}},
		{"id":"ev_3","type":"sale.done","data":{"id":"2","shop":"north","amount":900,"currency":"USD"}}]}`
	signer := apptest.Must(standardwebhooks.NewWebhook(secretOf("custom")))(r.t)
	r.deliver(ruledSource, provider.Request{Body: []byte(batch), Header: http.Header{
		"Webhook-Id": {"msg_batch"}, "Webhook-Timestamp": {fmt.Sprint(r.Now().Unix())},
		"Webhook-Signature": {apptest.Must(signer.Sign("msg_batch", r.Now(), []byte(batch)))(r.t)},
	}})
	if booked := r.call(http.MethodGet, "/credits?kind=all&source="+ruledSource, "").Get("data.#").Int(); booked != 3 {
		r.t.Fatalf("the batch booked %d entries", booked)
	}
}

// followOrders leaves an order that only names its payment, one that is cancelled after it was paid, and one that is fulfilled.
func (r *recorder) followOrders() {
	r.call(http.MethodPut, "/orders/order-linked", `{"amount":"10.00","currency":"USD","source":"stripe","payment_id":"pi_linked"}`)
	r.send("stripe", apptest.Paid("pi_linked", "", "10.00", "USD"))
	for _, status := range []string{"cancelled", "fulfilled"} {
		r.call(http.MethodPut, "/orders/order-"+status, `{"amount":"10.00","currency":"USD","status":"`+status+`"}`)
		r.send("stripe", apptest.Paid("pi_"+status, "order-"+status, "10.00", "USD"))
	}
}

// decideMismatches leaves one mismatch in each state that a person or a run can give it.
func (r *recorder) decideMismatches() {
	for _, name := range []string{"open", "approved", "dismissed"} {
		r.call(http.MethodPut, "/orders/order-"+name, `{"amount":"50.00","currency":"USD"}`)
		r.send("stripe", apptest.Paid("pi_"+name, "order-"+name, "45.00", "USD"))
	}
	r.call(http.MethodPost, mismatchOf(r.Server, "pi_open")+"/notes", `{"text":"Asked the payer for the rest."}`)
	r.call(http.MethodPost, mismatchOf(r.Server, "pi_approved")+"/approve", `{"reason":"A discount was agreed."}`)
	r.call(http.MethodPost, mismatchOf(r.Server, "pi_dismissed")+"/dismiss", `{"reason":"It will be refunded."}`)
	r.call(http.MethodPost, mismatchOf(r.Server, "pi_dispute_lost")+"/approve", `{"reason":"The bank decided."}`)
	for _, source := range []string{"cryptomerchant", "mercanpay"} {
		missed := apptest.Paid("inv_missed", "order-missed-"+source, "12.00", "USD")
		missed.CreatedAt = r.Now().Add(-time.Hour)
		r.outside.providers[source].Put(missed)
		awaitRun(r.t, r.Server, r.call(http.MethodPost, "/reconciliations", `{"source":"`+source+`"}`).Get("id").Int())
	}
}

// importAndRecover books a payment as history, and recovers the events of one that was missed.
func (r *recorder) importAndRecover() {
	account, old, missed := r.outside.providers["stripe"], apptest.Paid("pi_old", "order-old", "33.00", "USD"), apptest.Paid("pi_missed", "order-missed", "34.00", "USD")
	old.At, missed.At = r.Now().AddDate(0, 0, -5), r.Now().Add(-time.Hour)
	account.Put(old)
	expect.NoError(r.t, account.Keep(account.Change(missed)...))
	awaitRun(r.t, r.Server, r.call(http.MethodPost, "/reconciliations/history", `{"source":"stripe","since":"2026-10-01"}`).Get("id").Int())
	awaitRun(r.t, r.Server, r.call(http.MethodPost, "/reconciliations", `{"source":"stripe"}`).Get("id").Int())
	r.Settle()
}

// uploadStatement leaves a remembered mapping, and a dispute that only a statement has told of.
func (r *recorder) uploadStatement() {
	const content = "Ref,Type,Amount,Currency\npi_old,Chargeback,-5.00,USD\n,Payout,-20.00,USD\n"
	awaitRun(r.t, r.Server, r.call(http.MethodPost, "/reconciliations/statement?source=stripe&payment_id_column=Ref&since=2026-09-01&until=2026-09-02", content).Get("id").Int())
}

// payOut leaves an opening balance, a payout that matched by itself, and one that arrived short and was matched by hand.
func (r *recorder) payOut() {
	balance, paidAt := r.outside.providers["stripe"].Balance(), time.Date(2026, 10, 20, 9, 0, 0, 0, time.UTC)
	for _, id := range []string{"po_whole", "po_short"} {
		balance.PayOutManually(id, "USD", 5000, paidAt)
		balance.MarkPaid(id)
		paidAt = paidAt.AddDate(0, 0, 7)
	}
	awaitRun(r.t, r.Server, r.call(http.MethodPost, "/reconciliations", `{"source":"stripe","since":"2026-10-15"}`).Get("id").Int())
	r.UploadStatement("operating", "2026-10-22,50.00,USD,STRIPE", "2026-10-23,-20.00,USD,Rent", "2026-10-29,49.00,USD,STRIPE")
	line := r.call(http.MethodGet, "/payouts/stripe/po_short/matches", "").Get("candidates.0.line_id").String()
	r.call(http.MethodPost, "/payouts/stripe/po_short/matches", `{"line_id":`+line+`,"explanation":"The bank's fee."}`)
	r.call(http.MethodPut, "/journal/settings", `{"accounts":[{"role":"clearing","owner":"stripe","name":"Stripe balance","code":"1210"}],"base_currency":"USD"}`)
}

// closeMonth also books a late change to the closed month.
func (r *recorder) closeMonth() {
	r.facts.Digest = r.call(http.MethodPost, "/periods/"+closedMonth+"/close", `{"signer":"Head of Finance"}`).Get("digest").String()
	late, _ := r.outside.providers["stripe"].Get("pi_refunded")
	late.RefundedTotal = payment.MustAmount("50.00")
	r.send("stripe", late)
}

// leaveWorkUnfinished stops the server with a notification, an event, a run and a task still to do.
func (r *recorder) leaveWorkUnfinished() {
	r.outside.shopDown.Store(true)
	r.send("stripe", apptest.Paid("pi_untold", "order-untold", "70.00", "USD"))
	r.outside.providers["stripe"].Fail(simulator.Fault{Kind: simulator.BadKey})
	r.send("stripe", unconfirmedSale())
	r.outside.providers["btcpay"].Fail(simulator.Fault{Kind: simulator.Stall})
	run := "/reconciliations/" + r.call(http.MethodPost, "/reconciliations", `{"source":"btcpay"}`).Get("id").String()
	expect.Eventually(r.t, "the run hangs, and each notification has been tried", func() bool {
		return r.call(http.MethodGet, run, "").Get("status").String() == "running" &&
			!r.call(http.MethodGet, "/notifications?status=pending", "").Get("data.#(attempts==0)").Exists()
	})
	r.Stop()
	idleServer(r.t, r.DatabaseURL, r.Now()).Send(http.MethodPost, "/deliveries/replay?source=custom", "").Expect(http.StatusAccepted)
}

func (r *recorder) endAnAlert() {
	for range r.Config.AlertRunLength {
		r.Post("nobody", provider.Request{Body: []byte("{}")})
	}
	expect.NoError(r.t, r.Alerts.Evaluate(r.t.Context()))
	r.SetClock(r.Now().Add(16 * time.Minute))
	expect.NoError(r.t, r.Alerts.Evaluate(r.t.Context()))
}

func unconfirmedSale() payment.Report {
	return apptest.Paid("pi_unconfirmed", "order-unconfirmed", "80.00", "USD")
}

func (r *recorder) refund(source string, sale payment.Report, amount string) {
	r.send(source, sale)
	sale.RefundedTotal = payment.MustAmount(amount)
	r.send(source, sale)
}

func (r *recorder) send(source string, reports ...payment.Report) {
	r.t.Helper()
	for _, report := range reports {
		if report.At = r.Now(); report.CreatedAt.IsZero() {
			report.CreatedAt = r.Now().Add(-time.Minute).Truncate(time.Second)
		}
		for _, webhook := range r.outside.providers[source].Change(report) {
			r.deliver(source, apptest.Must(webhook.Request(r.Now()))(r.t))
		}
	}
}

func (r *recorder) deliver(source string, request provider.Request) {
	r.t.Helper()
	if code := r.Post(source, request); code != http.StatusOK {
		r.t.Fatalf("a webhook to %s was answered %d", source, code)
	}
	r.facts.Webhooks = append(r.facts.Webhooks, sentWebhook{source, r.Now(), request.Header, string(request.Body), certificateOf(r.t, request)})
	r.Settle()
}

func (r *recorder) call(method, path, body string) gjson.Result {
	r.t.Helper()
	reply := r.Admin.Send(method, path, body)
	if reply.Status >= http.StatusMultipleChoices {
		r.t.Fatalf("%s %s answered %d: %s", method, path, reply.Status, reply.Body)
	}
	return gjson.Parse(reply.Body)
}

// mismatchOf is the address of a payment's newest mismatch.
func mismatchOf(server *apptest.Server, paymentID string) string {
	return "/mismatches/" + gjson.Get(server.Admin.Get("/mismatches?payment_id="+paymentID).Body, "data.0.id").String()
}

func awaitRun(t *testing.T, server *apptest.Server, id int64) (run gjson.Result) {
	t.Helper()
	expect.Eventually(t, "the run has ended", func() bool {
		run = gjson.Parse(server.Admin.Get(fmt.Sprint("/reconciliations/", id)).Expect(http.StatusOK).Body)
		return run.Get("finished_at").Type != gjson.Null
	})
	if run.Get("status").String() != "complete" {
		t.Fatalf("the run did not complete: %s", run.Raw)
	}
	return run
}
