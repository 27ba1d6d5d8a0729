package erasure_test

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/api"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
	"tallyhook/internal/verify"
)

// The last 4 has letters, as a bank account's may, so that no id or time holds it by chance.
const email, name, last4, customerID = "ida@example.com", "Ida Berg", "QZ4X", "cus_ida"

func byIda(id, orderID, amount string) payment.Report {
	return apptest.PaidBy(apptest.Paid(id, orderID, amount, "USD"), customerID, email, name, last4)
}

// traces names the tables in which any column holds one of Ida's details: as text, as bytes or as a search key.
func traces(t *testing.T, s *apptest.Server) (tables []string) {
	t.Helper()
	words := []string{fmt.Sprint(ledger.Last4Term(last4))}
	for _, word := range []string{email, name, last4, customerID} {
		words = append(words, word, fmt.Sprintf("%x", word), fmt.Sprint(listing.Term(word)))
	}
	all := apptest.Must(postgres.Collect(t.Context(), s.Pool, pgx.RowTo[string], `SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1`))(t)
	return slices.DeleteFunc(all, func(table string) bool {
		if table == "delivery_requests" {
			return !s.HasStoredRequest(email, name, last4, customerID)
		}
		return s.Scalar(`SELECT count(*) FROM `+table+` whole WHERE whole::text ~ $1`, strings.Join(words, "|")) == 0
	})
}

func expectNoTrace(t *testing.T, s *apptest.Server, after string) {
	t.Helper()
	s.Settle()
	s.SettleNotifications()
	expect.Eventually(t, "no body waits to be erased", func() bool { return s.Scalar(`SELECT count(*) FROM deliveries_to_erase`) == 0 })
	if tables := traces(t, s); len(tables) > 0 {
		t.Fatalf("after %s, the customer is in %v", after, tables)
	}
}

func erase(s *apptest.Server, body string) (done api.Erasure) {
	s.Admin.Send(http.MethodPost, "/customers/erase", body).Expect(http.StatusOK).Decode(&done)
	return done
}

func run(t *testing.T, s *apptest.Server) {
	t.Helper()
	s.Admin.Send(http.MethodPost, "/reconciliations", `{"source":"cards"}`).Expect(http.StatusAccepted)
	expect.Eventually(t, "the run ends", func() bool { return s.Scalar(`SELECT count(*) FROM runs WHERE status <> 'complete'`) == 0 })
}

