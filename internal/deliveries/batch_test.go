package deliveries_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"tallyhook/internal/app"
	"tallyhook/internal/auth"
	. "tallyhook/internal/deliveries" //nolint:revive // The decisions read better unqualified.
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/provider"
)

var saleA, saleB, saleC = sale("ea", "paid", "a"), sale("eb", "paid", "b"), sale("ec", "paid", "c")

func envelope(events ...string) string {
	return `{"id":"w1","events":` + array(events...) + `,"meta":{}}`
}

// storeWhole leaves a batch as the first release did: one delivery, which was processed and forwarded as its first event.
func (in inbox) storeWhole(events ...string) {
	in.t.Helper()
	in.post(envelope(events[0]))
	in.Exec(`UPDATE delivery_requests SET headers = '', body = $2, packed = NULL WHERE delivery_id = $1`, in.history()[0].ID, []byte(envelope(events...)))
}

func TestBatches(t *testing.T) {
	eachWithACustomSource(t, map[string]func(*testing.T, inbox){
		"each-event-is-a-delivery": func(t *testing.T, in inbox) {
			shop, tooDeep := in.forwardTo(), `{"x":`+strings.Repeat("[", 99)+strings.Repeat("]", 99)+`}`
			batch := " [ " + saleA + " ,\n7," + tooDeep + "," + saleB + "," + saleA + "]\n"
			in.post(batch, array(saleB, saleC), saleC, array(saleA), "[]")
			in.expectDecisions(Applied, Malformed, Malformed, Applied, Repeat, Repeat, Applied, Repeat, Repeat, Ignored)
			in.expectCredits("a", "b", "c")
			in.expectForwarded(shop, " ["+saleA+"]\n", " ["+saleB+"]\n", array(saleC), "[]")
			first, b := in.history()[0], in.history()[3]
			if found := in.History(Filter{Source: in.name, Search: "b@example.com"}); len(found) != 2 || found[0] != b {
				t.Errorf("search found %+v", found)
			}
			if in.storedBody(3) != batch || len(in.History(Filter{BatchID: first.ID})) != 5 || in.act("replay", 3) != b.ID || in.history()[0].ReplayedAt != nil {
				t.Errorf("the fourth event is not one of five that share the exact request, or is not replayed alone: %+v", in.history())
			}
			in.Admin.Get(fmt.Sprint("/deliveries/", b.ID)).Expect(http.StatusOK, fmt.Sprintf(`"batch_id":%d,"batch_position":4,"batch_size":5`, first.ID))
			support := in.As(auth.RoleSupport)
			support.Get(fmt.Sprint("/deliveries/", b.ID)).Expect(http.StatusOK, "b@example.com", "5 events").Lacks("a@example.com")
			if !strings.Contains(support.Get("/payments/"+in.name+"/b").Body, fmt.Sprintf(`"/deliveries/%d"`, b.ID)) {
				t.Error("the payment's page does not lead to its event")
			}
		},
		"an-array-at-a-path": func(_ *testing.T, in inbox) {
			in.post(envelope(saleA, saleB))
			in.expectDecisions(Malformed)
			in.configure(secret, "batch_path=events")
			in.act("replay", 0)
			in.post(envelope(saleC, saleB), saleA)
			in.expectDecisions(Applied, Applied, Applied, Repeat, Repeat)
			in.expectCredits("a", "b", "c")
		},
		"paths-through-the-first-item": func(_ *testing.T, in inbox) {
			in.configure(secret, append(pathsUnder("0."), "event_id_path=0.id")...)
			in.post(array(saleA, saleB), saleB, array(saleC))
			in.expectDecisions(Applied, Applied, Repeat, Applied)
		},
		"stored-whole-and-replayed": func(_ *testing.T, in inbox) {
			shop := in.forwardTo()
			in.configure(secret, append(pathsUnder("events.0."), "event_id_path=events.0.id")...)
			in.storeWhole(saleA, saleB)
			in.replayAll("Queued 1 delivery to be processed again.")
			in.post(envelope(saleA, saleB))
			in.expectDecisions(Applied, Applied, Repeat, Repeat)
			in.expectCredits("a", "b")
			in.expectForwarded(shop, envelope(saleA))
		},
		"stored-whole-under-the-requests-id": func(_ *testing.T, in inbox) {
			shop := in.forwardTo()
			in.configure(secret, pathsUnder("events.0.")...)
			in.storeWhole(saleA, saleB, saleC)
			in.post(envelope(saleA, saleB, saleC), envelope(saleA, saleB, saleC))
			in.expectDecisions(Applied, Repeat, Applied, Applied, Repeat, Repeat, Repeat)
			in.replayAll("Queued 7 deliveries to be processed again.")
			in.expectCredits("a", "b", "c")
			in.expectForwarded(shop, envelope(saleA), envelope(saleB), envelope(saleC))
		},
		"an-array-of-attempts-is-no-batch": func(_ *testing.T, in inbox) {
			in.configure(secret, "payment_id_path=data.charges.0.id")
			in.post(`{"id":"e","type":"paid","data":{"amount":"10.00","currency":"USD","charges":[{"id":"a"},{"id":"b"}]}}`)
			in.configure(secret, "payment_id_path=data.charges.0.id", "amount_path=data.charges.0.amount", "status_path=data.charges.0.status")
			in.post(`{"id":"f","type":"paid","data":{"charges":[{"id":"c","amount":"10.00","status":"paid"},{"id":"d","amount":"10.00","status":"failed"}]}}`)
			in.configure(secret, "payment_id_path=tries.0.id", "amount_path=tries.0.amount", "order_id_path=order")
			in.post(`{"id":"g","type":"paid","order":"A-1","tries":[{"id":"e","amount":"10.00"},{"id":"f","amount":"10.00"}]}`)
			in.expectDecisions(Applied, Applied, Applied)
			in.expectCredits("a", "c", "e")
		},
		"a-large-envelope-is-stored-once": func(t *testing.T, in inbox) {
			in.configure(secret, "event_id_path=list.0.id", "payment_id_path=list.0.id", "amount_path=list.0.amount", "currency_path=shop.currency")
			batch := `{"type":"paid","shop":{"currency":"USD","x":"` + strings.Repeat("x", 9000) + `"},"list":[{"id":"a","amount":"10.00"},{"id":"b","amount":"10.00"}]}`
			in.post(batch)
			in.expectEntries(oneCredit, oneCredit)
			if size := in.Scalar(`SELECT sum(size) FROM deliveries WHERE source = $1`, in.name); size > 1000 || in.storedBody(1) != batch {
				t.Errorf("the events take %d bytes, or the request is not kept", size)
			}
		},
		"rejected-and-rechecked": func(t *testing.T, in inbox) {
			in.configure("other")
			in.expectCode(http.StatusBadRequest, signedWhole(array(saleA, saleB, saleA)))
			causes := apptest.Must(Causes(t.Context(), in.Pool, in.name, []string{"b"}))(t)
			if found := in.History(Filter{Source: in.name, Search: "eb"}); len(found) != 1 || causes["b"] != rules.WasRejected {
				t.Errorf("search found %+v, and the cause is %q", found, causes["b"])
			}
			in.configure(secret)
			in.act("recheck", 0)
			in.expectDecisions(Applied, Applied, Repeat)
			if found := in.History(Filter{Source: in.name, Search: "eb"}); len(found) != 1 || found[0].BatchPosition != 2 || found[0].OriginalDecision != BadSignature {
				t.Errorf("search found %+v", found)
			}
		},
		"erasure-takes-one-event": func(t *testing.T, in inbox) {
			ida := sale("ei", "paid", "ida")
			in.post(array(saleA, ida, saleC))
			forged := provider.Request{Body: []byte(array(saleA, ida))}
			in.expectCode(http.StatusBadRequest, forged)
			in.erase("cus_ida")
			in.post(array(saleB, ida))
			in.expectCode(http.StatusBadRequest, forged)
			expect.Eventually(t, "no body names the customer", func() bool {
				return !in.HasStoredRequest("ida@") && in.Scalar(`SELECT count(*) FROM delivery_batches WHERE position('ida@' IN body) > 0`) == 0
			})
			if in.act("replay", 2); in.storedBody(0) != array(saleA) || in.Payment(in.name, "a").Facts.Customer != "cus_a" {
				t.Error("another customer's event was erased too")
			}
		},
		"a-handler-gets-each-event-under-its-own-id": testForwardingAsTheProvider,
	})
}

