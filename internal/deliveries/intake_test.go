package deliveries_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"tallyhook/internal/app"
	. "tallyhook/internal/deliveries" //nolint:revive // The decisions read better unqualified.
	"tallyhook/internal/deliveries/intake"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/provider"
)

func TestIntake(t *testing.T) {
	eachWithItsOwnSource(t, map[string]func(*testing.T, inbox){
		"bytes-that-are-not-text": func(t *testing.T, in inbox) {
			var bodies []string
			for _, odd := range []string{`\u0000`, `\ud800`, `\ud801`, "\xff", "\xfe", "\uFFFD", ""} {
				bodies = append(bodies, invoice("e"+odd, "paid", "p"+odd, "o"+odd, `,"customer":"`+odd+`"`))
			}
			bodies = append(bodies, `{"id":"typed","type":"odd\u0000`+"\xff"+`"}`)
			var senders sync.WaitGroup
			for _, body := range bodies {
				senders.Go(func() { in.expectCode(http.StatusOK, signed(secret, in.Now(), body)) })
			}
			senders.Wait()
			in.Settle()
			in.expectEntries(oneCredit, oneCredit, oneCredit, oneCredit, oneCredit, oneCredit, oneCredit)
			stored := map[string]bool{}
			for _, delivery := range in.history() {
				stored[string(apptest.Must(GetRequest(t.Context(), in.Pool, delivery.ID))(t).Body)] = true
			}
			for _, body := range bodies {
				if !stored[body] {
					t.Errorf("not stored byte for byte: %q", body)
				}
			}
		},
		"numbers-past-float64": func(_ *testing.T, in inbox) {
			for _, id := range []string{"9007199254740992", "9007199254740993"} {
				in.send(`{"id":` + id + `,"type":"invoice.paid","data":{"id":` + id + `,"amount":1.000000000000000001,"currency":"eth"}}`)
			}
			in.expectEntries("credit 1.000000000000000001 ETH", "credit 1.000000000000000001 ETH")
			in.Admin.Get("/credits?source="+in.name).Expect(http.StatusOK, `"9007199254740993"`, `"1.000000000000000001"`)
		},
		"signatures": func(t *testing.T, in inbox) {
			in.Admin.Send(http.MethodPut, "/sources/"+in.name, `{"provider":"cryptomerchant","secrets":["`+secret+`","second"]}`).Expect(http.StatusOK)
			body, now := invoice("e", "paid", "p", "", ""), time.Now()
			in.expectCode(http.StatusBadRequest, signed("forged", now, body))
			in.expectCode(http.StatusBadRequest, signed(secret, now.Add(-10*time.Minute), body))
			in.expectCode(http.StatusBadRequest, provider.Request{Body: []byte(body)})
			good := digest(secret, fmt.Sprintf("%d.%s", now.Unix(), body))
			for _, list := range []string{"v1=" + good + ",v1=00", "v1=00,v1=" + good} {
				in.expectCode(http.StatusOK, provider.Request{Header: http.Header{"Cm-Signature": {fmt.Sprintf("t=%d,%s", now.Unix(), list)}}, Body: []byte(body)})
			}
			in.expectCode(http.StatusOK, signed("second", now, body))
			in.Settle()
			// The forgeries came first, and claimed no key.
			in.expectDecisions(BadSignature, ExpiredSignature, BadSignature, Applied, Repeat, Repeat)
			if history := in.history(); history[0].Secret != 0 || history[3].Secret != 1 || history[5].Secret != 2 || history[3].Latency <= 0 {
				t.Errorf("secrets or latency are wrong: %+v", history)
			}
		},
		"sizes": func(t *testing.T, in inbox) {
			padded := func(id string, size int) string {
				bare := invoice(id, "paid", id, "", `,"unknown":""`)
				return invoice(id, "paid", id, "", `,"unknown":"`+strings.Repeat("x", size-len(bare))+`"`)
			}
			in.send(padded("a", 70<<10), padded("b", intake.DefaultMaxBody))
			over := signed(secret, time.Now(), padded("c", intake.DefaultMaxBody+1))
			in.expectCode(http.StatusRequestEntityTooLarge, over)
			chunked := apptest.Must(http.Post(in.URL+"/webhooks/"+in.name, "application/json", io.MultiReader(bytes.NewReader(over.Body))))(t)
			if chunked.StatusCode != http.StatusRequestEntityTooLarge {
				t.Errorf("a chunked body was answered %d", chunked.StatusCode)
			}
			in.expectDecisions(Applied, Applied, TooLarge, TooLarge)
		},
		"signed-but-useless": func(_ *testing.T, in inbox) {
			in.send("", "not json", strings.Repeat("[", 500_000), invoice(strings.Repeat("x", 100_000), "paid", "p", "", ""),
				`{"id":"e","type":"invoice.paid","data":{"id":"p","amount":1e999999999,"currency":"USD"}}`,
				`{"id":"e","type":"payout.sent","api_version":"2099"}`)
			in.expectDecisions(Malformed, Malformed, Malformed, Malformed, Malformed, Ignored)
			in.expectEntries()
		},
		"credentials": func(t *testing.T, in inbox) {
			request := signed(secret, time.Now(), invoice("e", "paid", "p", "", ""))
			request.Header.Set("Authorization", "Basic cHJveHk=")
			in.expectCode(http.StatusOK, request)
			if in.HasStoredRequest("cHJveHk") || !in.HasStoredRequest("Authorization: ") {
				t.Error("a credential was stored")
			}
		},
		"addresses": func(t *testing.T, in inbox) {
			request := signed(secret, time.Now(), invoice("e", "paid", "p", "", ""))
			for source, want := range map[string]int{in.name + "/": http.StatusOK, "nobody": http.StatusNotFound, "%00%ff": http.StatusNotFound} {
				if code := in.Post(source, request); code != want {
					t.Errorf("/webhooks/%s was answered %d", source, code)
				}
			}
			in.Admin.Get("/deliveries?source=nobody").Expect(http.StatusOK, `"unknown_source"`, "404")
		},
	})
}

