package deliveries_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"tallyhook/internal/audit"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/ledger"
	"tallyhook/internal/notify"
	"tallyhook/internal/provider"
	"tallyhook/internal/verify"
)

// eachWithACustomSource runs cases on one server, whose books must then verify.
func eachWithACustomSource(t *testing.T, cases map[string]func(*testing.T, inbox), options ...apptest.Option) {
	t.Parallel()
	server := apptest.Start(t, options...)
	for name, run := range cases {
		t.Run(name, func(t *testing.T) {
			in := inbox{Server: server, t: t, name: name}
			in.configure(secret)
			run(t, in)
		})
	}
	if report := apptest.Must(verify.Run(t.Context(), server.Pool))(t); report.Failed() > 0 {
		t.Errorf("the books do not verify: %+v", report)
	}
}

// configure makes the inbox a custom source, with settings written as name=value.
func (in inbox) configure(key string, settings ...string) {
	in.t.Helper()
	fields := `"signature_header":"X-Signature"`
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		fields += fmt.Sprintf(",%q:%q", name, value)
	}
	in.Admin.Send(http.MethodPut, "/sources/"+in.name,
		`{"provider":"custom","secrets":["`+key+`"],"api_base_url":"http://127.0.0.1:1","settings":{`+fields+`}}`).Expect(http.StatusOK)
}

// pathsUnder are the settings that find the fields of a sale after a prefix, such as "events.0.".
func pathsUnder(prefix string) (settings []string) {
	for name, path := range map[string]string{"type": "type", "payment_id": "data.id", "amount": "data.amount", "currency": "data.currency"} {
		settings = append(settings, name+"_path="+prefix+path)
	}
	return settings
}

// sale is an event of a custom source on a payment of 10 USD, whose payer is named after the payment.
func sale(eventID, state, paymentID string) string {
	return fmt.Sprintf(`{"id":%q,"type":"payment.%s","data":{"id":%q,"amount":"10.00","currency":"USD","customer_id":"cus_%[3]s","customer_email":"%[3]s@example.com"}}`,
		eventID, state, paymentID)
}

func array(items ...string) string { return "[" + strings.Join(items, ",") + "]" }

func signedWhole(body string) provider.Request {
	return provider.Request{Header: http.Header{"X-Signature": {digest(secret, body)}}, Body: []byte(body)}
}

func zip(body string) string {
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, _ = writer.Write([]byte(body))
	_ = writer.Close()
	return zipped.String()
}

// zipped sends some bytes as gzip, with a signature over others.
func zipped(sent, signedBytes string) provider.Request {
	return provider.Request{Header: http.Header{"X-Signature": {digest(secret, signedBytes)}, "Content-Encoding": {"gzip"}}, Body: []byte(sent)}
}

// post sends correctly signed bodies to a custom source, and waits until they are processed.
func (in inbox) post(bodies ...string) {
	in.t.Helper()
	for _, body := range bodies {
		in.expectCode(http.StatusOK, signedWhole(body))
		in.Settle()
	}
}

// act replays or re-checks the source's nth delivery, and returns the delivery that was queued.
func (in inbox) act(action string, n int) int64 {
	in.t.Helper()
	var queued struct{ ID int64 }
	in.Admin.Send(http.MethodPost, fmt.Sprintf("/deliveries/%d/%s", in.history()[n].ID, action), "").Expect(http.StatusAccepted).Decode(&queued)
	in.Settle()
	return queued.ID
}

func (in inbox) replayAll(result string) {
	in.t.Helper()
	in.expectResult(apptest.Must(in.Deliveries.BulkReplay.Start(in.t.Context(), audit.System, deliveries.Filter{Source: in.name}))(in.t), result)
}

func (in inbox) expectCredits(paymentIDs ...string) {
	in.t.Helper()
	var got []string
	for _, entry := range in.Entries(ledger.EntryFilter{Source: in.name}) {
		got = append(got, entry.PaymentID)
	}
	if slices.Sort(got); !slices.Equal(got, paymentIDs) {
		in.t.Errorf("entries for %q, want %q", got, paymentIDs)
	}
}

// forwardTo adds a destination for the source's events.
func (in inbox) forwardTo() *apptest.Shop {
	return in.OpenShop(in.name, func(s *notify.Settings) { s.Payments, s.Events, s.Sources = false, true, []string{in.name} })
}

func (in inbox) expectForwarded(shop *apptest.Shop, bodies ...string) {
	in.t.Helper()
	in.SettleNotifications()
	var got []string
	for _, heard := range shop.Heard() {
		got = append(got, string(heard.Body))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(bodies))) {
		in.t.Errorf("forwarded %q, want %q", got, bodies)
	}
}

func (in inbox) storedBody(n int) string {
	in.t.Helper()
	return string(apptest.Must(deliveries.GetRequest(in.t.Context(), in.Pool, in.history()[n].ID))(in.t).Body)
}

func (in inbox) erase(customer string) {
	in.t.Helper()
	in.Admin.Send(http.MethodPost, "/customers/erase", fmt.Sprintf(`{"customer":%q,"source":%q}`, customer, in.name)).Expect(http.StatusOK)
}
