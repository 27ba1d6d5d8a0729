package deliveries_test

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"tallyhook/internal/auth"
	. "tallyhook/internal/deliveries" //nolint:revive // The decisions read better unqualified.
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
)

// sendRaw writes the texts to one connection, and returns the status of the answer to the last, or 0.
func sendRaw(t *testing.T, server *apptest.Server, texts ...string) (status int) {
	t.Helper()
	client := apptest.Must(new(net.Dialer).DialContext(t.Context(), "tcp", strings.TrimPrefix(server.URL, "http://")))(t).(*net.TCPConn)
	defer func() { _ = client.Close() }()
	answers := bufio.NewReader(client)
	for i, text := range texts {
		apptest.Must(io.WriteString(client, text))(t)
		if i == len(texts)-1 {
			_ = client.CloseWrite()
		}
		response, err := http.ReadResponse(answers, nil)
		if err != nil {
			return 0
		}
		_, _ = io.Copy(io.Discard, response.Body)
		status = response.StatusCode
	}
	return status
}

func TestRequestsThatNeverBecomeDeliveriesAreCounted(t *testing.T) {
	t.Parallel()
	in := newInbox(t, apptest.Start(t), "shop", "")
	const start, check = "POST /webhooks/shop/?key=1 HTTP/1.1\r\nHost: a\r\n", "GET /webhooks/shop HTTP/1.1\r\nHost: a\r\n\r\n"
	huge := "Cookie: " + strings.Repeat("x", 40<<10) + "\r\n\r\n"
	for _, request := range []struct {
		texts  []string
		status int
	}{
		{[]string{"PUT /webhooks/shop HTTP/1.1\r\nHost: a\r\n\r\n"}, 405},
		{[]string{"PUT /webhooks/made-up HTTP/1.1\r\nHost: a\r\n\r\n"}, 405},
		{[]string{"DELETE /webhooks/also-made-up HTTP/1.1\r\nHost: a\r\n\r\n"}, 405},
		{[]string{start + huge}, 431},
		{[]string{check, start + strings.Repeat("A: b\r\n", 1000) + "\r\n"}, 431},
		{[]string{start + "No colon\r\n\r\n"}, 400},
		{[]string{start + "Transfer-Encoding: zip\r\n\r\n"}, 501},
		{[]string{start + "Expect: more\r\n\r\n"}, 417},
		{[]string{start + "Content-Length: 9\r\n\r\nhalf"}, 400},
		{[]string{start}, 400},
		// These are not counted.
		{[]string{check, check}, 200},
		{[]string{"POST /login HTTP/1.1\r\nHost: a\r\n" + huge}, 431},
		{[]string{"POST /login HTTP/1.1\r\nHost: a\r\nContent-Length: 40000\r\n\r\n"}, 413},
	} {
		if status := sendRaw(t, in.Server, request.texts...); status != request.status {
			t.Errorf("answered %d, want %d, to %.120q", status, request.status, request.texts)
		}
	}
	want := map[string]int64{
		"shop wrong_method": 1, "(other) wrong_method": 2, "shop headers_too_large": 2, "shop invalid_request": 3, "shop incomplete": 2,
	}
	got := map[string]int64{}
	expect.Eventually(t, "all are counted", func() bool { return apptest.Must(RefusedLastDay(t.Context(), in.Pool, in.Now()))(t) >= 10 })
	for _, count := range apptest.Must(ListRefused(t.Context(), in.Pool, in.Now()))(t) {
		got[fmt.Sprint(count.Source, " ", count.Reason)] = count.LastDay
	}
	if !maps.Equal(got, want) {
		t.Errorf("counted %v, want %v", got, want)
	}
	in.expectDecisions()
	viewer := in.As(auth.RoleSupport)
	viewer.Get("/deliveries").Expect(http.StatusOK, "10 requests were refused")
	viewer.Get("/deliveries/refused").Expect(http.StatusOK, "Headers too large", "POST. Unknown")

	in.SetClock(in.Now().Add((RefusalsKeptDays*24 + 1) * time.Hour))
	apptest.Must(in.Retention.Purge(t.Context()))(t)
	if left := apptest.Must(ListRefused(t.Context(), in.Pool, in.Now()))(t); len(left) > 0 {
		t.Errorf("old counts are kept: %v", left)
	}
}
