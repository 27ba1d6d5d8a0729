package bench

import (
	"bufio"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	connections = 64
	bodyBytes   = 700
)

// ids are random, as providers' ids are, so that they land all over an index.
func paymentID(n uint64) string { return fmt.Sprintf("inv_%016x", n) }

// orderOf lets the simulated API name a payment's order without remembering it.
func orderOf(paymentID string) string { return "ord" + strings.TrimPrefix(paymentID, "inv") }

func invoiceFields(id string) string {
	return `"id":"` + id + `","status":"paid","order_id":"` + orderOf(id) + `","amount":"49.90","currency":"USD","amount_usd":"49.90",` +
		`"coin":"USDT","requested_coin":"USDT","pay_amount":"50.40","network_fee_amount":"0.50","received_amount":"50.40",` +
		`"overpaid_amount":"0","refunded_amount":"0","created_at":"2026-01-01T00:00:00Z"`
}

// eventBody is an event of exactly bodyBytes. Its padding is random, so that it compresses no better than a real one.
func eventBody(eventID, eventType, paymentID string) string {
	start, end := `{"id":"`+eventID+`","type":"`+eventType+`","data":{`+invoiceFields(paymentID)+`,"metadata":{"note":"`, `"}}}`
	body := append(make([]byte, 0, bodyBytes+16), start...)
	for len(body) < bodyBytes-len(end) {
		body = strconv.AppendUint(body, rand.Uint64(), 16)
	}
	return string(body[:bodyBytes-len(end)]) + end
}

// load is the outcome of one spell of requests.
type load struct {
	started      time.Time
	elapsed      time.Duration
	acknowledged int
	// refused counts answers other than 200.
	refused int64
	p99     time.Duration
}

func (l load) rate() float64 { return float64(l.acknowledged) / l.elapsed.Seconds() }

// sendLoad keeps every connection busy for a time with paid events, each for a new payment.
func sendLoad(ctx context.Context, address string, duration time.Duration) (load, error) {
	result := load{started: time.Now()}
	var latencies [connections][]time.Duration
	var refused atomic.Int64
	senders, ctx := errgroup.WithContext(ctx)
	for i := range latencies {
		senders.Go(func() (err error) {
			latencies[i], err = sendOnOneConnection(ctx, address, result.started.Add(duration), &refused)
			return err
		})
	}
	if err := senders.Wait(); err != nil {
		return load{}, err
	}
	result.elapsed, result.refused = time.Since(result.started), refused.Load()
	all := slices.Concat(latencies[:]...)
	result.acknowledged, result.p99 = len(all)-int(result.refused), percentile(all, 99)
	return result, nil
}

// sendOnOneConnection writes HTTP by hand, since the load shares its cores with what it measures.
func sendOnOneConnection(ctx context.Context, address string, until time.Time, refused *atomic.Int64) (latencies []time.Duration, err error) {
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer func() { _ = connection.Close() }()
	replies, mac := bufio.NewReader(connection), hmac.New(sha256.New, []byte(webhookSecret))
	for now := time.Now(); now.Before(until) && ctx.Err() == nil; now = time.Now() {
		body := eventBody(fmt.Sprintf("evt_%016x", rand.Uint64()), "invoice.paid", paymentID(rand.Uint64()))
		mac.Reset()
		_, _ = fmt.Fprintf(mac, "%d.%s", now.Unix(), body)
		_, err := fmt.Fprintf(connection,
			"POST /webhooks/%s HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\nCM-Signature: t=%d,v1=%x\r\n\r\n%s",
			loadSource, address, len(body), now.Unix(), mac.Sum(nil), body)
		if err != nil {
			return nil, err
		}
		reply, err := http.ReadResponse(replies, nil)
		if err != nil {
			return nil, err
		}
		_, _ = io.Copy(io.Discard, reply.Body)
		if err := reply.Body.Close(); err != nil {
			return nil, err
		}
		if reply.StatusCode != http.StatusOK {
			refused.Add(1)
		}
		latencies = append(latencies, time.Since(now))
	}
	return latencies, ctx.Err()
}

// percentile sorts values and returns the one at or above that percent of them.
func percentile[T float64 | time.Duration](values []T, percent int) T {
	slices.Sort(values)
	return values[(len(values)*percent+99)/100-1]
}
