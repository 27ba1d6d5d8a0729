package notify_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tallyhook/internal/app"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/notify"
	"tallyhook/internal/tasks"
)

func resendingByItself(settings *notify.Settings) { settings.AutoResend = true }

func retryingAfter(waits ...time.Duration) apptest.Option {
	return func(config *app.Config, _ *app.Environment) { config.NotifyRetries = waits }
}

// miss has the shop refuse count new notifications until they are out of retries, and returns their ids.
func miss(t *testing.T, server *apptest.Server, shop *apptest.Shop, prefix string, count int) (ids []string) {
	t.Helper()
	shop.Answer(http.StatusServiceUnavailable, "")
	enqueue(t, server, credits(prefix, count)...)
	server.SettleNotifications()
	for _, notification := range server.Notifications(notify.Filter{}) {
		if strings.HasPrefix(notification.PaymentID, prefix) {
			ids = append(ids, notification.ID)
		}
	}
	return ids
}

// mend has the shop take all but the refused notifications, and returns a function that lists those it is sent from now on.
// Its answers take a moment, so that requests which are sent at once overlap, and fail the test.
func mend(t *testing.T, shop *apptest.Shop, refused ...string) (heard func() []string) {
	before := len(shop.Heard())
	var open atomic.Int32
	shop.AnswerWith(func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains(refused, r.Header.Get("Webhook-Id")) {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		if open.Add(1) > 1 {
			t.Error("two requests were open at once")
		}
		time.Sleep(time.Millisecond)
		open.Add(-1)
	})
	return func() (ids []string) {
		for _, request := range shop.Heard()[before:] {
			if request.Type != notify.PingType && !slices.Contains(refused, request.ID) {
				ids = append(ids, request.ID)
			}
		}
		return ids
	}
}

func awaitStop(t *testing.T, server *apptest.Server, id int64, saying string) {
	t.Helper()
	var task tasks.Task
	expect.Eventually(t, "the task has finished", func() bool {
		task = apptest.Must(tasks.Get(t.Context(), server.Pool, id))(t)
		return task.Finished()
	})
	if task.Status != tasks.Failed || task.Error != saying {
		t.Errorf("the task ended as %+v", task)
	}
}

func TestARecoveredDestinationIsOfferedWhatItMissedInOrder(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t, retryingAfter(time.Millisecond))
	shop, admin, support := server.OpenShop("shop"), server.As(auth.RoleAdmin), server.As(auth.RoleSupport)
	missed := miss(t, server, shop, "p", 30)
	support.Get("/notifications?destination=shop").Expect(http.StatusOK).Lacks("in order")

	shop.AnswerWith(nil)
	admin.Post("/destinations/shop/ping", nil).Expect(http.StatusOK, "shop is no longer failing, but it missed 30 notifications.", "Resend in order")
	admin.Get("/destinations").Expect(http.StatusOK, "Resend what it missed")
	support.Get("/notifications?destination=shop&status=failed").Expect(http.StatusOK, "it missed 30 notifications", "Resend in order")
	server.As(auth.RoleFinance).Get("/notifications?destination=shop").Expect(http.StatusOK, "it missed 30").Lacks("Resend in order")
	const address = "/notifications/resend-in-order?destination=shop"
	confirm := support.Get(address).Expect(http.StatusOK, "Resend 30 notifications in order?", "Out of retries 30")
	form := confirm.Hidden("confirmation")
	server.Exec(`UPDATE notifications SET status = 'delivered' WHERE id = $1`, missed[4])
	miss(t, server, shop, "after the count", 1)

	heard := mend(t, shop, missed[3])
	support.Post(address, form).Expect(http.StatusOK, "Resend 30 notifications to shop in order")
	awaitResult(t, server, 1, "Delivered 28 notifications to shop in order. 1 failed again, and went back to the first retry. "+
		"Skipped 1 that had been delivered, resent or purged in the meantime.")
	if got := heard(); !slices.Equal(got, slices.Delete(missed, 3, 5)) {
		t.Errorf("the shop heard %v", got)
	}
	server.SettleNotifications()
	server.Admin.Send(http.MethodPost, "/destinations/shop/resend", `{"dry_run": true}`).Expect(http.StatusOK, `"count":2`)
}

