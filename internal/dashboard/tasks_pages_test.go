package dashboard_test

import (
	"net/http"
	"testing"

	"tallyhook/internal/auth"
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
