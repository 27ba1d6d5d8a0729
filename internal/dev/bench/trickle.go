package bench

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	trickleEvery = 20 * time.Millisecond
	// trickleTimeout bounds the requests under way to 500.
	trickleTimeout = 10 * time.Second
)

// trickle is a light, steady load of paid events. Like a provider, it sends each without waiting for the last.
type trickle struct {
	stop func()

	mu      sync.Mutex
	address string
	// payments were answered 200 at the times in answered, which are in order.
	payments []string
	answered []time.Time
	failed   int
}

func startTrickle(ctx context.Context, address string) *trickle {
	sending, cancel := context.WithCancel(ctx)
	var senders sync.WaitGroup
	t := &trickle{address: address, stop: func() { cancel(); senders.Wait() }}
	client := &http.Client{Timeout: trickleTimeout, Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	senders.Go(func() {
		for ticks := time.Tick(trickleEvery); sending.Err() == nil; <-ticks {
			senders.Go(func() { t.send(ctx, client) })
		}
	})
	return t
}

// redirect sends later events to another server, as a load balancer would.
func (t *trickle) redirect(address string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.address = address
}

func (t *trickle) send(ctx context.Context, client *http.Client) {
	t.mu.Lock()
	address := t.address
	t.mu.Unlock()
	id, now := paymentID(rand.Uint64()), time.Now().Unix()
	body := eventBody(fmt.Sprintf("evt_%016x", rand.Uint64()), "invoice.paid", id)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+address+"/webhooks/"+loadSource, strings.NewReader(body))
	if err == nil {
		mac := hmac.New(sha256.New, []byte(webhookSecret))
		_, _ = fmt.Fprintf(mac, "%d.%s", now, body)
		request.Header.Set("CM-Signature", fmt.Sprintf("t=%d,v1=%x", now, mac.Sum(nil)))
		_, err = exchange(client, request)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.failed++
		return
	}
	t.payments, t.answered = append(t.payments, id), append(t.answered, time.Now())
}

// longestPause is the longest time without a 200 from one moment until now.
func (t *trickle) longestPause(from time.Time) (longest time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, at := range t.answered {
		if at.After(from) {
			longest, from = max(longest, at.Sub(from)), at
		}
	}
	return max(longest, time.Since(from))
}

// checkCredits fails unless every acknowledged payment of a stopped trickle has been credited.
// It returns the longest time from a 200 to its credit.
func (t *trickle) checkCredits(ctx context.Context, s *server) (longestWait time.Duration, err error) {
	err = waitUntil(ctx, func() (bool, error) {
		queued, err := s.count(ctx, `SELECT count(*) FROM event_queue WHERE due_at < 'infinity'`)
		return queued == 0, err
	})
	if err != nil {
		return 0, err
	}
	var credits int
	err = s.db.QueryRow(ctx, `
		SELECT count(*), coalesce(max(booked_at - answered), '0') FROM unnest($1::text[], $2::timestamptz[]) sent (payment_id, answered),
		LATERAL (SELECT id FROM payments WHERE payment_id = sent.payment_id OFFSET 0) paid,
		LATERAL (SELECT kind, booked_at FROM entries WHERE payment = paid.id OFFSET 0) entry
		WHERE kind = 'credit'`, t.payments, t.answered).Scan(&credits, &longestWait)
	if err == nil && credits != len(t.payments) {
		err = fmt.Errorf("%d payments were acknowledged, but they have %d credits", len(t.payments), credits)
	}
	return longestWait, err
}
