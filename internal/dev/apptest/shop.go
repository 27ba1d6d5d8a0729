package apptest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/listing"
)

// Shop is a merchant's app on loopback. A request that its Secret does not verify fails the test.
type Shop struct {
	Name, URL, Secret string

	server *Server
	mu     sync.Mutex
	heard  []Heard
	answer http.HandlerFunc
}

// Heard is one verified request to a Shop.
type Heard struct {
	At     time.Time
	ID     string
	Header http.Header
	Body   []byte
	// Type and Payment are read from the body, unless it is a forwarded event.
	Type    string
	Payment rules.View
}

// OpenShop adds a destination for payment notifications, whose app answers 200.
func (s *Server) OpenShop(name string, changes ...func(*notify.Settings)) *Shop {
	s.t.Helper()
	shop := &Shop{Name: name, Secret: notify.NewSecret(), server: s}
	verifier := Must(standardwebhooks.NewWebhook(shop.Secret))(s.t)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { shop.serve(w, r, verifier) }))
	s.t.Cleanup(func() {
		listener.CloseClientConnections()
		listener.Close()
	})
	shop.URL = listener.URL + "/tallyhook"
	settings := notify.Settings{URL: shop.URL, Payments: true}
	for _, change := range changes {
		change(&settings)
	}
	Must(s.Notify.Save(s.t.Context(), audit.System, notify.Change{Name: name, Settings: settings, Secret: shop.Secret}))(s.t)
	return shop
}

func (s *Shop) serve(w http.ResponseWriter, r *http.Request, verifier *standardwebhooks.Webhook) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The sender broke off.
	}
	if err := verifier.Verify(body, r.Header); err != nil {
		s.server.t.Errorf("the shop %s could not verify a notification: %v", s.Name, err)
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	heard := Heard{At: time.Now(), ID: r.Header.Get(standardwebhooks.HeaderWebhookID), Header: r.Header, Body: body}
	if r.Header.Get("Tallyhook-Source") == "" {
		var envelope struct {
			Type string     `json:"type"`
			Data rules.View `json:"data"`
		}
		if err := json.Unmarshal(body, &envelope); err != nil {
			s.server.t.Errorf("the shop %s could not read %s: %v", s.Name, body, err)
		}
		heard.Type, heard.Payment = envelope.Type, envelope.Data
	}
	s.mu.Lock()
	s.heard = append(s.heard, heard)
	answer := s.answer
	s.mu.Unlock()
	if answer != nil {
		answer(w, r)
	}
}

// Answer makes the shop give this status and body from now on.
func (s *Shop) Answer(status int, body string) {
	s.AnswerWith(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

// AnswerWith makes handler answer from now on. The request's body has been read.
func (s *Shop) AnswerWith(handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = handler
}

// Heard returns every request so far, repeats and refused ones included, oldest first.
func (s *Shop) Heard() []Heard {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.heard)
}

// Await waits for at least count requests and returns all so far.
func (s *Shop) Await(count int) []Heard {
	s.server.t.Helper()
	expect.Eventually(s.server.t, fmt.Sprintf("the shop %s has heard %d requests", s.Name, count), func() bool { return len(s.Heard()) >= count })
	return s.Heard()
}

// SettleNotifications waits until every notification is delivered or has failed.
func (s *Server) SettleNotifications() {
	s.t.Helper()
	expect.Eventually(s.t, "no notification is pending", func() bool {
		return s.Scalar(`SELECT count(*) FROM notifications WHERE status = 'pending'`) == 0
	})
}

// Notifications returns the matching notifications, oldest first.
func (s *Server) Notifications(filter notify.Filter) []notify.Notification {
	s.t.Helper()
	return oldestFirst(s, func(request listing.Request) (listing.Page[notify.Notification], error) {
		return notify.List(s.t.Context(), s.Pool, filter, request)
	})
}
