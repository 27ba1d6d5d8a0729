// Package providertest holds what the tests of single providers share.
package providertest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/remote"
)

// Now is the moment of the fixed signatures in tests.
func Now() time.Time { return time.Unix(1700000000, 0) }

// Adapter returns an adapter with no API key.
func Adapter(t testing.TB, definition provider.Definition, settings map[string]string) provider.Adapter {
	t.Helper()
	return build(t, definition, provider.Config{Settings: settings})
}

// Served returns an adapter whose API, with the key "the-key", is a local server.
func Served(t testing.TB, definition provider.Definition, settings map[string]string, api http.HandlerFunc) provider.Adapter {
	t.Helper()
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	return build(t, definition, provider.Config{Settings: settings, APIKey: "the-key", APIBaseURL: server.URL, APIRetryWait: time.Millisecond})
}

func build(t testing.TB, definition provider.Definition, config provider.Config) provider.Adapter {
	t.Helper()
	adapter, err := definition.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return adapter
}

// Replies answers each path with its JSON, and any other with a JSON 404.
func Replies(byPath map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		reply, found := byPath[r.URL.EscapedPath()]
		if !found {
			w.WriteHeader(http.StatusNotFound)
			reply = `{"message":"Not found"}`
		}
		_, _ = io.WriteString(w, reply)
	}
}

// Request makes a webhook from a body and pairs of header name and value.
func Request(body string, headers ...string) provider.Request {
	request := provider.Request{Header: http.Header{}, Body: []byte(body)}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return request
}

// Case is a body and what it must be read as.
type Case struct {
	Name, Body string
	// Want is the report as JSON, or "ignored", or "malformed: " and a part of the reason.
	Want string
}

// CheckParse runs cases through Parse.
func CheckParse(t *testing.T, adapter provider.Adapter, cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			event, err := adapter.Parse(Request(c.Body))
			reason, isMalformed := strings.CutPrefix(c.Want, "malformed: ")
			switch {
			case isMalformed:
				if err == nil || !strings.Contains(err.Error(), reason) {
					t.Errorf("got error %v, want one with %q", err, reason)
				}
			case err != nil || (event.Ignored != "") != (c.Want == "ignored"):
				t.Errorf("got error %v and ignored %q, want %s", err, event.Ignored, c.Want)
			case event.Ignored == "":
				CheckReport(t, event.Report, c.Want)
			}
		})
	}
}

// CheckReport compares a report with its JSON, in which the order of fields is free.
func CheckReport(t testing.TB, got payment.Report, want string) {
	t.Helper()
	var wanted payment.Report
	decoder := json.NewDecoder(strings.NewReader(want))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&wanted); err != nil {
		t.Fatal(err)
	}
	// A report always has a JSON form.
	gotJSON, _ := json.Marshal(got)
	wantJSON, _ := json.Marshal(wanted)
	if string(gotJSON) != string(wantJSON) {
		t.Errorf("\n got %s\nwant %s", gotJSON, wantJSON)
	}
}

// Collect reads a list to its end or its error, by payment id.
func Collect(pages remote.Pages) (map[string]payment.Report, error) {
	byID := map[string]payment.Report{}
	for reports, err := range pages {
		if err != nil {
			return byID, err
		}
		for _, report := range reports {
			byID[report.PaymentID] = report
		}
	}
	return byID, nil
}
