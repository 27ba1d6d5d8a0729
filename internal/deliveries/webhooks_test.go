package deliveries_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/provider"
)

const secret = "whsec_first"

func digest(key, text string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// signed signs a body as Crypto Merchant does, without the product's own signer.
func signed(key string, at time.Time, body string) provider.Request {
	signature := fmt.Sprintf("t=%d,v1=%s", at.Unix(), digest(key, fmt.Sprintf("%d.%s", at.Unix(), body)))
	return provider.Request{Header: http.Header{"Cm-Signature": {signature}}, Body: []byte(body)}
}

// invoice is an event on an invoice of 10 USD. More fields may follow.
func invoice(eventID, state, paymentID, orderID, more string) string {
	return fmt.Sprintf(`{"id":"%s","type":"invoice.%s","data":{"id":"%s","order_id":"%s","amount":"10.00","currency":"USD"%s}}`,
		eventID, state, paymentID, orderID, more)
}

// inbox is one Crypto Merchant source without an API key.
type inbox struct {
	*apptest.Server
	t    *testing.T
	name string
}

func newInbox(t *testing.T, server *apptest.Server, name, moreFields string) inbox {
	t.Helper()
	server.Admin.Send(http.MethodPut, "/sources/"+name,
		`{"provider":"cryptomerchant","secrets":["`+secret+`"],"api_base_url":"http://127.0.0.1:1"`+moreFields+`}`).Expect(http.StatusOK)
	return inbox{Server: server, t: t, name: name}
}

func (in inbox) expectCode(want int, request provider.Request) {
	in.t.Helper()
	if code := in.Post(in.name, request); code != want {
		in.t.Errorf("answered %d, want %d, to %.80q", code, want, request.Body)
	}
}

// send posts correctly signed bodies in order and waits until they are processed.
func (in inbox) send(bodies ...string) {
	in.t.Helper()
	for _, body := range bodies {
		in.expectCode(http.StatusOK, signed(secret, in.Now(), body))
	}
	in.Settle()
}

func (in inbox) history() []deliveries.Delivery {
	return in.History(deliveries.Filter{Source: in.name})
}

func (in inbox) expectDecisions(want ...deliveries.Decision) {
	in.t.Helper()
	var got []deliveries.Decision
	for _, delivery := range in.history() {
		got = append(got, delivery.Decision)
	}
	if !slices.Equal(got, want) {
		in.t.Errorf("decisions %q, want %q", got, want)
	}
}

// expectEntries takes descriptions such as "credit 10.00 USD".
func (in inbox) expectEntries(want ...string) {
	in.t.Helper()
	var got []string
	for _, entry := range in.Entries(ledger.EntryFilter{Source: in.name}) {
		got = append(got, fmt.Sprint(entry.Kind, " ", entry.Money))
	}
	if !slices.Equal(got, want) {
		in.t.Errorf("entries %q, want %q", got, want)
	}
}

// eachWithItsOwnSource runs cases on one server.
func eachWithItsOwnSource(t *testing.T, cases map[string]func(*testing.T, inbox)) {
	t.Parallel()
	server := apptest.Start(t)
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(t, newInbox(t, server, name, "")) })
	}
}

const oneCredit = "credit 10.00 USD"