func testForwardingAsTheProvider(t *testing.T, in inbox) {
	key := notify.NewSecret()
	standard := apptest.Must(standardwebhooks.NewWebhook(key))(t)
	var heard sync.Map
	handler := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); standard.Verify(body, r.Header) == nil && r.Header.Get("Content-Encoding") == "" {
			heard.Store(r.Header.Get("Webhook-Id"), string(body))
		}
	}))
	defer handler.Close()
	in.Admin.Send(http.MethodPut, "/sources/"+in.name, `{"provider":"custom","secrets":["`+key+`"],"api_base_url":"http://127.0.0.1:1"}`).Expect(http.StatusOK)
	in.Admin.Send(http.MethodPut, "/destinations/handler",
		fmt.Sprintf(`{"url":%q,"signature":"provider","secret":%q,"payments":false,"events":true,"sources":[%q]}`, handler.URL, key, in.name)).Expect(http.StatusOK)
	now, batch := time.Now(), array(saleA, saleB)
	in.expectCode(http.StatusOK, provider.Request{Body: []byte(zip(batch)), Header: http.Header{
		"Content-Encoding": {"gzip"}, "Webhook-Id": {"msg_1"}, "Webhook-Timestamp": {fmt.Sprint(now.Unix())},
		"Webhook-Signature": {apptest.Must(standard.Sign("msg_1", now, []byte(batch)))(t)},
	}})
	in.Settle()
	in.SettleNotifications()
	for id, want := range map[string]string{"ea": array(saleA), "eb": array(saleB)} {
		if body, _ := heard.Load(id); body != want {
			t.Errorf("under the id %s the handler verified %v", id, body)
		}
	}
}

