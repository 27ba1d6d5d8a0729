package dashboard

import (
	"context"
	"errors"
	"strings"

	"tallyhook/internal/audit"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/tasks"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

// startConfirmed answers a templates.ConfirmBulkPage. A refusal leads back to that page, which counts again.
func startConfirmed(confirm func(ctx context.Context, actor audit.Actor, confirmationID string) (tasks.Task, error)) func(*Request) error {
	return func(r *Request) error {
		task, err := confirm(r.Context(), r.Actor(), r.Field(templates.ConfirmationField))
		if err != nil {
			return r.refuseConfirmed(r.URL.RequestURI(), err)
		}
		return r.Redirect(templates.TaskAddress(task.ID))
	}
}

// refuseConfirmed is Refuse, except that a confirmation that was used before leads to the task that it started.
func (r *Request) refuseConfirmed(address string, err error) error {
	if used, ok := errors.AsType[*tasks.UsedError](err); ok {
		return r.Inform(templates.TaskAddress(used.Task.ID), used.Error())
	}
	return r.Refuse(address, err)
}

// refuseBulkFilter leads from a confirmation whose filter has a mistake to its list, which marks the field.
func (r *Request) refuseBulkFilter(list string, err error) error {
	if fault.FieldOf(err) == "" {
		return r.Refuse(list, err)
	}
	return r.Redirect(kit.Address(list, r.URL.Query()))
}

// listBefore is Back for a confirmation, which the user comes to from itself once it has expired.
func (r *Request) listBefore(fallback string) string {
	if from := r.Back(fallback); !strings.HasPrefix(from, r.URL.Path) {
		return from
	}
	return fallback
}