func TestAResendInOrderHoldsNothingUpAndStopsWhenItCannotGoOn(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t, retryingAfter(time.Millisecond))
	shop := server.OpenShop("shop")
	resend := func(query string, status int, texts ...string) {
		t.Helper()
		server.Client(auth.RoleSupport).Send(http.MethodPost, "/destinations/shop/resend"+query, "").Expect(status, texts...)
	}
	resend("", http.StatusConflict, "no missed notifications to resend to shop")
	missed := miss(t, server, shop, "p", 26)
	resend("?to=2001-01-01", http.StatusConflict, "no missed notifications to resend to shop")
	resend("?form=2001-01-01", http.StatusUnprocessableEntity, "form")
	server.Client(auth.RoleFinance).Send(http.MethodPost, "/destinations/shop/resend", "").Expect(http.StatusForbidden)

	gate := make(chan struct{})
	shop.AnswerWith(func(w http.ResponseWriter, r *http.Request) {
		if slices.Contains(missed, r.Header.Get("Webhook-Id")) {
			select {
			case <-gate:
			case <-t.Context().Done():
			}
			w.WriteHeader(http.StatusBadGateway)
		}
	})
	resend("", http.StatusAccepted, `"count":26`, `"task_id":1`)
	shop.Await(2*26 + 1)
	resend("", http.StatusConflict, "Task 1 is already resending")
	server.As(auth.RoleAdmin).Get("/destinations/shop").Expect(http.StatusOK, "are being resent in order").Lacks("Resend in order")
	enqueue(t, server, credits("new", 1)...)
	expect.Eventually(t, "a new credit has passed the resend", func() bool { return len(server.Notifications(notify.Filter{Status: notify.Delivered})) == 1 })
	close(gate)
	awaitStop(t, server, 1, "Stopped with 0 of 26 delivered, because shop is unavailable. Answered 502 Bad Gateway.")

	server.SettleNotifications()
	shop.Answer(http.StatusGone, "")
	resend("", http.StatusAccepted, `"task_id":2`)
	awaitStop(t, server, 2, "Stopped with 0 of 26 delivered, because shop was paused.")
	resend("", http.StatusConflict, "shop is paused")
	heard := mend(t, shop)
	setPaused(t, server, "shop", false)
	server.SettleNotifications()
	if got := heard(); !slices.Equal(got, missed[:25]) {
		t.Errorf("once resumed, the shop heard %v", got)
	}
}

func TestAQuietDestinationIsProbedAndGetsWhatItMissedByItself(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t, retryingAfter(time.Millisecond))
	shop := server.OpenShop("shop")
	miss(t, server, shop, "of an earlier outage", 1)
	shop.AnswerWith(nil)
	server.Admin.Send(http.MethodPost, "/destinations/shop/ping", "").Expect(http.StatusOK)
	server.Admin.Send(http.MethodPut, "/destinations/shop", fmt.Sprintf(`{"url": %q, "auto_resend": true}`, shop.URL)).Expect(http.StatusOK, `"auto_resend":true`)

	missed := miss(t, server, shop, "p", 7)
	expect.Eventually(t, "a probe has failed", func() bool {
		last := apptest.Must(notify.Get(t.Context(), server.Pool, missed[2]))(t)
		return last.Attempts > 2 && last.Status == notify.Failed
	})
	heard := mend(t, shop)
	expect.Eventually(t, "a resend has started", func() bool { return server.Scalar(`SELECT count(*) FROM tasks WHERE actor = $1`, audit.System) == 1 })
	awaitResult(t, server, 1, "Delivered 4 notifications to shop in order.")
	if got := slices.Compact(heard()); !slices.Equal(got, missed) {
		t.Errorf("the shop heard %v, want %v", got, missed)
	}
}

func TestARecoveryIsNoticedThoughTheOldestNotificationIsAlwaysRefused(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t, retryingAfter(time.Millisecond))
	shop := server.OpenShop("shop")
	missed := miss(t, server, shop, "p", 5)
	heard := mend(t, shop, missed[0])
	server.Exec(`UPDATE destinations SET auto_resend = true`)
	expect.Eventually(t, "the others have arrived", func() bool { return len(heard()) >= 4 })
	if got := heard(); !slices.Equal(got, missed[1:]) {
		t.Errorf("the shop heard %v, want %v", got, missed[1:])
	}
}

func TestAResendLeavesOutTheProbesThatAreUnderWay(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t, retryingAfter(time.Millisecond))
	shop := server.OpenShop("shop")
	missed := miss(t, server, shop, "p", 4)
	gate := make(chan struct{})
	shop.AnswerWith(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Webhook-Id") == missed[1] {
			select {
			case <-gate:
			case <-t.Context().Done():
			}
		}
	})
	server.Exec(`UPDATE destinations SET auto_resend = true`)
	expect.Eventually(t, "the resend is queued", func() bool { return server.Scalar(`SELECT count(*) FROM notifications WHERE resends > 0`) > 0 })
	close(gate)
	awaitResult(t, server, 1, "Delivered 1 notification to shop in order.")
}

