package notify_test

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
)

func TestRetriesRunOutAndAResendStartsThemAgain(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	reply := "\x00\xff" + strings.Repeat("x", 1<<20)
	shop.Answer(http.StatusInternalServerError, reply)
	enqueue(t, server, credits("p", 1)...)
	server.SettleNotifications()
	failed := only(t, server)
	if failed.Status != notify.Failed || len(failed.History) != 3 || failed.Error != "Answered 500 Internal Server Error." ||
		string(failed.History[0].Reply) != reply[:notify.MaxReplyBytes] {
		t.Fatalf("after the retries: %+v", failed.Notification)
	}
	if health := apptest.Must(notify.GetDestination(t.Context(), server.Pool, "shop"))(t); health.Failures != 3 || health.FailingSince == nil {
		t.Errorf("the destination is %+v", health)
	}

	var calls atomic.Int32
	shop.AnswerWith(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) < 3 {
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	apptest.Must(server.Notify.Resend(t.Context(), audit.System, failed.ID))(t)
	server.SettleNotifications()
	if resent := only(t, server); resent.Status != notify.Delivered || resent.Attempts != 6 || resent.Error != "" {
		t.Errorf("after the resend: %+v", resent.Notification)
	}
	for _, heard := range shop.Await(6) {
		if heard.ID != failed.ID || !bytes.Equal(heard.Body, failed.Body) {
			t.Errorf("an attempt was %s %s", heard.ID, heard.Body)
		}
	}
	if health := apptest.Must(notify.GetDestination(t.Context(), server.Pool, "shop"))(t); health.FailingSince != nil || health.DeliveredAt == nil {
		t.Errorf("the destination is %+v", health)
	}
}

func TestARedirectIsNotFollowedAndRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	shop.AnswerWith(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Retry-After", "3600")
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	enqueue(t, server, credits("p", 1)...)
	expect.Eventually(t, "the attempt is recorded", func() bool { return only(t, server).Attempts == 1 })
	got := only(t, server)
	if wait := got.NextAttemptAt.Sub(*got.AttemptedAt); wait < time.Hour || wait > 70*time.Minute || !strings.Contains(got.Error, "Redirects are not followed") {
		t.Errorf("the next attempt is in %s, after %q", wait, got.Error)
	}
	expectEachOnce(t, shop, 1)
}

func TestASlowDestinationDelaysNoOther(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	slow, quick := server.OpenShop("a-slow"), server.OpenShop("b-quick")
	release := hold(t, slow)
	enqueue(t, server, credits("p", 600)...)
	quick.Await(600)
	if server.Scalar(`SELECT count(*) FROM notifications WHERE destination = 'a-slow' AND status = 'delivered'`) != 0 {
		t.Error("the slow shop was not slow")
	}
	release()
	server.SettleNotifications()
	expectEachOnce(t, quick, 600)
}

func TestAPausedDestinationGathersAndThenKeepsToItsRateLimit(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	paused, other := server.OpenShop("paused", func(s *notify.Settings) { s.RateLimit = 20 }), server.OpenShop("other")
	enqueue(t, server, credits("before", 1)...)
	server.SettleNotifications() // The sender is now awake, and must notice the pause.
	setPaused(t, server, "paused", true)
	refunds := credits("p", 5)
	for i := range refunds {
		refunds[i].Type = rules.PaymentRefunded
	}
	enqueue(t, server, append(credits("p", 6), refunds...)...)
	other.Await(12)
	expect.Eventually(t, "the sender has left", func() bool {
		return server.Scalar(`SELECT count(*) FROM destinations WHERE paused AND leased_until > now()`) == 0
	})
	expectEachOnce(t, paused, 1)

	resumed := time.Now()
	setPaused(t, server, "paused", false)
	// Load can only make this later.
	if took := paused.Await(12)[11].At.Sub(resumed); took < 490*time.Millisecond {
		t.Errorf("11 requests at 20 a second took %s", took)
	}
}

func TestRequestsAboutOnePaymentGoOneAfterAnother(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	release := hold(t, shop)
	messages := append(credits("same", 1), credits("same", 1)...)
	messages[1].Type = rules.PaymentRefunded
	enqueue(t, server, append(messages, credits("other", 8)...)...)
	for _, heard := range shop.Await(9) {
		if heard.Type != rules.PaymentCredited {
			t.Errorf("%s was sent before the credit was answered", heard.Type)
		}
	}
	release()
	if last := shop.Await(10)[9]; last.Type != rules.PaymentRefunded {
		t.Errorf("the last was %s", last.Type)
	}
}

func TestAResendDuringAnAttemptIsNotLost(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	release := hold(t, shop)
	enqueue(t, server, credits("p", 1)...)
	apptest.Must(server.Notify.Resend(t.Context(), audit.System, shop.Await(1)[0].ID))(t)
	release()
	server.SettleNotifications()
	if got := only(t, server); got.Status != notify.Delivered || got.Attempts != 2 {
		t.Errorf("got %+v", got.Notification)
	}
}

func TestARolledBackTransactionSendsNothing(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	_ = pgx.BeginFunc(t.Context(), server.Pool, func(tx pgx.Tx) error {
		apptest.Must(server.Notify.Enqueue(t.Context(), tx, credits("undone", 3)))(t)
		return errors.New("the credit failed")
	})
	enqueue(t, server, credits("p", 1)...)
	server.SettleNotifications()
	expectEachOnce(t, shop, 1)
}

func TestBothSecretsSignUntilTheOverlapEnds(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	signedBy := func(secret string, heard apptest.Heard) bool {
		return apptest.Must(standardwebhooks.NewWebhook(secret))(t).Verify(heard.Body, heard.Header) == nil
	}
	fresh := notify.NewSecret()
	for range 2 { // A double click must not push the old secret out.
		check(t, server.Notify.RotateSecret(t.Context(), audit.System, "shop", fresh))
	}
	enqueue(t, server, credits("p", 1)...)
	if !signedBy(fresh, shop.Await(1)[0]) {
		t.Error("the new secret does not sign beside the old")
	}

	check(t, server.Notify.RotateSecret(t.Context(), audit.System, "shop", shop.Secret))
	server.Exec(`UPDATE destinations SET previous_secret_until = now()`)
	enqueue(t, server, credits("q", 1)...)
	if signedBy(fresh, shop.Await(2)[1]) {
		t.Error("a replaced secret signs after the overlap")
	}
}

func TestRemovingADestinationFailsWhatIsPending(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	setPaused(t, server, "shop", true)
	enqueue(t, server, credits("p", 1200)...)
	check(t, server.Notify.Remove(t.Context(), audit.System, "shop"))
	enqueue(t, server, credits("later", 1)...)
	server.SettleNotifications()
	failed := server.Notifications(notify.Filter{Status: notify.Failed})
	if len(failed) != 1200 || len(shop.Heard()) != 0 {
		t.Fatalf("%d failed and %d were sent", len(failed), len(shop.Heard()))
	}
	resend := "/notifications/" + failed[0].ID + "/resend"
	server.Admin.Send(http.MethodPost, resend, "").Expect(http.StatusConflict, "was removed")
	successor := server.OpenShop("shop")
	server.Admin.Send(http.MethodPost, resend, "").Expect(http.StatusAccepted)
	server.SettleNotifications()
	expectEachOnce(t, successor, 1)
}
