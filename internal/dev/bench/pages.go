package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"time"

	"tallyhook/internal/platform/listing"
)

const pageSamples = 40

// pageAddresses are the pages to time. Each request fills the {placeholders} from a different random payment.
func pageAddresses() []string {
	return strings.Fields(`
		/ /?range=30d
		/deliveries /deliveries?cursor={deep} /deliveries?source=shop /deliveries?source=donations /deliveries?source=absent
		/deliveries?type=invoice.refunded /deliveries?type=absent /deliveries?status=failed /deliveries?status=pending
		/deliveries?code=400&cursor={deep} /deliveries?code=413 /deliveries?decision=stale /deliveries?decision=held
		/deliveries?source=donations&decision=repeat&type=invoice.paid /deliveries?source=shop&status=rejected&decision=applied
		/deliveries?from={day}&to={nextday} /deliveries?q={order} /deliveries?q=absent /deliveries/{delivery}
		/payments /payments?cursor={deep} /payments?source=donations /payments?state=expired /payments?standing=held
		/payments?from={day}&to={nextday} /payments?q={order} /payments/{source}/{payment}
		/payments?amount=49.90 /payments?amount=1.23 /payments?last4={last4} /payments?paid_from={day}&paid_to={nextday}
		/search?q={email} /search?q={last4} /search?q=49.90
		/search?q={order} /search?q={event} /search?q=absent
		/orders /orders?cursor={deep} /orders?status=cancelled /orders?q={order}
		/notifications /notifications?cursor={deep} /notifications?status=failed /notifications?source=donations
		/notifications?type=payment.reversed /notifications?q={order}
		/mismatches /mismatches?kind=amount /mismatches?state=dismissed /mismatches?q={order}
		/credits /credits?cursor={deep} /credits?source=donations /credits?kind=refund /credits?currency=EUR
		/reports /reports?month={month} /reconciliations /sources /alerts
		/audit /audit?cursor={deep} /audit?action=mismatch.approve /audit?actor=absent`)
}

// Pages times every list, filter and search at each size, as a signed-in admin.
func (r *Rig) Pages(ctx context.Context, sizes []int) error {
	timings := make([][]time.Duration, len(sizes))
	for i, size := range sizes {
		databaseURL, err := r.filledDatabase(ctx, size)
		if err != nil {
			return err
		}
		s, err := r.startProduct(ctx, databaseURL)
		if err != nil {
			return err
		}
		timings[i], err = s.timePages(ctx, size)
		if err := errors.Join(err, s.stop()); err != nil {
			return err
		}
	}
	r.printf("%-66s", "p95 in ms, by deliveries stored")
	for _, size := range sizes {
		r.printf(" %10d", size)
	}
	for page, address := range pageAddresses() {
		r.printf("\n%-66s", address)
		for _, timing := range timings {
			r.printf(" %10.1f", timing[page].Seconds()*1000)
		}
		r.printf(" %6.1f x", float64(timings[len(sizes)-1][page])/float64(timings[0][page]))
	}
	r.printf("\n")
	return nil
}

func (s *server) timePages(ctx context.Context, size int) (p95s []time.Duration, err error) {
	h := history{deliveries: size}
	if err := s.db.QueryRow(ctx, `SELECT received_at FROM deliveries WHERE id = $1`, 2*h.payments()).Scan(&h.end); err != nil {
		return nil, err
	}
	for _, name := range historySources {
		if err := s.putSource(ctx, name, ""); err != nil {
			return nil, err
		}
	}
	// The first start folds the counts of the whole history at once, which a real server does as it goes.
	err = waitUntil(ctx, func() (bool, error) {
		unfolded, err := s.count(ctx, `SELECT count(*) FROM delivery_count_changes`)
		return unfolded == 0, err
	})
	if err != nil {
		return nil, err
	}
	browser, err := s.signIn(ctx)
	if err != nil {
		return nil, err
	}
	for _, address := range pageAddresses() {
		samples := make([]time.Duration, pageSamples)
		for i := range samples {
			if samples[i], err = s.timePage(ctx, browser, h.fillIn(address, 1+rand.IntN(h.payments()))); err != nil {
				return nil, err
			}
		}
		p95s = append(p95s, percentile(samples, 95))
	}
	return p95s, nil
}

func (h history) fillIn(address string, n int) string {
	p, at := h.payment(n), h.timeOf(n)
	return strings.NewReplacer(
		"{deep}", listing.Cursor{Time: at}.String(), "{month}", at.Format("2006-01"),
		"{day}", at.Format(time.DateOnly), "{nextday}", at.AddDate(0, 0, 1).Format(time.DateOnly),
		"{email}", p.email(), "{last4}", p.last4(),
		"{source}", p.source, "{payment}", p.id, "{order}", strings.ToUpper(p.orderID), "{event}", storedEventID(2*n), "{delivery}", fmt.Sprint(2*n),
	).Replace(address)
}

func (s *server) signIn(ctx context.Context) (*http.Client, error) {
	jar, _ := cookiejar.New(nil) // It never fails.
	form := url.Values{"email": {adminEmail}, "password": {adminPassword}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.address+"/login", strings.NewReader(form.Encode()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	browser := &http.Client{Jar: jar}
	_, err = exchange(browser, request)
	return browser, err
}

func (s *server) timePage(ctx context.Context, browser *http.Client, address string) (time.Duration, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address+address, nil)
	if err != nil {
		return 0, err
	}
	started := time.Now()
	reached, err := exchange(browser, request)
	if reached == "/login" {
		return 0, fmt.Errorf("%s led to the sign-in page", address)
	}
	return time.Since(started), err
}
