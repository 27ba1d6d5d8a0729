package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tallyhook/internal/dev/testbed"
	"tallyhook/internal/payment"
	"tallyhook/internal/provider/stripe"
	"tallyhook/internal/simulator"
)

const (
	importSpan = 730 * 24 * time.Hour
	// liveEvery is the pause between live sales, each of which is timed from its webhook to its credit.
	liveEvery = 200 * time.Millisecond
)

// oldShop is a Stripe account with two years of payments, and the same as a file.
type oldShop struct {
	*simulator.Simulator
	payments        int
	since, liveFrom time.Time
	file            string
}

// newOldShop refunds a part of one payment in fifty.
func newOldShop(payments int) (*oldShop, error) {
	account, err := simulator.New(stripe.Definition(), simulator.Credentials{})
	if err != nil {
		return nil, err
	}
	shop := &oldShop{Simulator: account, payments: payments, liveFrom: time.Now().UTC().Truncate(time.Second)}
	shop.since = shop.liveFrom.Add(-importSpan)
	var file strings.Builder
	file.WriteString("id,order_id,created,amount,currency,amount refunded,customer_email,customer_name,last4\n")
	for n := range payments {
		sale, refunded := saleAt(scatter(n), shop.since.Add(importSpan/time.Duration(payments)*time.Duration(n))), "0"
		if n%50 == 0 {
			refunded = "10.00"
		}
		sale.RefundedTotal = payment.MustAmount(refunded)
		account.Put(sale)
		fmt.Fprintf(&file, "%s,%s,%s,49.90,USD,%s,%s,%s,%s\n", sale.PaymentID, sale.OrderID, sale.At.Format(time.DateTime), refunded,
			sale.Email(), sale.Details.Best(payment.Name), sale.Details.Best(payment.Last4))
	}
	shop.file = file.String()
	return shop, nil
}

func saleAt(n uint64, at time.Time) payment.Report {
	return payment.Report{
		PaymentID: fmt.Sprintf("pi_%016x", n), OrderID: fmt.Sprintf("ord_%016x", n), State: payment.Paid,
		Price: payment.Money{Amount: payment.MustAmount("49.90"), Currency: "USD"}, At: at, CreatedAt: at, PaidAt: at,
		Details: payment.Details{}.With(payment.Email, fmt.Sprintf("%x@example.com", n%200_000)).
			With(payment.Name, fmt.Sprintf("Payer %x", n%200_000)).With(payment.Last4, fmt.Sprintf("%04d", n%10_000)),
	}
}

// Import measures an import of history from the API and from a file, each on an empty database, while live sales go on.
func (r *Rig) Import(ctx context.Context, payments int) error {
	shop, err := newOldShop(payments)
	if err != nil {
		return err
	}
	since, until := shop.since.Format(time.RFC3339), shop.liveFrom.Format(time.RFC3339)
	err = r.measureImport(ctx, shop, "API", "/history", `{"source":"shop","requests_per_second":1000,"since":"`+since+`"}`)
	if err != nil {
		return err
	}
	return r.measureImport(ctx, shop, "file", "/history/statement?source=shop&since="+since+"&until="+until, shop.file)
}

