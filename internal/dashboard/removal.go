package dashboard

import (
	"context"
	"strconv"
	"strings"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

// removal serves the page that removes a source or a destination, and its form.
type removal struct {
	plan   func(ctx context.Context, name string) (templates.Removal, error)
	remove func(ctx context.Context, actor audit.Actor, name string, ifMatch ...string) error
	// list is where a removal leads, and doneFormat, which takes the name, is what that page then says.
	list, doneFormat string
}

func (m removal) ask(r *Request) error {
	plan, err := m.plan(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return r.Render(templates.RemovalPage(plan))
}

func (m removal) confirm(r *Request) error {
	plan, err := m.plan(r.Context(), r.PathValue("name"))
	if err != nil {
		return r.Refuse(m.list, err)
	}
	for _, leftover := range plan.Leftovers {
		// The page has no field for a count of zero. Without the checkbox, a busy source could never be removed.
		if shown, _ := strconv.ParseInt(r.Field(leftover.Field), 10, 64); leftover.Count > shown && !r.Checked(templates.DespiteMoreField) {
			more := fault.New(fault.Conflict, "Nothing was removed, because %s has more unfinished work than when you opened this page. Check it, and confirm again.", plan.Name)
			return r.RenderProblem(more, templates.RemovalPage(plan))
		}
	}
	err = m.remove(r.Context(), r.Actor(), plan.Name, strings.Fields(r.Field(kit.ETagField))...)
	if fault.KindOf(err) == fault.Stale {
		changed := fault.New(fault.Stale, "Nothing was removed, because the settings of %s have changed since you opened this page. Check them, and confirm again.", plan.Name)
		return r.RenderProblem(changed, templates.RemovalPage(plan))
	}
	if err != nil {
		return r.Refuse(m.list, err)
	}
	return r.Done(m.list, m.doneFormat, plan.Name)
}