func TestAnErasedCustomerIsGoneForGoodAndTheBooksAreWhole(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	shop := s.OpenShop("shop", func(settings *notify.Settings) { settings.Events = true })
	shop.Answer(http.StatusOK, "Thanks, "+name)
	cards := s.Connect("cards", "stripe", func(spec *sources.Spec) { spec.Repair = sources.RepairReview })
	lastMonth := time.Now().UTC().AddDate(0, 0, -time.Now().UTC().Day()-5)
	s.SetClock(lastMonth)
	s.Admin.Send(http.MethodPut, "/orders/A-1", `{"amount":"25","currency":"USD","customer":"`+email+`"}`).Expect(http.StatusOK)
	first := byIda("pi_1", "A-1", "25.00")
	first.At, first.Details = lastMonth, first.Details.With(payment.InvoiceID, "in_1")
	webhooks := cards.Change(first)
	cards.Deliver(webhooks...)
	s.Settle()
	s.SettleNotifications()
	shop.Answer(http.StatusOK, "")
	s.SetClock(time.Now())
	s.Admin.Send(http.MethodPost, "/periods/"+lastMonth.Format("2006-01")+"/close", `{"signer":"Finance"}`).Expect(http.StatusOK)

	// One payment has only her customer id, one awaits approval, and two events name no payment.
	second, lost := apptest.Paid("pi_2", "", "9.00", "USD"), byIda("pi_lost", "A-3", "70.00")
	second.Customer, lost.CreatedAt = customerID, time.Now().Add(-time.Hour)
	cards.Send(second, apptest.PaidBy(apptest.Paid("pi_bo", "B-1", "25.00", "USD"), "cus_bo", "bo@example.com", "Bo Lind", "4242"))
	cards.Put(lost)
	run(t, s)
	const profile = `{"id":"` + customerID + `","email":"` + email + `","name":"` + name + `"}`
	cards.SendStripeEvent("evt_profile", "customer.updated", profile)
	cards.SendStripeEvent("evt_invoice", "invoice.paid", `{"id":"in_1","customer_name":"`+name+`"}`)
	s.SettleNotifications()
	want := "deliveries delivery_requests delivery_terms mismatch_terms mismatches notification_attempts notifications orders payment_terms payments"
	if got := strings.Join(traces(t, s), " "); got != want {
		t.Fatalf("before the erasure, the customer is in %s", got)
	}

	plan := erase(s, `{"customer":"Ida <IDA@example.com>","dry_run":true}`)
	if got := fmt.Sprint(plan.Payments, plan.Orders, plan.Bodies, plan.Included); got != "[{cards pi_1} {cards pi_2} {cards pi_lost}] [A-1] 7 [{cus_ida cards}]" {
		t.Fatalf("the plan is %s", got)
	}
	entries := len(s.Credits())
	erase(s, `{"customer":"`+email+`","reason":"Ticket 88","plan":"`+plan.Plan+`"}`)
	expectNoTrace(t, s, "the erasure")
	s.Admin.Get("/payments/cards/pi_bo").Expect(http.StatusOK, "bo@example.com")
	s.Admin.Get("/payments?q=ch_pi_1").Expect(http.StatusOK, `"amount":"25.00"`, `"customer_email":""`)
	s.Admin.Get("/exports/audit.csv?action=customer.erase").Expect(http.StatusOK, "Ticket 88")
	if bodies := s.Scalar(`SELECT count(*) FROM delivery_requests`); bodies != 3 || len(s.Credits()) != entries {
		t.Errorf("%d bodies are left of Bo's 3, and %d credits of %d", bodies, len(s.Credits()), entries)
	}

	s.Admin.Send(http.MethodPost, fmt.Sprintf("/deliveries/%d/replay", s.History(deliveries.Filter{PaymentID: "pi_1"})[1].ID), "").Expect(http.StatusNotFound, "no longer stored")
	credited := s.Notifications(notify.Filter{Type: rules.PaymentCredited, Query: "pi_1"})[0]
	heard := len(shop.Heard())
	s.Admin.Send(http.MethodPost, "/notifications/"+credited.ID+"/resend", "").Expect(http.StatusAccepted)
	if again := shop.Await(heard + 1)[heard].Payment; again.OrderID != "A-1" || again.Amount.String() != "25.00" || again.Customer+again.CustomerEmail != "" {
		t.Errorf("the resent notification says %+v", again)
	}

	cards.Deliver(webhooks...)
	cards.SendStripeEvent("evt_profile", "customer.updated", profile)
	cards.SendStripeEvent("evt_invoice_2", "invoice.updated", `{"id":"in_1","customer_email":"`+email+`"}`)
	unsigned := apptest.Must(webhooks[0].Request(s.Now()))(t)
	unsigned.Header = nil
	s.Post("cards", unsigned)
	expectNoTrace(t, s, "repeats and late events")

	first.At, first.Refunds = time.Time{}, payment.Refunds{{ID: "re_1", Money: payment.Money{Amount: payment.MustAmount("5.00")}}}
	cards.Send(first)
	expectNoTrace(t, s, "a late refund")
	forwarded := slices.ContainsFunc(shop.Heard(), func(h apptest.Heard) bool { return strings.Contains(string(h.Body), `"charge.refunded"`) })
	if refunded := s.Payment("cards", "pi_1").Refunded().String(); refunded != "5.00" || !forwarded {
		t.Errorf("the late refund is booked as %s, and forwarded: %t", refunded, forwarded)
	}

	run(t, s)
	s.Admin.Send(http.MethodPost, "/payments/cards/pi_1/check", "").Expect(http.StatusOK)
	expectNoTrace(t, s, "a run and a check")
	awaiting := s.Mismatches(mismatches.Filter{PaymentID: "pi_lost"})[0]
	s.Admin.Send(http.MethodPost, fmt.Sprintf("/mismatches/%d/approve", awaiting.ID), `{"reason":"It is paid."}`).Expect(http.StatusOK)
	expectNoTrace(t, s, "an approval")

	s.Exec(`INSERT INTO tasks (internal, kind, title, actor, params, fingerprint, heartbeat_at) VALUES (true, 'details.fill', '', 'system', '{}', '', '-infinity')`)
	expect.Eventually(t, "the fill ends", func() bool { return apptest.Must(deliveries.Filling(t.Context(), s.Pool))(t) == nil })
	expectNoTrace(t, s, "a fill")
	if report := apptest.Must(verify.Run(t.Context(), s.Pool))(t); report.Failed() > 0 || s.Payment("cards", "pi_lost").Standing != rules.Credited {
		t.Errorf("the books are not whole: %+v", report)
	}

	// She may come back as a customer.
	cards.Send(byIda("pi_new", "A-4", "5.00"))
	s.Admin.Get("/payments?q="+email).Expect(http.StatusOK, "pi_new")
}

