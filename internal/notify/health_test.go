package notify_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
)

func TestHealthIsThatOfThePresentURL(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	admin, shop := server.As(auth.RoleAdmin), server.OpenShop("shop")
	moved := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer moved.Close()
	shop.Answer(http.StatusNotFound, "")
	enqueue(t, server, credits("first", 1)...)
	server.SettleNotifications()
	admin.Get("/destinations").Expect(http.StatusOK, "Failing", "Answered 404")

	// One more attempt hangs at the old URL, and fails only after the ping.
	reached, hold := make(chan struct{}), make(chan struct{})
	release := sync.OnceFunc(func() { close(hold) })
	defer release()
	shop.AnswerWith(func(w http.ResponseWriter, _ *http.Request) {
		close(reached)
		<-hold
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	enqueue(t, server, credits("second", 1)...)
	<-reached
	server.Admin.Send(http.MethodPut, "/destinations/shop", `{"url": "`+moved.URL+`"}`).Expect(http.StatusOK)
	admin.Get("/destinations").Expect(http.StatusOK, "New URL not confirmed").Lacks("Failing", "Answered 404")
	admin.Post("/destinations/shop/ping", nil).Expect(http.StatusOK, "The ping succeeded: HTTP 200", "Nothing delivered yet").Lacks("Failing", "not confirmed")
	release()
	expect.Eventually(t, "the late failure is recorded", func() bool { return server.Scalar(`SELECT count(*) FROM notification_attempts WHERE code = 503`) == 1 })
	admin.Get("/destinations").Expect(http.StatusOK, "Resend what it missed").Lacks("Failing", "Answered 503")
}