func TestEventsPastTheLimitWaitForAReplay(t *testing.T) {
	eachWithACustomSource(t, map[string]func(*testing.T, inbox){"shop": func(t *testing.T, in inbox) {
		in.post("[" + strings.Repeat("0,", MaxBatchEvents) + saleA + "," + saleB + "]")
		rest := in.Scalar(`SELECT id FROM deliveries WHERE batch_position = 0`)
		in.As(auth.RoleSupport).Post(fmt.Sprintf("/deliveries/%d/replay", rest), nil).Expect(http.StatusOK, "10,002 events")
		in.Settle()
		in.expectCredits("a", "b")
		if last := in.History(Filter{PaymentID: "b"}); len(last) != 1 || last[0].BatchPosition != MaxBatchEvents+2 {
			t.Errorf("the last event is %+v", last)
		}
	}})
}

func TestRetentionKeepsOnlyTheFailedEventOfABatch(t *testing.T) {
	eachWithACustomSource(t, map[string]func(*testing.T, inbox){"shop": func(t *testing.T, in inbox) {
		in.post(array("7", saleA))
		apptest.Must(PurgeBodies(t.Context(), in.Pool, time.Now().Add(time.Hour), 10))(t)
		if body := in.storedBody(0); body != "[7]" || in.Scalar(`SELECT count(*) FROM delivery_batches`) != 0 {
			t.Errorf("what is left is %s", body)
		}
	}})
}

// BenchmarkLargestBatch times the answer to a batch at the limit, which includes its commit.
func BenchmarkLargestBatch(b *testing.B) {
	server := apptest.Start(b, func(config *app.Config, _ *app.Environment) { config.MaxBodyBytes = 4 << 20 })
	server.Admin.Send(http.MethodPut, "/sources/shop",
		`{"provider":"custom","secrets":["`+secret+`"],"api_base_url":"http://127.0.0.1:1","settings":{"signature_header":"X-Signature"}}`).Expect(http.StatusOK)
	events := make([]string, MaxBatchEvents)
	for b.Loop() {
		b.StopTimer()
		server.Settle()
		for i := range events {
			events[i] = sale(rand.Text(), "paid", rand.Text())
		}
		request := signedWhole(array(events...))
		b.StartTimer()
		if code := server.Post("shop", request); code != http.StatusOK {
			b.Fatalf("it was answered %d", code)
		}
	}
}