func TestASourceIsInForceOnEveryServerAtOnce(t *testing.T) {
	t.Parallel()
	first := apptest.Start(t)
	in := newInbox(t, first, "shop", "")
	in.Server = first.Another()
	for round := range 5 {
		old, current := fmt.Sprint("secret", round-1), fmt.Sprint("secret", round)
		first.Admin.Send(http.MethodPut, "/sources/shop", `{"provider":"cryptomerchant","secrets":["`+current+`"]}`).Expect(http.StatusOK)
		attempts := []struct {
			key  string
			code int
		}{{old, http.StatusBadRequest}, {current, http.StatusOK}}
		for i := range attempts {
			attempt := attempts[(i+round)%2]
			in.expectCode(attempt.code, signed(attempt.key, time.Now(), invoice(current, "paid", current, "", "")))
		}
	}
}

func TestOneBadRowDoesNotFailItsNeighbours(t *testing.T) {
	t.Parallel()
	in := newInbox(t, apptest.Start(t), "shop", "")
	in.Exec(`ALTER TABLE deliveries ADD CHECK (event_id <> 'e7')`)
	// The lock makes the requests gather into groups.
	tx := apptest.Must(in.Pool.Begin(t.Context()))(t)
	apptest.Must(tx.Exec(t.Context(), `LOCK events`))(t)
	var senders sync.WaitGroup
	for i := range 20 {
		want := http.StatusOK
		if i == 7 {
			want = http.StatusServiceUnavailable
		}
		senders.Go(func() {
			in.expectCode(want, signed(secret, time.Now(), invoice(fmt.Sprint("e", i), "paid", fmt.Sprint("p", i), "", "")))
		})
	}
	expect.Eventually(t, "a writer waits", func() bool {
		return in.Scalar(`SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'`) > 0
	})
	if err := tx.Rollback(t.Context()); err != nil {
		t.Fatal(err)
	}
	senders.Wait()
	in.Settle()
	if credits := len(in.Credits()); credits != 19 {
		t.Errorf("%d credits, want 19", credits)
	}
}

func TestAFloodOfForgeriesIsCountedNotStored(t *testing.T) {
	t.Parallel()
	now := time.Now()
	frozen := func(_ *app.Config, environment *app.Environment) { environment.Now = func() time.Time { return now } }
	in := newInbox(t, apptest.Start(t, frozen), "shop", "")
	const senders, each = 10, 70
	var flood sync.WaitGroup
	for sender := range senders {
		flood.Go(func() {
			for i := range each {
				in.expectCode(http.StatusBadRequest, signed("forged", now, fmt.Sprintf(`{"id":"e","type":"made.up.%d.%d"}`, sender, i)))
			}
		})
	}
	flood.Wait()
	in.send(invoice("e", "paid", "p", "", ""))
	in.expectEntries(oneCredit)
	var forged Tally
	expect.Eventually(t, "the rest are counted", func() bool {
		for _, tally := range apptest.Must(Tallies(t.Context(), in.Pool, "shop", listing.Range{}))(t) {
			if tally.Decision == BadSignature {
				forged = tally
			}
		}
		return forged.Stored+forged.Unstored >= senders*each
	})
	if forged.Stored != intake.RejectedPerMinute || forged.Unstored != senders*each-intake.RejectedPerMinute {
		t.Errorf("stored %d and counted %d", forged.Stored, forged.Unstored)
	}
	if types := apptest.Must(FindChoices(t.Context(), in.Pool))(t).Types; len(types) > 150 {
		t.Errorf("strangers invented %d types", len(types))
	}
}

func TestRejectedDeliveriesStayWithinTheirRoom(t *testing.T) {
	t.Parallel()
	in := newInbox(t, apptest.Start(t, func(config *app.Config, _ *app.Environment) { config.RejectedMiB = 1 }), "shop", "")
	for range 10 {
		in.expectCode(http.StatusBadRequest, signed("forged", time.Now(), strings.Repeat("x", 300<<10)))
	}
	in.expectDecisions(BadSignature, BadSignature, BadSignature)
}
