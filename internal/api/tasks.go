package api

import (
	"net/http"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/tasks"
)

// Tasks serves /tasks.
type Tasks struct {
	Tasks *tasks.Service
}

// Routes lists the operations.
func (t Tasks) Routes() []Route {
	return []Route{
		{Pattern: "GET /tasks", Permission: auth.Read, Handler: t.list},
		{Pattern: "GET /tasks/{id}", Permission: auth.Read, Handler: t.get},
		{Pattern: "POST /tasks/{id}/cancel", Permission: auth.Read, Handler: t.cancel},
	}
}

type taskShape struct {
	ID         int64        `json:"id"`
	Kind       string       `json:"kind"`
	Title      string       `json:"title"`
	Actor      audit.Actor  `json:"actor"`
	Status     tasks.Status `json:"status"`
	Done       int64        `json:"done"`
	Total      int64        `json:"total"`
	Result     string       `json:"result"`
	Link       string       `json:"link"`
	Error      string       `json:"error"`
	CreatedAt  time.Time    `json:"created_at"`
	FinishedAt *time.Time   `json:"finished_at"`
}

func shapeTask(t tasks.Task) taskShape {
	return taskShape{
		ID: t.ID, Kind: t.Kind, Title: t.Title, Actor: t.Actor, Status: t.Status, Done: t.Done, Total: t.Total,
		Result: t.Result.Sentence, Link: t.Result.Link, Error: t.Error, CreatedAt: t.CreatedAt.UTC(), FinishedAt: timeInUTC(t.FinishedAt),
	}
}

func (t Tasks) list(r *Request) error {
	request, err := listing.ParseRequest(r.URL.Query())
	if err != nil {
		return err
	}
	page, err := t.Tasks.ListFor(r.Context(), r.Principal, request)
	if err != nil {
		return err
	}
	return WriteList(r, page, shapeTask)
}

func (t Tasks) get(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	task, err := t.Tasks.GetFor(r.Context(), r.Principal, id)
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, shapeTask(task))
}

func (t Tasks) cancel(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	if err := t.Tasks.CancelFor(r.Context(), r.Principal, id); err != nil {
		return err
	}
	return t.get(r)
}
