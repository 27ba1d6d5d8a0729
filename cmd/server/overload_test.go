// The race detector needs many times the memory that the cap allows, and the cap and the peak are Linux's.
//go:build linux && !race

package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/admission"
)

const (
	memoryCap = 512_000_000
	mostMB    = 200
	megabyte  = 1 << 20
)

// flood is many clients that send the same bytes and then wait.
type flood struct {
	name    string
	clients int
	sends   []byte
}

func post(path, headers string, body []byte) []byte {
	return append(fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: shop\r\n%sContent-Length: %d\r\n\r\n", path, headers, len(body)), body...)
}

func allButTheLastByte(path, headers string, size int) []byte {
	request := post(path, headers, bytes.Repeat([]byte("x"), size))
	return request[:len(request)-1]
}

func floods() []flood {
	const form, token = "Content-Type: application/x-www-form-urlencoded\r\n", "Authorization: Bearer " + apptest.AdminToken + "\r\n"
	headers := func(size int, value string) []byte {
		request := []byte("POST /webhooks/shop HTTP/1.1\r\n")
		for i := 0; len(request) < size; i++ {
			request = fmt.Appendf(request, "%x:%s\r\n", i, value)
		}
		return request
	}
	zeros := []byte("[" + strings.Repeat("0,", megabyte/2-2) + "0]")
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(zeros)
	_ = zipper.Close()
	return []flood{
		{"webhook-bodies", 1000, allButTheLastByte("/webhooks/shop", "", megabyte)},
		{"login-bodies", 1000, allButTheLastByte("/login", form, megabyte)},
		{"many-headers", 1000, headers(30<<10, "")},
		{"connections", admission.MaxConnections + 500, []byte("POST /webhooks/shop")},
		{"long-headers", 3000, headers(30<<10, strings.Repeat("x", 200))},
		{"small-webhook-bodies", 4000, allButTheLastByte("/webhooks/shop", "", admission.SmallBody)},
		{"small-login-bodies", 4000, allButTheLastByte("/login", form, 32<<10)},
		{"api-bodies", 1000, allButTheLastByte("/api/v1/reconciliations", token, megabyte)},
		{"uploads", 1000, allButTheLastByte("/api/v1/bank-statements?account=main", token, 2*megabyte)},
		{"whole-forgeries", 1000, post("/webhooks/shop", "", zeros)},
		{"zipped-forgeries", 3000, post("/webhooks/shop", "Content-Encoding: gzip\r\n", zipped.Bytes())},
		{"sign-ins", 3000, post("/login", form, []byte("email=nobody@example.com&password=12345678"))},
		{"unread-pages", 3000, bytes.Repeat([]byte("GET /login HTTP/1.1\r\nHost: shop\r\n\r\n"), 20)},
	}
}

// cappedServer is the program under a memory cap, with one source.
type cappedServer struct {
	process
	t      testing.TB
	events atomic.Int64
}

func serveCapped(t testing.TB) *cappedServer {
	t.Helper()
	t.Setenv("GOGC", "") // The figures are those of the default.
	s := &cappedServer{process: serve(t, t.TempDir(), "--database-url="+pgtest.URL(t), "--log-level=error", "--rejected-mib=16"), t: t}
	if err := unix.Prlimit(s.Process.Pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: memoryCap, Max: memoryCap}, nil); err != nil {
		t.Fatal(err)
	}
	apitest.NewClient(t, s.url, apptest.AdminToken).Send(http.MethodPut, "/sources/shop",
		`{"provider":"cryptomerchant","secrets":["whsec_1"],"api_base_url":"http://127.0.0.1:1"}`).Expect(http.StatusOK)
	return s
}

// open connects the flood's clients, which stay until ctx ends. With again, each that is
// turned away comes back. It returns once all have sent their bytes, or have been stopped from it.
func (s *cappedServer) open(ctx context.Context, clients *sync.WaitGroup, f flood, again bool) {
	var sent sync.WaitGroup
	for range f.clients {
		sent.Add(1)
		hasSent := sync.OnceFunc(sent.Done)
		clients.Go(func() {
			defer hasSent()
			for first := true; first || again && ctx.Err() == nil; first = false {
				client, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(s.url, "http://"))
				if err != nil {
					return
				}
				stop := context.AfterFunc(ctx, func() { _ = client.Close() })
				_ = client.SetWriteDeadline(time.Now().Add(3 * time.Second))
				_, _ = client.Write(f.sends) // The server may refuse it halfway.
				hasSent()
				_, _ = io.Copy(io.Discard, client)
				stop()
				_ = client.Close()
			}
		})
	}
	sent.Wait()
}

