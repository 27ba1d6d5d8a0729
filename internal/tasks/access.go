package tasks

import (
	"context"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
)

// A title or a result can quote what another role may not read, so only an
// admin sees and cancels the tasks of others.
func overseesAll(principal auth.Principal) bool { return principal.Can(auth.ReadAudit) }

// ListFor returns the tasks that principal may see.
func (s *Service) ListFor(ctx context.Context, principal auth.Principal, request listing.Request) (listing.Page[Task], error) {
	var starter audit.Actor
	if !overseesAll(principal) {
		starter = principal.Actor()
	}
	return List(ctx, s.pool, starter, request)
}

// GetFor returns a task if principal may see it.
func (s *Service) GetFor(ctx context.Context, principal auth.Principal, id int64) (Task, error) {
	task, err := Get(ctx, s.pool, id)
	if err == nil && task.Actor != principal.Actor() && !overseesAll(principal) {
		return Task{}, fault.New(fault.Forbidden, "Someone else started task %d. Only they and admins may see or cancel it.", id)
	}
	return task, err
}

// CancelFor cancels a task if principal may see it.
func (s *Service) CancelFor(ctx context.Context, principal auth.Principal, id int64) error {
	if _, err := s.GetFor(ctx, principal, id); err != nil {
		return err
	}
	return s.Cancel(ctx, principal.Actor(), id)
}

// checkRights returns a Forbidden fault once the actor of a task could no longer start it.
func (s *Service) checkRights(ctx context.Context, progress *Progress, kind string) error {
	permission := s.kinds[kind].permission
	if permission == "" {
		return nil
	}
	err := auth.CheckRights(ctx, s.pool, progress.Actor, permission)
	if fault.KindOf(err) == fault.Forbidden {
		return fault.New(fault.Forbidden, "The task was stopped, because %s What it had done stays done.", fault.Message(err))
	}
	return err
}
