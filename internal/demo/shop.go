package demo

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// NotifyRetries is short, so that a visitor finds failed notifications to resend.
func NotifyRetries() []time.Duration { return []time.Duration{time.Second, 3 * time.Second} }

// shop is the merchant's app. It stumbles over some orders, and takes them when they are resent.
type shop struct {
	verifier *standardwebhooks.Webhook

	mu       sync.Mutex
	attempts map[string]int
}

func newShop(secret string) (*shop, error) {
	verifier, err := standardwebhooks.NewWebhook(secret)
	return &shop{verifier: verifier, attempts: map[string]int{}}, err
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var notification struct {
		Data struct {
			OrderID string `json:"order_id"`
		}
	}
	body, err := io.ReadAll(r.Body)
	if err != nil || s.verifier.Verify(body, r.Header) != nil || json.Unmarshal(body, &notification) != nil {
		http.Error(w, "not a notification from Tallyhook", http.StatusBadRequest)
		return
	}
	if s.stumbles(r.Header.Get(standardwebhooks.HeaderWebhookID), notification.Data.OrderID) {
		http.Error(w, `{"error":"could not lock the order: timed out"}`, http.StatusInternalServerError)
		return
	}
	_, _ = io.WriteString(w, `{"received":true}`)
}

func (s *shop) stumbles(notificationID, orderID string) bool {
	failures := 0
	if strings.HasSuffix(orderID, "13") {
		failures = len(NotifyRetries()) + 1
	} else if strings.HasSuffix(orderID, "77") {
		failures = 1
	}
	if failures == 0 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.attempts[notificationID]++
	return s.attempts[notificationID] <= failures
}
