package remote

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
)

func serve(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := New(provider.Config{APIKey: "the-key", APIBaseURL: server.URL + "/", APIRetryWait: time.Millisecond}, "", Bearer("the-key"))
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestErrorsGiveTheCause(t *testing.T) {
	for _, c := range []struct {
		status     int
		body, want string
		requests   int32
	}{
		{404, "<html>Not here</html>", "HTML error page", 1},
		{404, "404 page not found", "check the API base URL", 1},
		{302, "", "redirect", 1},
		{400, `{"message":"the-key is odd"}`, "[hidden] is odd", 1},
		{401, `{"message":"bad key the-***"}`, "refused the API key (HTTP 401)", 1},
		{502, "<html>Bad gateway</html>", "HTML error page", 4},
		{200, `{"data":[`, "not valid JSON", 1},
		{200, `{"items":[],"has_more":false}`, "expected list", 1},
		{200, `{"data":[{"id":"a"}]}`, "whether there is more", 1},
		{200, `{"data":[{}],"has_more":false}`, "no id", 1},
		{200, strings.Repeat(" ", maxReplyBytes+1), "more than 16 MiB", 1},
	} {
		var requests atomic.Int32
		client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		})
		_, err := client.CursorPage(t.Context(), "/list", nil, "", func(item payload.Value) payment.Report {
			return payment.Report{PaymentID: item.ID("id"), Status: "paid"}
		})
		if err == nil || !strings.Contains(err.Error(), c.want) || errors.Is(OrNotFound(err), provider.ErrNotFound) || requests.Load() != c.requests {
			t.Errorf("%d %.30q gave %v after %d requests", c.status, c.body, err, requests.Load())
		}
	}
}

func TestRetryAfterIsObeyed(t *testing.T) {
	allowedAt := time.Now().Add(time.Second)
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if time.Now().Before(allowedAt) {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		_, _ = io.WriteString(w, "{}")
	})
	if _, err := client.Get(t.Context(), "/", nil); err != nil {
		t.Error(err)
	}
}

func TestAPausePastTheDeadlineFailsAtOnce(t *testing.T) {
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "50")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	ctx, cancel := context.WithTimeout(t.Context(), 40*time.Second)
	defer cancel()
	if _, err := client.Get(ctx, "/", nil); RefusedWith(err, http.StatusTooManyRequests) == nil {
		t.Error(err)
	}
}

func TestEveryRequestOfAPacedCallWaitsForItsTurn(t *testing.T) {
	var requests atomic.Int32
	client := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	twoADay := rate.NewLimiter(rate.Every(12*time.Hour), 2)
	if _, err := client.Get(Paced(ctx, twoADay), "/invoices", nil); err == nil || requests.Load() != 2 {
		t.Errorf("the call and its retries made %d requests (%v), want 2", requests.Load(), err)
	}
	if _, err := client.Get(ctx, "/invoices", nil); !MayPass(err) || requests.Load() != 2+4 {
		t.Errorf("a call without a pace made %d requests (%v), want 4", requests.Load()-2, err)
	}
}

func TestCancellingStopsACall(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	client := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := client.Get(ctx, "/", nil); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestBadConfigurationsAreRefused(t *testing.T) {
	for _, config := range []provider.Config{
		{APIKey: "key"},
		{APIKey: "a\nb", APIBaseURL: "http://127.0.0.1"},
		{APIBaseURL: "127.0.0.1/api"},
		{APIBaseURL: "http://user:password@127.0.0.1"},
		{APIBaseURL: "http://127.0.0.1/?a=b"},
	} {
		if _, err := New(config, "", nil); fault.KindOf(err) != fault.Invalid {
			t.Errorf("%+v gave %v", config, err)
		}
	}
}

func TestSegmentRestoresAndEscapesAnID(t *testing.T) {
	for id, want := range map[string]string{"a/b?c": "a%2Fb%3Fc", "..": "%2E%2E", payload.Storable("a\x00\xff"): "a%00%FF"} {
		if got := Segment(id); got != want {
			t.Errorf("%q gave %q", id, got)
		}
	}
}
