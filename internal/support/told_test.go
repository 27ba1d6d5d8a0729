package support_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
)

func TestAPausedDestinationIsNotSaidToBeTriedAgain(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	s.OpenShop("shop").Answer(http.StatusGone, "")
	cards, staff := s.Connect("cards", "stripe"), s.As(auth.RoleSupport)
	cards.Send(apptest.Paid("pi_refused", "A-1", "25.00", "USD"))
	expect.Eventually(t, "the 410 has paused it", func() bool { return s.Scalar(`SELECT count(*) FROM destinations WHERE paused`) == 1 })
	cards.Send(apptest.Paid("pi_later", "A-2", "25.00", "USD"))
	for _, id := range []string{"pi_refused", "pi_later"} {
		staff.Get("/payments/cards/"+id).Expect(http.StatusOK, "Destination shop is paused").Lacks("tried again", "on its way", "Next attempt", "Resend now")
	}
}

func TestAHandlerThatMissedAnyEventHasNotBeenTold(t *testing.T) {
	t.Parallel()
	s := apptest.Start(t)
	handler := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "payment_intent.succeeded") {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer handler.Close()
	cards, staff := s.Connect("cards", "stripe", apptest.WithoutKey), s.As(auth.RoleSupport)
	s.Admin.Send(http.MethodPut, "/destinations/handler", `{"url":"`+handler.URL+`","signature":"provider","secret":"its own"}`).Expect(http.StatusOK)
	sell := func(id string) {
		t.Helper()
		cards.SendStripeEvent("evt_1_"+id, "payment_intent.succeeded", `{"id":"`+id+`","amount":2500,"currency":"usd"}`)
		cards.SendStripeEvent("evt_2_"+id, "charge.updated", `{"id":"ch_`+id+`","payment_intent":"`+id+`"}`)
		s.SettleNotifications()
		staff.Get("/payments/cards/"+id).Expect(http.StatusOK, "has not been notified yet", "Every attempt to reach destination handler failed")
	}
	sell("pi_1")
	s.OpenShop("accounting")
	sell("pi_2")
}