// webhook posts a signed event of about the size on a new connection, and says whether it was answered 200.
func (s *cappedServer) webhook(size int) (stored bool, took time.Duration) {
	began := time.Now()
	body := fmt.Sprintf(`{"id":"evt_%[1]d","type":"invoice.paid","data":{"id":"inv_%[1]d","amount":"10.00","currency":"USD"},"note":"%s"}`,
		s.events.Add(1), strings.Repeat("x", size-150))
	mac := hmac.New(sha256.New, []byte("whsec_1"))
	_, _ = fmt.Fprintf(mac, "%d.%s", began.Unix(), body)
	request := apptest.Must(http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+"/webhooks/shop", strings.NewReader(body)))(s.t)
	request.Header.Set("CM-Signature", fmt.Sprintf("t=%d,v1=%x", began.Unix(), mac.Sum(nil)))
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Logf("a webhook of %d bytes: %v", size, err)
		return false, time.Since(began)
	}
	_ = response.Body.Close()
	return response.StatusCode == http.StatusOK, time.Since(began)
}

func (s *cappedServer) peakMB() (peak float64) {
	_, after, _ := strings.Cut(string(apptest.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid)))(s.t)), "VmHWM:")
	if _, err := fmt.Sscan(after, &peak); err != nil {
		s.t.Fatalf("the server has died: %v", err)
	}
	return peak * 1024 / 1e6
}

func TestWebhooksGetInWhileSlowClientsHang(t *testing.T) {
	server := serveCapped(t)
	ctx, leave := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer leave()
	for _, f := range floods()[:4] {
		f.clients = min(f.clients, 400_000_000/len(f.sends))
		server.open(ctx, &clients, f, false)
		if stored, _ := server.webhook(700); !stored {
			t.Errorf("an ordinary webhook was refused beside %s", f.name)
		}
	}
	if stored, _ := server.webhook(megabyte); !stored {
		t.Error("a large webhook was refused")
	}
	if peak := server.peakMB(); peak > mostMB {
		t.Errorf("the server grew to %.0f MB", peak)
	}
}

// BenchmarkOverload sends webhooks for 3 s beside each flood: once with clients that hang, and once with clients that come back.
func BenchmarkOverload(b *testing.B) {
	var mixed []flood
	for _, f := range floods() {
		b.Run(f.name+"/hanging", func(b *testing.B) { measureOverload(b, false, f) })
		b.Run(f.name+"/returning", func(b *testing.B) { measureOverload(b, true, f) })
		f.clients /= 5
		mixed = append(mixed, f)
	}
	b.Run("mixed/hanging", func(b *testing.B) { measureOverload(b, false, mixed...) })
}

func measureOverload(b *testing.B, again bool, floods ...flood) {
	server := serveCapped(b)
	ctx, leave := context.WithCancel(b.Context())
	var clients, opening sync.WaitGroup
	defer clients.Wait()
	defer leave()
	for _, f := range floods {
		opening.Go(func() { server.open(ctx, &clients, f, again) })
	}
	opening.Wait()
	var times []time.Duration
	var refused, largeRefused float64
	for end := time.Now().Add(3 * time.Second); time.Now().Before(end); time.Sleep(20 * time.Millisecond) {
		stored, took := server.webhook(700)
		if times = append(times, took); !stored {
			refused++
		}
	}
	for range 5 {
		if stored, _ := server.webhook(megabyte); !stored {
			largeRefused++
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(server.peakMB(), "peak-MB")
	b.ReportMetric(float64(slices.Max(times).Milliseconds()), "slowest-ms")
	b.ReportMetric(refused, "refused")
	b.ReportMetric(largeRefused, "large-refused-of-5")
}
