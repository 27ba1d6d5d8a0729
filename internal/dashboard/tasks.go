package dashboard

import (
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/tasks"
	"tallyhook/web/templates"
)

// TaskPages show background work.
type TaskPages struct {
	Tasks *tasks.Service
}

// Routes lists the pages.
func (p TaskPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /tasks", Permission: auth.Read, Handler: Filtered(p.list)},
		{Pattern: "GET /tasks/{id}", Permission: auth.Read, Handler: p.show},
		{Pattern: "POST /tasks/{id}/cancel", Permission: auth.Read, Handler: p.cancel},
	}
}

func (p TaskPages) list(r *Request) error {
	request, err := listing.ParseRequest(r.URL.Query())
	if err != nil {
		return err
	}
	page, err := p.Tasks.ListFor(r.Context(), r.Principal, request)
	if err != nil {
		return err
	}
	return r.Render(templates.TasksPage(page))
}

func (p TaskPages) show(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	task, err := p.Tasks.GetFor(r.Context(), r.Principal, id)
	if err != nil {
		return err
	}
	return r.Render(templates.TaskPage(task))
}

func (p TaskPages) cancel(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	if err := p.Tasks.CancelFor(r.Context(), r.Principal, id); err != nil {
		return r.Refuse(r.Back("/tasks"), err)
	}
	return r.Done(templates.TaskAddress(id), "The task is cancelled. What it had already saved is kept.")
}