func TestABodyThatIsStillToBeSentGoesOnceItIs(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	shop := s.OpenShop("shop", func(settings *notify.Settings) { settings.Events = true })
	expect.NoError(t, s.Notify.SetPaused(t.Context(), audit.System, "shop", true))
	s.Connect("cards", "stripe").Send(byIda("pi_1", "A-1", "25.00"))
	if done := erase(s, `{"source":"cards","payment_id":"pi_1"}`); done.Waiting != 3 || fmt.Sprint(traces(t, s)) != "[notifications]" {
		t.Fatalf("%d bodies wait, and the customer is in %v", done.Waiting, traces(t, s))
	}
	expect.NoError(t, s.Notify.SetPaused(t.Context(), audit.System, "shop", false))
	shop.Await(4)
	expectNoTrace(t, s, "the copies were sent")
}

func TestAnErasureReachesNobodyElse(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	cards, other := s.Connect("cards", "stripe", apptest.WithoutKey), s.Connect("other", "stripe", apptest.WithoutKey)
	paid := func(id, orderID, customer, email string) payment.Report {
		return apptest.PaidBy(apptest.Paid(id, orderID, "5.00", "USD"), customer, email, name, last4)
	}
	cards.Send(paid("mine", "", "1042", email), paid("mine_as_guest", "", "guest", email), paid("namesake", "1042", "guest", "berg@example.com"), paid("anonymous", "", "guest", ""))
	other.Send(paid("same_number", "", "1042", ""))
	// Anyone can send an unsigned request that puts an address on another's payment.
	s.Post("cards", provider.Request{Body: []byte(`{"id":"e","type":"payment_intent.created","data":{"object":{"id":"namesake","receipt_email":"` + email + `"}}}`)})

	done := erase(s, `{"customer":"`+email+`"}`)
	if got := fmt.Sprint(done.Payments, done.Included, done.Shared); got != "[{cards mine} {cards mine_as_guest}] [{1042 cards}] [{guest cards}]" {
		t.Errorf("erased %s", got)
	}
	if left := s.Scalar(`SELECT count(*) FROM delivery_requests`); left != 9 {
		t.Errorf("%d bodies are left of the others' 9", left)
	}
}

