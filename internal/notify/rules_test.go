package notify

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"tallyhook/internal/platform/fault"
)

// Both checks are plain functions of an address: nothing here dials.
func TestLinkLocalAndMetadataAddressesAreRefused(t *testing.T) {
	for address, refused := range map[string]bool{
		"169.254.169.254": true, "169.254.0.1": true, "::ffff:169.254.169.254": true, "64:ff9b::a9fe:a9fe": true,
		"fe80::1": true, "fd00:ec2::254": true, "fd20:ce::254": true, "168.63.129.16": true, "100.100.100.200": true, "192.0.0.192": true,
		"127.0.0.1": false, "::1": false, "10.0.0.5": false, "192.0.2.1": false, "fd00::1": false, "169.253.255.255": false,
	} {
		hostPort := net.JoinHostPort(address, "80")
		if err := checkDial("tcp", hostPort, nil); errors.Is(err, errRefusedAddress) != refused || !refused && err != nil {
			t.Errorf("connecting to %s: %v", address, err)
		}
		if err := checkURL("http://" + hostPort + "/hook"); (fault.KindOf(err) == fault.Invalid) != refused {
			t.Errorf("saving %s: %v", address, err)
		}
	}
	if err := checkDial("tcp", "[fe80::1%eth0]:80", nil); !errors.Is(err, errRefusedAddress) {
		t.Errorf("with a zone: %v", err)
	}
}

func TestRetriesFollowTheScheduleWithJitter(t *testing.T) {
	schedule, refusal := DefaultRetrySchedule(), Attempt{Code: http.StatusInternalServerError}
	for tries, planned := range schedule {
		seen := map[time.Duration]bool{}
		for range 20 {
			status, wait := afterAttempt(schedule, tries, refusal)
			if seen[wait] = true; status != Pending || wait < planned || wait > planned+planned/10 {
				t.Fatalf("after %d tries: %s in %s, planned %s", tries, status, wait, planned)
			}
		}
		if len(seen) == 1 {
			t.Errorf("the wait of %s has no jitter", planned)
		}
	}
	for code, want := range map[int]Status{0: Failed, 199: Failed, 200: Delivered, 204: Delivered, 299: Delivered, 300: Failed, 410: Failed} {
		if status, _ := afterAttempt(schedule, len(schedule), Attempt{Code: code}); status != want {
			t.Errorf("a last attempt answered %d is %s", code, status)
		}
	}
}

func TestRetryAfterIsReadAndCapped(t *testing.T) {
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "120": 2 * time.Minute, "99999999999999999999999": maxRetryAfter,
		"Thu, 01 Jan 2026 01:00:00 GMT": time.Hour, "Wed, 31 Dec 2025 01:00:00 GMT": 0, "Fri, 31 Dec 9999 23:59:59 GMT": maxRetryAfter,
	} {
		if got := parseRetryAfter(header, now); got != want {
			t.Errorf("Retry-After %q is %s, want %s", header, got, want)
		}
	}
}

func TestAnAttemptWithoutAnAnswerNamesTheCause(t *testing.T) {
	ended := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-ended }))
	defer silent.Close()
	defer close(ended)
	rude := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer rude.Close()
	for _, c := range []struct {
		url, want string
		timeout   time.Duration
	}{
		{silent.URL, "No answer within 50ms.", 50 * time.Millisecond},
		{rude.URL, "The connection was closed without an answer.", DefaultTimeout},
	} {
		service := &Service{client: newClient(c.timeout), options: Options{Now: time.Now, Timeout: c.timeout}}
		attempt := service.post(t.Context(), &endpoint{url: c.url}, outgoing{ID: "msg_1"})
		if attempt.Succeeded() || attempt.Error != c.want {
			t.Errorf("got %d %q, want %q", attempt.Code, attempt.Error, c.want)
		}
	}
}
