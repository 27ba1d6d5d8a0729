package chaos

import (
	"context"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	shopSecret = "whsec_dGhlLXNlY3JldC1vZi10aGUtc2ltdWxhdGVkLXNob3A="
	// flakyPercent of notifications fail even while no fault has the shop.
	flakyPercent = 2
)

// shop is the merchant's app.
type shop struct {
	server   *httptest.Server
	verifier *standardwebhooks.Webhook
	record   *record

	flaky, failing atomic.Bool
	// The first notification is always refused, since faults can keep a short trial from sending any before it heals.
	heardOne atomic.Bool
	// While stall is locked, requests are read and get no answer.
	stall sync.RWMutex
	// outage is held by the fault that has the shop.
	outage sync.Mutex
}

func startShop(into *record) (*shop, error) {
	verifier, err := standardwebhooks.NewWebhook(shopSecret)
	if err != nil {
		return nil, err
	}
	s := &shop{verifier: verifier, record: into}
	s.flaky.Store(true)
	s.server = httptest.NewServer(s)
	return s, nil
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return // Its sender was killed.
	}
	var message struct {
		Type string
		Data struct {
			Source, Amount, Currency string
			PaymentID                string `json:"payment_id"`
			view
		}
	}
	if s.verifier.Verify(text, r.Header) != nil || json.Unmarshal(text, &message) != nil {
		s.record.with(func() { s.record.badSignatures++ })
		// Answered 200, so that the run ends and reports it.
		return
	}
	s.stall.RLock()
	defer s.stall.RUnlock()
	accepted := s.heardOne.Swap(true) && !s.failing.Load() && (!s.flaky.Load() || rand.IntN(100) >= flakyPercent)
	data := message.Data
	s.record.updated(key{data.Source, data.PaymentID}, message.Type, data.view, accepted)
	if message.Type == "payment.credited" {
		s.record.told(key{data.Source, data.PaymentID}, notice{r.Header.Get("Webhook-Id"), data.Amount, data.Currency, accepted})
	}
	if accepted {
		s.record.count("notifications accepted")
		return
	}
	s.record.count("notifications refused")
	w.WriteHeader(http.StatusInternalServerError)
}

// register is the shop telling Tallyhook of a sale's order.
func (w *world) register(ctx context.Context, s sale, cancelled bool) error {
	w.inFlightOrders <- struct{}{}
	defer func() { <-w.inFlightOrders }()
	w.record.count("orders registered")
	order := map[string]string{"amount": s.ordered.String(), "currency": s.currency}
	if s.namedByOrder {
		order["source"], order["payment_id"] = s.source, s.paymentID
	}
	if cancelled {
		order["status"] = "cancelled"
	}
	text, err := json.Marshal(order)
	if err != nil {
		return err
	}
	return w.insist(ctx, http.MethodPut, "/orders/"+s.orderID, string(text), nil)
}