func TestARecoveryBringsDistantRetriesForwardButNotForEver(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t, retryingAfter(time.Hour))
	shop := server.OpenShop("shop", resendingByItself)
	shop.Answer(http.StatusInternalServerError, "")
	enqueue(t, server, credits("p", 3)...)
	expect.Eventually(t, "all wait for a retry", func() bool { return server.Scalar(`SELECT count(*) FROM notifications WHERE tries = 1`) == 3 })
	all := server.Notifications(notify.Filter{})
	server.Exec(`UPDATE notifications SET resends = 2 WHERE id = $1`, all[2].ID)

	heard := mend(t, shop, all[2].ID)
	server.Admin.Send(http.MethodPost, "/destinations/shop/ping", "").Expect(http.StatusOK)
	awaitResult(t, server, 1, "Delivered 2 notifications to shop in order. 1 failed again, and went back to the first retry.")
	if got := heard(); !slices.Equal(got, []string{all[0].ID, all[1].ID}) {
		t.Errorf("the shop heard %v", got)
	}
	server.Admin.Send(http.MethodPost, "/destinations/shop/ping", "").Expect(http.StatusOK)
	if started := server.Scalar(`SELECT count(*) FROM tasks`); started != 1 {
		t.Errorf("a notification that is always refused has started %d resends", started)
	}
}

func TestABlipIsLeftToItsRetry(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t, retryingAfter(50*time.Second))
	shop := server.OpenShop("shop", resendingByItself)
	shop.Answer(http.StatusInternalServerError, "")
	enqueue(t, server, credits("p", 1)...)
	expect.Eventually(t, "it waits for a retry", func() bool { return only(t, server).Attempts == 1 })
	shop.AnswerWith(nil)
	server.Admin.Send(http.MethodPost, "/destinations/shop/ping", "").Expect(http.StatusOK)
	server.Admin.Get("/destinations/shop").Expect(http.StatusOK, `"failures":0`)
	if started := server.Scalar(`SELECT count(*) FROM tasks`); started != 0 {
		t.Errorf("%d resends were started", started)
	}
}

func TestA410PausesTheDestinationAndLosesNothing(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop, admin := server.OpenShop("shop"), server.As(auth.RoleAdmin)
	shop.Answer(http.StatusGone, "")
	server.Admin.Send(http.MethodPost, "/destinations/shop/ping", "").Expect(http.StatusOK, `"code":410`)
	server.Admin.Get("/destinations/shop").Expect(http.StatusOK, `"paused":false`)

	enqueue(t, server, credits("p", 100)...)
	expect.Eventually(t, "its sender has stopped", func() bool {
		return server.Scalar(`SELECT count(*) FROM destinations WHERE paused AND leased_until < now()`) == 1
	})
	if sent := len(shop.Heard()) - 1; sent > 32 {
		t.Errorf("%d were sent, which is more than were under way at the first 410", sent)
	}
	if kept := server.Scalar(`SELECT count(*) FROM notifications WHERE status = 'pending' AND tries = 0`); kept != 100 {
		t.Errorf("%d have all their retries left", kept)
	}
	if logged := server.Scalar(`SELECT count(*) FROM audit_entries WHERE actor = 'system' AND reason = 'It answered 410 Gone.'`); logged != 1 {
		t.Errorf("the pause is in the audit log %d times", logged)
	}
	admin.Get("/destinations/shop").Expect(http.StatusOK, "It answered 410 Gone at", "Resume")
	admin.Get("/notifications").Expect(http.StatusOK, "shop responded with 410 Gone, so it is paused")
	put := func(fields string) string { return fmt.Sprintf(`{"url": %q%s}`, shop.URL, fields) }
	server.Admin.Send(http.MethodPut, "/destinations/shop", put(``)).Expect(http.StatusOK, `"paused":true`, `"gone_at":"2`)

	shop.AnswerWith(nil)
	server.Admin.Send(http.MethodPut, "/destinations/shop", put(`, "paused": false`)).Expect(http.StatusOK, `"gone_at":null`)
	server.SettleNotifications()
	if delivered := server.Notifications(notify.Filter{Status: notify.Delivered}); len(delivered) != 100 {
		t.Errorf("%d were delivered after resuming", len(delivered))
	}
	setPaused(t, server, "shop", true)
	admin.Get("/destinations/shop").Expect(http.StatusOK, "Paused").Lacks("410")
}

func TestA410FromAReplacedURLPausesNothing(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop, successor, moved := server.OpenShop("shop"), openHandler(t, acceptAll), make(chan struct{})
	shop.AnswerWith(func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-moved:
		case <-r.Context().Done():
		}
		w.WriteHeader(http.StatusGone)
	})
	enqueue(t, server, credits("p", 1)...)
	shop.Await(1)
	server.Admin.Send(http.MethodPut, "/destinations/shop", fmt.Sprintf(`{"url": %q}`, successor.URL)).Expect(http.StatusOK)
	close(moved)
	successor.await(1)
	server.Admin.Get("/destinations/shop").Expect(http.StatusOK, `"paused":false`)
}