func (r *Rig) measureImport(ctx context.Context, shop *oldShop, name, path, body string) (err error) {
	s, err := r.startOnEmpty(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	api := httptest.NewServer(shop)
	defer api.Close()
	if err := s.connectShop(ctx, shop, api.URL); err != nil {
		return err
	}

	var memory []float64
	var waits []time.Duration
	started, requests := time.Now(), shop.Requests()
	group, ctx := errgroup.WithContext(ctx)
	importing, imported := context.WithCancel(ctx)
	group.Go(func() error {
		defer imported()
		return s.importAll(ctx, path, body, shop.payments)
	})
	group.Go(func() (err error) {
		memory, err = sampleWhile(importing, 100*time.Millisecond, func() (float64, error) { return s.residentMB(ctx) })
		return err
	})
	group.Go(func() (err error) {
		if waits, err = sampleWhile(importing, liveEvery, func() (time.Duration, error) { return s.timeLiveSale(ctx, shop) }); err != nil {
			return err
		}
		told, err := s.count(ctx, `SELECT count(*) FROM notifications WHERE type = 'payment.credited'`)
		if err == nil && told != len(waits) {
			err = fmt.Errorf("%d live sales made %d notifications of a credit", len(waits), told)
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	r.printf("%s: %d payments in %s, %d API requests; at most %.0f MB; %d live sales credited in: median %s, p99 %s, most %s\n",
		name, shop.payments, time.Since(started).Round(time.Second), shop.Requests()-requests, slices.Max(memory), len(waits),
		percentile(waits, 50).Round(time.Millisecond), percentile(waits, 99).Round(time.Millisecond), slices.Max(waits).Round(time.Millisecond))
	return nil
}

// connectShop adds the source, and a destination whose app accepts everything.
func (s *server) connectShop(ctx context.Context, shop *oldShop, apiURL string) error {
	err := s.put(ctx, "/api/v1/sources/shop", fmt.Sprintf(`{"provider":"stripe","secrets":[%q],"api_key":%q,"api_base_url":%q,"live_from":%q}`,
		shop.Secret, shop.APIKey, apiURL, shop.liveFrom.Format(time.RFC3339)))
	if err != nil {
		return err
	}
	return s.put(ctx, "/api/v1/destinations/shop", `{"url":"`+apiURL+`/shop"}`)
}

// ServeHTTP is Stripe's API, and at /shop the shop's own app.
func (s *oldShop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != "/shop" {
		s.Simulator.ServeHTTP(w, r)
	}
}

// importAll starts an import and waits for its end, which must have booked every payment and found nothing else.
func (s *server) importAll(ctx context.Context, path, body string, payments int) error {
	var run struct {
		ID, Imported, Open int
		Status, Summary    string
	}
	reply, err := s.process.Call(ctx, http.MethodPost, "/api/v1/reconciliations"+path, body)
	for ; err == nil; reply, err = s.process.Call(ctx, http.MethodGet, fmt.Sprint("/api/v1/reconciliations/", run.ID), "") {
		if err := json.Unmarshal(reply, &run); err != nil {
			return err
		}
		if run.Status == "complete" && run.Imported == payments && run.Open == 0 {
			return nil
		}
		if run.Status != "queued" && run.Status != "running" {
			return fmt.Errorf("the import is %s: %s", run.Status, run.Summary)
		}
		time.Sleep(500 * time.Millisecond)
	}
	return err
}

// timeLiveSale makes a sale, and returns the time from sending its first webhook until its credit can be read.
func (s *server) timeLiveSale(ctx context.Context, shop *oldShop) (time.Duration, error) {
	started := time.Now()
	sale := saleAt(uint64(started.UnixNano()), started)
	for _, webhook := range shop.Change(sale) {
		signed, err := webhook.Request(started)
		if err != nil {
			return 0, err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.address+"/webhooks/shop", bytes.NewReader(signed.Body))
		if err != nil {
			return 0, err
		}
		request.Header = signed.Header
		if _, err := exchange(http.DefaultClient, request); err != nil {
			return 0, err
		}
	}
	err := testbed.WaitUntil(ctx, 10*time.Millisecond, func() (bool, error) {
		credited, err := s.count(ctx, `SELECT count(*) FROM payments WHERE source = 'shop' AND payment_id = $1 AND credited_at IS NOT NULL`, sale.PaymentID)
		return credited > 0, err
	})
	return time.Since(started), err
}

// sampleWhile measures at least once, and again after each pause until ctx ends.
func sampleWhile[T any](ctx context.Context, pause time.Duration, measure func() (T, error)) (samples []T, err error) {
	for len(samples) == 0 || ctx.Err() == nil {
		sample, err := measure()
		if err != nil {
			return nil, err
		}
		samples = append(samples, sample)
		time.Sleep(pause)
	}
	return samples, nil
}