func TestThePageShowsWhatItErasesAndRefusesWhatItShould(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	cards, admin := s.Connect("cards", "stripe"), s.As(auth.RoleAdmin)
	cards.Send(byIda("pi_1", "A-1", "25.00"))
	for body, complaint := range map[string]string{
		`{}`: "Name either", `{"customer":" "}`: "Name either", `{"payment_id":"pi_1"}`: "Name either", `{"customer":"a","source":"cards","payment_id":"pi_1"}`: "Name either",
		`{"customer":"` + email + `","reason":"IDA BERG asked"}`: "names the customer",
	} {
		s.Admin.Send(http.MethodPost, "/customers/erase", body).Expect(http.StatusUnprocessableEntity, complaint)
	}
	s.Admin.Send(http.MethodPost, "/customers/erase", `{"source":"cards","payment_id":"pi_9"}`).Expect(http.StatusNotFound)
	s.Admin.Send(http.MethodPost, "/customers/erase?dry_run=true", `{"customer":"`+email+`"}`).Expect(http.StatusOK, `"dry_run":true`)
	for _, notACustomer := range []string{name, last4, "A-1", "ch_pi_1"} {
		if done := erase(s, `{"customer":"`+notACustomer+`"}`); len(done.Payments)+done.Bodies > 0 {
			t.Errorf("%q erased %+v", notACustomer, done)
		}
	}
	const address = "/customers/erase?customer=ida%40example.com"
	s.Client(auth.RoleSupport).Send(http.MethodPost, "/customers/erase", `{"customer":"`+email+`"}`).Expect(http.StatusForbidden)
	s.As(auth.RoleFinance).Post(address, nil).Expect(http.StatusForbidden)

	planField := regexp.MustCompile(`name="plan" value="(\w+)"`)
	stale := planField.FindStringSubmatch(admin.Get(address).Expect(http.StatusOK, "Erase ida@example.com?", "1 payment", "3 webhooks").Body)[1]
	cards.Send(byIda("pi_2", "A-2", "9.00"))
	page := admin.Post(address, url.Values{"plan": {stale}, "reason": {"Ticket 88"}}).Expect(http.StatusConflict, "have changed since you reviewed", "2 payments")
	if !strings.Contains(page.Body, `value="Ticket 88"`) || s.Payment("cards", "pi_1").Facts.Erased {
		t.Error("the refusal lost the reason, or erased all the same")
	}
	form := url.Values{"plan": {planField.FindStringSubmatch(page.Body)[1]}}
	admin.Get(page.Address).Expect(http.StatusConflict, "pi_2")
	admin.Post(address, form).Expect(http.StatusOK, "erased from 2 payments, 0 orders and 6 webhooks")
	admin.Get(page.Address).Expect(http.StatusOK, "no longer kept").Lacks("pi_2")
	form.Set("reason", "Again, from a stale tab")
	admin.Post(address, form).Expect(http.StatusOK, "nothing was erased")
	admin.Get("/payments/cards/pi_1").Expect(http.StatusOK, "An admin has erased this customer's details").Lacks("Erase this customer")
	expectNoTrace(t, s, "the page")
}

func TestAnOrderAloneLeadsToItsPayments(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.Connect("coins", "cryptomerchant").Send(apptest.Paid("inv_1", "A-1", "5.00", "USD"), apptest.Paid("inv_2", "", "5.00", "USD"))
	s.Admin.Send(http.MethodPut, "/orders/A-1", `{"amount":"5","currency":"USD","customer":"`+email+`"}`).Expect(http.StatusOK)
	s.Admin.Send(http.MethodPut, "/orders/A-2", `{"amount":"5","currency":"USD","customer":"`+email+`","payment_id":"inv_2"}`).Expect(http.StatusOK)
	s.Settle()
	if done := erase(s, `{"customer":"`+email+`"}`); fmt.Sprint(done.Payments, done.Orders, done.Bodies) != "[{coins inv_1} {coins inv_2}] [A-1 A-2] 2" {
		t.Errorf("erased %+v", done)
	}
	expectNoTrace(t, s, "the erasure")
}

// A sender locks the notifications that it has sent in order, so an erasure that took them in any other could deadlock with it.
func TestAnErasureLocksNotificationsInTheirOrder(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.OpenShop("shop", func(settings *notify.Settings) { settings.Events = true })
	cards := s.Connect("cards", "stripe")
	cards.SendStripeEvent("evt_profile", "customer.updated", `{"id":"`+customerID+`","email":"`+email+`"}`)
	cards.Send(byIda("pi_1", "A-1", "25.00"))
	s.SettleNotifications()

	sender := apptest.Must(s.Pool.Begin(t.Context()))(t)
	apptest.Must(sender.Exec(t.Context(), `SELECT FROM notifications ORDER BY seq LIMIT 1 FOR NO KEY UPDATE`))(t)
	var erasing sync.WaitGroup
	erasing.Go(func() { erase(s, `{"customer":"`+email+`"}`) })
	expect.Eventually(t, "the erasure waits for the sender", func() bool {
		return s.Scalar(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'`) == 1
	})
	_, err := sender.Exec(t.Context(), `SELECT FROM notifications ORDER BY seq FOR NO KEY UPDATE NOWAIT`)
	expect.NoError(t, sender.Rollback(t.Context()))
	erasing.Wait()
	expect.NoError(t, err)
	expectNoTrace(t, s, "the erasure")
}
