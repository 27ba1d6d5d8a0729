package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

const pageTarget = 100 * time.Millisecond

// Pages times the lists, filters and searches whose address matches, at each size, as a signed-in admin.
func (r *Rig) Pages(ctx context.Context, sizes []int, matching *regexp.Regexp, samples int) error {
	addresses, err := pageAddresses()
	if err != nil {
		return err
	}
	addresses = slices.DeleteFunc(addresses, func(address string) bool { return !matching.MatchString(address) })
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
		timings[i], err = s.timePages(ctx, size, addresses, samples)
		if err := errors.Join(err, s.stop()); err != nil {
			return err
		}
	}
	r.printPages(sizes, addresses, timings)
	return nil
}

func (r *Rig) printPages(sizes []int, addresses []string, timings [][]time.Duration) {
	r.printf("%-80s", "p95 in ms, by deliveries stored")
	for _, size := range sizes {
		r.printf(" %10d", size)
	}
	slow := 0
	for page, address := range addresses {
		r.printf("\n%-80s", address)
		for _, timing := range timings {
			r.printf(" %10.1f", timing[page].Seconds()*1000)
		}
		last := timings[len(sizes)-1][page]
		if len(sizes) > 1 {
			r.printf(" %6.1f x", float64(last)/float64(timings[0][page]))
		}
		if last >= pageTarget {
			slow++
			r.printf("  slow")
		}
	}
	r.printf("\n\n%d of %d addresses take %s or more at the last size\n", slow, len(addresses), pageTarget)
}

func (s *server) timePages(ctx context.Context, size int, addresses []string, samples int) (p95s []time.Duration, err error) {
	h := history{deliveries: size}
	if err := s.db.QueryRow(ctx, `SELECT first_seen_at FROM payments WHERE id = $1`, h.payments()).Scan(&h.end); err != nil {
		return nil, err
	}
	if err := errors.Join(s.putHistorySources(ctx), s.awaitFolding(ctx), s.awaitIndexes(ctx)); err != nil {
		return nil, err
	}
	browser, err := s.signIn(ctx)
	if err != nil {
		return nil, err
	}
	for _, address := range addresses {
		times := make([]time.Duration, samples)
		for i := range times {
			if times[i], err = s.timePage(ctx, browser, h.fillIn(address, 1+rand.IntN(h.payments()))); err != nil {
				return nil, err
			}
		}
		p95s = append(p95s, percentile(times, 95))
	}
	return p95s, nil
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
	started := time.Now()
	if strings.HasPrefix(address, "/api/") {
		_, err := s.process.Call(ctx, http.MethodGet, address, "")
		return time.Since(started), err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address+address, nil)
	if err != nil {
		return 0, err
	}
	reached, err := exchange(browser, request)
	if reached == "/login" {
		return 0, fmt.Errorf("%s led to the sign-in page", address)
	}
	return time.Since(started), err
}
