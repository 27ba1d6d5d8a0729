package api

import (
	"net/http"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/tasks"
	"tallyhook/internal/views"
)

// Tasks serves /tasks.
type Tasks struct {
	Tasks *tasks.Service
}

// Routes lists the operations.
func (t Tasks) Routes() []Route {
	return []Route{
		{
			Pattern: "GET /tasks", Permission: auth.Read, ID: "listTasks",
			Summary: "List this token's background tasks, or everyone's for an admin",
			Handler: Returns(http.StatusOK, "One page, newest first.", t.list).paged(),
		},
		{
			Pattern: "GET /tasks/{id}", Permission: auth.Read, ID: "getTask",
			Summary: "Get a task's progress and result",
			Handler: Returns(http.StatusOK, "The task.", t.get),
		},
		{
			Pattern: "POST /tasks/{id}/cancel", Permission: auth.Read, ID: "cancelTask",
			Summary: "Stop a task; what it has done stays done",
			Handler: Returns(http.StatusOK, "The cancelled task.", t.cancel),
		},
	}
}

// Task is a piece of background work.
type Task struct {
	ID         int64        `json:"id"`
	Kind       string       `json:"kind"`
	Title      string       `json:"title"`
	Actor      audit.Actor  `json:"actor"`
	Status     tasks.Status `json:"status"`
	Done       int64        `json:"done"`
	Total      int64        `json:"total" doc:"0 while it is unknown."`
	Result     string       `json:"result"`
	Link       string       `json:"link" doc:"The path of a page or a download, or empty."`
	Error      string       `json:"error"`
	CreatedAt  time.Time    `json:"created_at"`
	FinishedAt *time.Time   `json:"finished_at"`
	ExpiresAt  *time.Time   `json:"expires_at" doc:"When the file behind the link is deleted. Null if there is none."`
	Expired    bool         `json:"expired" doc:"Whether the result was a file that has since been deleted. The link is then empty."`
}

func taskOf(t tasks.Task) Task {
	return Task{
		ID: t.ID, Kind: t.Kind, Title: t.Title, Actor: t.Actor, Status: t.Status, Done: t.Done, Total: t.Total,
		Result: t.Sentence, Link: t.Link, Error: t.Error, CreatedAt: t.CreatedAt.UTC(), FinishedAt: views.UTC(t.FinishedAt),
		ExpiresAt: views.UTC(t.ExpiresAt), Expired: t.Expired(),
	}
}

func (t Tasks) list(r *Request) (Page[Task], error) {
	request, err := listing.ParseRequest(r.URL.Query())
	if err != nil {
		return Page[Task]{}, err
	}
	page, err := t.Tasks.ListFor(r.Context(), r.Principal, request)
	return PageOf(page, taskOf), err
}

func (t Tasks) get(r *Request) (Task, error) {
	id, err := r.ID()
	if err != nil {
		return Task{}, err
	}
	task, err := t.Tasks.GetFor(r.Context(), r.Principal, id)
	return taskOf(task), err
}

func (t Tasks) cancel(r *Request) (Task, error) {
	id, err := r.ID()
	if err != nil {
		return Task{}, err
	}
	if err := t.Tasks.CancelFor(r.Context(), r.Principal, id); err != nil {
		return Task{}, err
	}
	return t.get(r)
}
