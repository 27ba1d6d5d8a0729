package admission_test

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"tallyhook/internal/platform/admission"
)

const megabyte = 1 << 20

// serve answers each body with its digest. It streams those of /upload, and gives only /hook priority.
func serve(t testing.TB, secure *tls.Config) (address string) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	guard := admission.New(admission.Options{
		MaxBody: megabyte, HasPriority: func(path string) bool { return path == "/hook" }, OnRefusal: func(string, admission.Reason) {},
		Refuse: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
	})
	server := &http.Server{Handler: http.HandlerFunc(digest)}
	go func() { _ = guard.Serve(server, listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String()
}

func digest(w http.ResponseWriter, r *http.Request) {
	var body []byte
	var err error
	if r.URL.Path != "/upload" {
		body, err = admission.ReadBody(w, r, megabyte+1)
	} else if err = admission.BeginUpload(w, r, time.Now().Add(time.Minute)); err == nil {
		body, err = io.ReadAll(r.Body)
	}
	if err != nil {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintf(w, "%x %t", sha256.Sum256(body), r.TLS != nil)
}

func expectEcho(t testing.TB, client *http.Client, url string, size int, chunked bool) {
	t.Helper()
	body := make([]byte, size)
	_, _ = rand.Read(body)
	var reader io.Reader = bytes.NewReader(body)
	if chunked {
		reader = io.MultiReader(reader)
	}
	response, err := client.Post(url, "text/plain", reader)
	if err != nil {
		t.Errorf("%d bytes to %s: %v", size, url, err)
		return
	}
	defer func() { _ = response.Body.Close() }()
	got, _ := io.ReadAll(response.Body)
	if want := fmt.Sprintf("%x %t", sha256.Sum256(body), strings.HasPrefix(url, "https")); string(got) != want {
		t.Errorf("%d bytes to %s were answered %s: %q, want %q", size, url, response.Status, got, want)
	}
}

// hang sends all but the last byte of a body.
func hang(t *testing.T, address, path string, size int) net.Conn {
	t.Helper()
	client, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	_, _ = fmt.Fprintf(client, "POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", path, size, make([]byte, size-1))
	return client
}

func answerTo(t *testing.T, client net.Conn) *http.Response {
	t.Helper()
	_ = client.SetReadDeadline(time.Now().Add(time.Minute))
	response, err := http.ReadResponse(bufio.NewReader(client), nil)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

func TestBodiesOfEverySizeArriveWhole(t *testing.T) {
	t.Parallel()
	certified := httptest.NewTLSServer(nil)
	defer certified.Close()
	secure := serve(t, &tls.Config{Certificates: certified.TLS.Certificates})
	for _, url := range []string{"http://" + serve(t, nil), "https://" + secure} {
		for _, size := range []int{0, 1, 4095, 4096, 4097, 20 << 10, admission.SmallBody + 1, megabyte} {
			for _, path := range []string{"/hook", "/page", "/upload"} {
				expectEcho(t, certified.Client(), url+path, size, false)
				expectEcho(t, certified.Client(), url+path, size, true)
			}
		}
	}
	if response := answerTo(t, hang(t, secure, "/hook", 1)); response.StatusCode != http.StatusBadRequest {
		t.Errorf("plain HTTP to an address of TLS is answered %s", response.Status)
	}
}

func TestTheSlowestBodyMakesWayButNeverAnUploadOrASmallOne(t *testing.T) {
	t.Parallel()
	address := serve(t, nil)
	upload, small := hang(t, address, "/upload", megabyte), hang(t, address, "/hook", 20<<10)
	// A round trip lets the server take in what came before it.
	expectEcho(t, http.DefaultClient, "http://"+address+"/hook", megabyte, false)
	for _, path := range []string{"/hook", "/page"} {
		slowest := hang(t, address, path, megabyte)
		for range 40 {
			hang(t, address, path, megabyte)
		}
		if response := answerTo(t, slowest); response.StatusCode != http.StatusServiceUnavailable || response.Header.Get("Retry-After") == "" {
			t.Errorf("the slowest request to %s is answered %s, with %v", path, response.Status, response.Header)
		}
	}
	for _, spared := range []net.Conn{upload, small} {
		_, _ = spared.Write([]byte{0})
		if response := answerTo(t, spared); response.StatusCode != http.StatusOK {
			t.Errorf("a request that was to be spared is answered %s", response.Status)
		}
	}
}

func TestABurstOfPromptRequestsWaitsItsTurn(t *testing.T) {
	t.Parallel()
	url := "http://" + serve(t, nil)
	var clients sync.WaitGroup
	for range 500 {
		clients.Go(func() { expectEcho(t, http.DefaultClient, url+"/page", 100, false) })
	}
	for range 3 * admission.MaxUploads {
		clients.Go(func() { expectEcho(t, http.DefaultClient, url+"/upload", 100<<10, false) })
	}
	clients.Wait()
}

// BenchmarkSmallRequest shows what the Guard adds to an ordinary webhook.
func BenchmarkSmallRequest(b *testing.B) {
	plain := httptest.NewServer(http.HandlerFunc(digest))
	defer plain.Close()
	for name, url := range map[string]string{"plain": plain.URL, "guarded": "http://" + serve(b, nil)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				expectEcho(b, http.DefaultClient, url+"/hook", 700, false)
			}
		})
	}
}
