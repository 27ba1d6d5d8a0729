package app_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stripe/stripe-go/v85"
	"github.com/stripe/stripe-go/v85/webhook"
	"github.com/tidwall/gjson"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/catalog"
	"tallyhook/internal/simulator"
	"tallyhook/internal/verify"
)

const oldEndpointSecret = "whsec_that_the_shop_has_always_had"

// stripeShop is a webhook handler as Stripe's guide has it. It knows only Stripe's library.
type stripeShop struct {
	mu      sync.Mutex
	handled map[string]bool
	// shipped and refunded count by order and by PaymentIntent. repeats counts the events that came twice.
	shipped, refunded map[string]int
	repeats, refused  int
}

func (s *stripeShop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	event, err := webhook.ConstructEvent(body, r.Header.Get("Stripe-Signature"), oldEndpointSecret)
	switch {
	case err != nil:
	case s.handled[event.ID]:
		s.repeats++
	case event.Type == stripe.EventTypeCheckoutSessionCompleted:
		var session stripe.CheckoutSession
		err = json.Unmarshal(event.Data.Raw, &session)
		s.shipped[session.ClientReferenceID]++
	case event.Type == stripe.EventTypeChargeRefunded:
		s.refunded[event.GetObjectValue("payment_intent")]++
	}
	if s.handled[event.ID] = err == nil; err != nil {
		s.refused++
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

// adoption is a Stripe account with two endpoints, the shop's and Tallyhook's, each of which can be turned off.
type adoption struct {
	*apptest.Server
	t                   *testing.T
	account             *simulator.Simulator
	shop                *stripeShop
	shopDown            atomic.Bool
	toShop, toTallyhook bool
	// sold are the orders that the shop must have shipped, once each.
	sold map[string]int
}

// happen changes a payment at Stripe, which sends its events to the endpoints that are on.
func (a *adoption) happen(report payment.Report) {
	a.t.Helper()
	webhooks := a.account.Change(report)
	expect.NoError(a.t, a.account.Keep(webhooks...))
	for _, event := range webhooks {
		body := inShopsVersion(apptest.Must(event.Request(time.Now()))(a.t).Body)
		signedWith := func(secret string) http.Header {
			return http.Header{"Stripe-Signature": {webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: body, Secret: secret}).Header}}
		}
		if a.toTallyhook && a.Post("stripe", provider.Request{Header: signedWith(a.account.Secret), Body: body}) != http.StatusOK {
			a.t.Fatal("Tallyhook refused an event")
		}
		if a.toShop {
			direct := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body))
			direct.Header = signedWith(oldEndpointSecret)
			a.shop.ServeHTTP(httptest.NewRecorder(), direct)
		}
	}
}

// inShopsVersion gives events the API version of the shop's library, which refuses any other.
func inShopsVersion(events []byte) []byte {
	return regexp.MustCompile(`"api_version":"[^"]*"`).ReplaceAll(events, []byte(`"api_version":"`+stripe.APIVersion+`"`))
}

// serveAPI is the API of an account that is on that version.
func (a *adoption) serveAPI(w http.ResponseWriter, r *http.Request) {
	reply := httptest.NewRecorder()
	a.account.ServeHTTP(reply, r)
	w.WriteHeader(reply.Code)
	_, _ = w.Write(inShopsVersion(reply.Body.Bytes()))
}

func (a *adoption) sell(order string, at time.Time) payment.Report {
	a.t.Helper()
	sale := apptest.Paid("pi_"+order, order, "25.00", "USD")
	sale.At, a.sold[order] = at, 1
	a.happen(sale)
	return sale
}

// run starts a run or an import, and returns it once it is complete.
func (a *adoption) run(path, body string) gjson.Result {
	a.t.Helper()
	run := gjson.Parse(a.Admin.Send(http.MethodPost, path, body).Expect(http.StatusAccepted).Body)
	expect.Eventually(a.t, "the run ends", func() bool {
		run = gjson.Parse(a.Admin.Get("/reconciliations/" + run.Get("id").String()).Body)
		return run.Get("finished_at").Type != gjson.Null
	})
	if run.Get("status").Str != "complete" {
		a.t.Fatal(run.Get("summary"))
	}
	return run
}

// check holds the shop and the books to what has been sold.
func (a *adoption) check(step string, repeats int) {
	a.t.Helper()
	a.Settle()
	a.SettleNotifications()
	a.shop.mu.Lock()
	defer a.shop.mu.Unlock()
	if !maps.Equal(a.shop.shipped, a.sold) || a.shop.repeats != repeats || a.shop.refused > 0 {
		a.t.Fatalf("%s: the shop shipped %v of %v, had %d repeats (want %d) and refused %d events", step, a.shop.shipped, a.sold, a.shop.repeats, repeats, a.shop.refused)
	}
	if credits := len(a.Credits()); credits != len(a.sold) {
		a.t.Fatalf("%s: %d of %d payments are credited", step, credits, len(a.sold))
	}
}

