package dashboard_test

import (
	"net/http"
	"net/url"
	"regexp"
	"testing"

	"github.com/tidwall/gjson"

	"tallyhook/internal/auth"
	"tallyhook/internal/dev/apitest"
	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
)

func TestTasksAreForTheirStarterAndAdmins(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	email, password := server.User(auth.RoleSupport)
	starter, finance, admin := dashboardtest.NewVisitor(t, server.URL), server.As(auth.RoleFinance), server.As(auth.RoleAdmin)
	starter.SignIn(email, password)
	// Tasks that another server is in the middle of.
	server.Exec(`
		INSERT INTO tasks (kind, title, actor, params, fingerprint, status, done, total, heartbeat_at)
		SELECT 'delivery.replay_all', 'Replay ' || n, $1, '{}', int4send(n), 'running', 1200, 4000, now() + interval '1 hour'
		FROM generate_series(1, 2) n`, email)

	expectInMarkup(t, starter.Get("/tasks/1").Expect(http.StatusOK, "1,200 of 4,000", "Cancel the task"), true, "data-live")
	starter.Get("/tasks").Expect(http.StatusOK, "Replay 1", "Replay 2")
	admin.Get("/tasks").Expect(http.StatusOK, "Replay 1", email)
	finance.Get("/tasks").Expect(http.StatusOK, "No tasks yet")
	finance.Get("/tasks/1").Expect(http.StatusForbidden)
	finance.Post("/tasks/1/cancel", nil).Expect(http.StatusOK, "Someone else started task 1.")
	server.Client(auth.RoleSupport).Send(http.MethodPost, "/tasks/1/cancel", "").Expect(http.StatusForbidden)
	server.Admin.Get("/tasks/1").Expect(http.StatusOK, `"status":"running"`, `"done":1200`)

	expectInMarkup(t, starter.Post("/tasks/1/cancel", nil).Expect(http.StatusOK, "Cancelled after 1,200 rows."), false, "data-live")
	server.Admin.Send(http.MethodPost, "/tasks/2/cancel", "").Expect(http.StatusOK, `"status":"cancelled"`)
	server.Admin.Get("/tasks?limit=1").Expect(http.StatusOK, `"title":"Replay 2"`)
}

func TestATokenInheritsNothingWithItsName(t *testing.T) {
	t.Parallel()
	server := apptest.Start(t)
	admin := server.As(auth.RoleAdmin)
	server.Connect("main", "mercanpay").Send(apptest.Paid("inv_1", "A-1", "20.00", "USD"))
	create := func(days string) *apitest.Client {
		page := admin.Post("/tokens", url.Values{"name": {"helpdesk"}, "role": {"support"}, "days": {days}}).Expect(http.StatusOK, "Copy the token")
		return apitest.NewClient(t, server.URL, regexp.MustCompile(`thk_\w+`).FindString(page.Text()))
	}
	replay := func(client *apitest.Client, actor string) (path string) {
		reply := client.Send(http.MethodPost, "/deliveries/replay?source=main", "").Expect(http.StatusAccepted, `"actor":"`+actor+`"`)
		return "/tasks/" + gjson.Get(reply.Body, "id").String()
	}
	firstTask := replay(create(""), "token:helpdesk")
	admin.Post("/tokens/1/revoke", nil).Expect(http.StatusOK, "is revoked")

	second := create("7")
	second.Get("/tasks").Expect(http.StatusOK, `"data":[]`)
	second.Get(firstTask).Expect(http.StatusForbidden)
	second.Send(http.MethodPost, firstTask+"/cancel", "").Expect(http.StatusForbidden)
	second.Get(replay(second, "token:helpdesk (id 2)")).Expect(http.StatusOK)
	admin.Get("/audit?actor=token:helpdesk").Expect(http.StatusOK, "task 1").Lacks("task 2")
	admin.Get("/audit?actor="+url.QueryEscape("token:helpdesk (id 2)")).Expect(http.StatusOK, "task 2").Lacks("task 1")
	admin.Get("/audit?subject="+url.QueryEscape("token helpdesk (id 2)")).Expect(http.StatusOK, "expires_at: ")

	admin.Get("/tokens").Expect(http.StatusOK, "Expires soon")
	server.Exec(`UPDATE api_tokens SET expires_at = '2020-01-02T03:04:05Z' WHERE id = 2`)
	second.Get("/tasks").Expect(http.StatusUnauthorized, "This API token expired at 2020-01-02T03:04:05Z")
	create("0").Get("/tasks").Expect(http.StatusOK, `"data":[]`)
	second.Get("/tasks").Expect(http.StatusUnauthorized, "expired")
	admin.Get("/tokens").Expect(http.StatusOK, "Expired", "Revoked", "helpdesk (id 3)").Lacks("Expires soon")
	for _, days := range []string{"-1", "3651", "soon"} {
		admin.Post("/tokens", url.Values{"name": {"shop"}, "role": {"orders"}, "days": {days}}).Expect(http.StatusUnprocessableEntity, "1 to 3650 days")
	}
	admin.Post("/tokens", url.Values{"name": {"helpdesk (id 2)"}, "role": {"orders"}}).Expect(http.StatusUnprocessableEntity, "cannot end in (id 2)")
}
