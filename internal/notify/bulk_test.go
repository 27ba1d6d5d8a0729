package notify_test

import (
	"fmt"
	"net/http"
	"testing"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/notify"
	"tallyhook/internal/tasks"
)

func startResend(server *apptest.Server, query, body string, count int) int64 {
	var reply struct {
		TaskID int64 `json:"task_id"`
	}
	server.Admin.Send(http.MethodPost, "/notifications/resend"+query, body).Expect(http.StatusAccepted, fmt.Sprintf(`"count":%d,`, count)).Decode(&reply)
	return reply.TaskID
}

func awaitResult(t *testing.T, server *apptest.Server, id int64, want string) {
	t.Helper()
	var task tasks.Task
	expect.Eventually(t, "the task has finished", func() bool {
		task = apptest.Must(tasks.Get(t.Context(), server.Pool, id))(t)
		return task.Finished()
	})
	if task.Sentence != want || task.Done != task.Total {
		t.Errorf("the task ended as %+v", task)
	}
}

func TestBulkResendByFilterAndByIDs(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop, other := server.OpenShop("shop"), server.OpenShop("other")
	enqueue(t, server, credits("p", 1100)...)
	server.SettleNotifications()

	for _, vague := range [][2]string{{"", ""}, {"?staus=failed", ""}, {"", `{"ids": []}`}, {"?status=failed", `{"ids": ["msg_1"]}`}} {
		server.Admin.Send(http.MethodPost, "/notifications/resend"+vague[0], vague[1]).Expect(http.StatusUnprocessableEntity, "in one way")
	}
	server.Admin.Send(http.MethodPost, "/notifications/resend?status=failed", "").Expect(http.StatusConflict, "nothing to resend")
	server.Admin.Send(http.MethodPost, "/notifications/resend", `{"all": true, "dry_run": true}`).Expect(http.StatusOK, `"count":2200`)

	awaitResult(t, server, startResend(server, "?destination=shop&status=delivered", "", 1100), "Queued 1100 notifications to be sent again.")
	server.SettleNotifications()
	expectEachOnce(t, other, 1100)
	if twice := server.Scalar(`SELECT count(*) FROM notifications WHERE attempts = 2`); twice != 1100 || len(shop.Heard()) != 2200 {
		t.Errorf("%d were sent twice, in %d requests", twice, len(shop.Heard()))
	}

	check(t, server.Notify.Remove(t.Context(), audit.System, "other"))
	ids := fmt.Sprintf(`{"ids": [%q, %q, "msg_unknown"]}`, shop.Heard()[0].ID, other.Heard()[0].ID)
	awaitResult(t, server, startResend(server, "", ids, 2),
		"Queued 1 notification to be sent again. Skipped 1 whose destination was removed or whose body was purged.")
}

func TestABulkResendKeepsPaceWithTheAppSoCancelStopsIt(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	shop := server.OpenShop("shop")
	enqueue(t, server, credits("p", 1500)...)
	server.SettleNotifications()
	release := hold(t, shop)
	id := startResend(server, "", `{"all": true}`, 1500)
	shop.Await(1501)
	if pending := len(server.Notifications(notify.Filter{Status: notify.Pending})); pending != 1000 {
		t.Errorf("%d are queued ahead of a new credit", pending)
	}
	check(t, server.Tasks.Cancel(t.Context(), audit.System, id))
	release()
	server.SettleNotifications()
	if resent := server.Scalar(`SELECT count(*) FROM notifications WHERE resends > 0`); resent != 1000 {
		t.Errorf("%d were resent", resent)
	}
}