// TestARunningShopAdoptsTallyhook follows docs/adopting.md.
func TestARunningShopAdoptsTallyhook(t *testing.T) {
	t.Parallel()
	definition, _ := catalog.Find("stripe")
	a := &adoption{
		Server: apptest.Start(t), t: t, toShop: true, sold: map[string]int{},
		account: apptest.Must(simulator.New(definition, simulator.Credentials{}))(t),
		shop:    &stripeShop{handled: map[string]bool{}, shipped: map[string]int{}, refunded: map[string]int{}},
	}
	api := httptest.NewServer(http.HandlerFunc(a.serveAPI))
	defer api.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if a.shopDown.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		a.shop.ServeHTTP(w, r)
	}))
	defer proxy.Close()
	var history []payment.Report
	for days := 720; days > 0; days -= 20 {
		history = append(history, a.sell(fmt.Sprint("old-", days), time.Now().AddDate(0, 0, -days)))
	}

	// 1. Shadow.
	a.toTallyhook = true
	a.Admin.Send(http.MethodPut, "/sources/stripe", fmt.Sprintf(`{"provider":"stripe","mode":"live","secrets":[%q],"api_key":%q,"api_base_url":%q,"live_from":%q}`,
		a.account.Secret, a.account.APIKey, api.URL, time.Now().Add(-time.Minute).Format(time.RFC3339))).Expect(http.StatusOK)
	a.sell("shadowed", time.Now())

	// 2. Import history.
	since := time.Now().AddDate(-2, 0, 0).Format(time.DateOnly)
	if run := a.run("/reconciliations/history", `{"source":"stripe","since":"`+since+`","requests_per_second":1000}`); run.Get("imported").Int() != int64(len(history)) {
		t.Fatal(run.Get("summary"))
	}
	a.check("import", 0)

	// 3. Compare.
	if summary := a.run("/reconciliations", `{"source":"stripe","since":"`+since+`"}`).Get("summary").Str; summary != "Compared 37 records. No mismatch was found." {
		t.Fatal(summary)
	}

	// 4. Switch over. While both endpoints lead to the shop, it gets each event twice.
	destination := fmt.Sprintf(`{"url":%q,"signature":"provider","secret":%q,"events":true,"sources":["stripe"],"auto_resend":true}`, proxy.URL, oldEndpointSecret)
	a.Admin.Send(http.MethodPut, "/destinations/shop", destination).Expect(http.StatusOK)
	a.sell("overlapping", time.Now())
	a.check("overlap", 2)
	a.toShop = false
	a.sell("switched", time.Now())
	refunded := history[0]
	refunded.At, refunded.RefundedTotal = time.Now(), payment.MustAmount("5.00")
	a.happen(refunded)
	a.check("switch over", 2)
	if got := slices.Collect(maps.Keys(a.shop.refunded)); !slices.Equal(got, []string{refunded.PaymentID}) {
		t.Fatalf("the shop heard of the refunds of %v", got)
	}

	// Tallyhook is down for longer than Stripe retries.
	a.Stop()
	a.toTallyhook = false
	a.sell("missed", time.Now())
	a.Server, a.toTallyhook = a.Another(), true
	for _, want := range []int64{2, 0} {
		if run := a.run("/reconciliations", `{"source":"stripe"}`); run.Get("recovered").Int() != want {
			t.Fatalf("want %d events recovered: %s", want, run.Get("summary"))
		}
		a.check("Tallyhook's outage", 2)
	}

	// The shop is down for longer than Tallyhook retries.
	a.shopDown.Store(true)
	a.sell("failed", time.Now())
	a.Settle()
	a.SettleNotifications()
	a.shopDown.Store(false)
	a.sell("back-up", time.Now())
	expect.Eventually(t, "what failed is resent", func() bool { return a.Scalar(`SELECT count(*) FROM notifications WHERE status <> 'delivered'`) == 0 })
	a.check("the shop's outage", 2)

	// Switch back.
	a.toShop = true
	a.run("/reconciliations", `{"source":"stripe"}`)
	a.Admin.Send(http.MethodDelete, "/destinations/shop", "").Expect(http.StatusNoContent)
	a.sell("switched-back", time.Now())
	a.check("switch back", 2)
	a.Admin.Get("/mismatches?state=open").Expect(http.StatusOK, `"data":[]`)
	if report := apptest.Must(verify.Run(t.Context(), a.Pool))(t); report.Failed() > 0 {
		t.Errorf("the books do not verify: %+v", report)
	}
}
