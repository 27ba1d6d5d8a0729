package chaos

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tallyhook/internal/provider/catalog"
	"tallyhook/internal/simulator"
)

const (
	// webhookConnections bounds the webhooks in flight.
	webhookConnections = 512
	// webhookTimeout is long, so that a late answer is measured and not cut short.
	webhookTimeout = 20 * time.Second
	// Out of a hundred webhooks, so many are dropped, sent twice, or held back behind later ones.
	droppedPercent, duplicatedPercent, delayedPercent = 4, 10, 20
	mostDelay                                         = 2 * time.Second
	mostBetweenSteps                                  = 500 * time.Millisecond
)

// gateway is an account, played by a simulator whose API is on loopback.
type gateway struct {
	account
	*simulator.Simulator
	api *httptest.Server
	// outage is held by the fault that has the API.
	outage sync.Mutex
}

func startGateway(at account) (*gateway, error) {
	definition, _ := catalog.Find(at.provider)
	simulated, err := simulator.New(definition, simulator.Credentials{})
	if err != nil {
		return nil, err
	}
	return &gateway{account: at, Simulator: simulated, api: httptest.NewServer(simulated)}, nil
}

// connect adds the gateway as a source, with only the fields that the release has too.
func (w *world) connect(ctx context.Context, g *gateway) error {
	config := g.Config(g.api.URL)
	spec := struct {
		Provider   string            `json:"provider"`
		Secrets    []string          `json:"secrets"`
		Settings   map[string]string `json:"settings"`
		APIKey     string            `json:"api_key"`
		APIBaseURL string            `json:"api_base_url"`
		Orders     string            `json:"orders,omitempty"`
		Repair     string            `json:"repair,omitempty"`
		// Zero leaves every run to staff.
		ReconcileEveryHours int `json:"reconcile_every_hours"`
	}{Provider: g.provider, Secrets: []string{g.Secret}, Settings: config.Settings, APIBaseURL: g.api.URL}
	if g.keyed {
		spec.APIKey, spec.APIBaseURL = config.APIKey, config.APIBaseURL
	}
	if g.needsOrders {
		spec.Orders = "required"
	}
	if g.reviewed {
		spec.Repair = "review"
	}
	text, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	return w.insist(ctx, http.MethodPut, "/sources/"+g.name, string(text), nil)
}

// play takes a sale through its steps, and returns when its provider and the shop have nothing left to send.
func (w *world) play(ctx context.Context, s sale) error {
	g, random := w.gateways[s.source], stream(s.luck, 0)
	if s.ordered > 0 && (!s.orderLate || s.cancelledFirst) {
		if err := w.register(ctx, s, s.cancelledFirst); err != nil {
			return err
		}
	}
	var sending errgroup.Group
	for _, now := range s.steps {
		for _, webhook := range g.Change(s.report(now)) {
			for _, delay := range w.departures(random, g) {
				sending.Go(func() error { return w.deliver(ctx, g, webhook, delay) })
			}
		}
		pause(ctx, upTo(random, mostBetweenSteps))
	}
	if s.orderLate || s.cancelledFirst {
		sending.Go(func() error { return w.register(ctx, s, false) })
	}
	if s.payout.amount > 0 {
		sending.Go(func() error { return w.payOut(ctx, s) })
	}
	return sending.Wait()
}

// departures returns a delay for each copy of a webhook. Without an API key nothing could make up for a dropped one.
func (w *world) departures(random *rand.Rand, g *gateway) []time.Duration {
	if g.keyed && chance(random, droppedPercent) {
		w.record.count("webhooks dropped")
		return nil
	}
	delays := []time.Duration{0}
	if chance(random, delayedPercent) {
		w.record.count("webhooks delayed")
		delays[0] = upTo(random, mostDelay)
	}
	if chance(random, duplicatedPercent) {
		w.record.count("webhooks duplicated")
		delays = append(delays, pick(random, []time.Duration{delays[0], upTo(random, mostDelay)}))
	}
	return delays
}

// deliver sends a webhook on its provider's schedule of retries.
func (w *world) deliver(ctx context.Context, g *gateway, webhook simulator.Webhook, delay time.Duration) error {
	attempt := func() error {
		err := w.post(ctx, w.anyNode(), g, webhook)
		webhook.Retry++
		return err
	}
	pause(ctx, delay)
	for _, gap := range append([]time.Duration{0}, g.RetryGaps()...) {
		if !pause(ctx, compress(gap)) || attempt() == nil {
			return ctx.Err()
		}
	}
	if g.keyed {
		w.record.count("webhooks given up")
		return nil
	}
	w.record.count("webhooks sent again from the provider's pages")
	return persist(ctx, "deliver a webhook to "+g.name, attempt)
}

// compress keeps the order of a schedule's gaps: a minute becomes 0.15 s, an hour 1.2 s and a day 5.9 s.
func compress(gap time.Duration) time.Duration {
	return time.Duration(math.Sqrt(gap.Seconds()) * float64(20*time.Millisecond))
}

// post makes one attempt, records its answer, and fails unless that is 200.
func (w *world) post(ctx context.Context, n *node, g *gateway, webhook simulator.Webhook) error {
	w.inFlight <- struct{}{}
	defer func() { <-w.inFlight }()
	process := n.process.Load()
	if process == nil {
		return errDown
	}
	signed, err := webhook.Request(time.Now())
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+process.Address+"/webhooks/"+g.name, bytes.NewReader(signed.Body))
	if err != nil {
		return err
	}
	request.Header = signed.Header
	started := time.Now()
	response, err := w.webhooks.Do(request)
	if err != nil {
		w.record.answered(g.name, signed.Body, 0, time.Since(started))
		return err
	}
	w.record.answered(g.name, signed.Body, response.StatusCode, time.Since(started))
	_, _ = io.Copy(io.Discard, response.Body)
	_ = response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", n.name, response.Status)
	}
	return nil
}
