package mismatches

import (
	"cmp"
	"context"
	"fmt"

	"tallyhook/internal/audit"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/fault"
)

// NothingToResend explains a not_fulfilled mismatch whose payment has no notification that can be sent again.
const NothingToResend = "No destination was notified of this credit, or the notifications are no longer stored. Fulfil the order in the shop manually."

// Resend tells the merchant's app again of the credit behind an open not_fulfilled mismatch, which stays open until the order changes.
func (s *Service) Resend(ctx context.Context, actor audit.Actor, id int64) ([]notify.Notification, error) {
	stored, err := ledger.GetMismatch(ctx, s.pool, id)
	if err != nil {
		return nil, err
	}
	if stored.Kind != rules.NotFulfilled {
		return nil, fault.New(fault.Conflict, "Mismatch %d is of the kind %s. Only not_fulfilled offers a resend.", id, stored.Kind)
	}
	// The order may have been fulfilled a moment ago, before its mismatch has cleared.
	book, err := s.ledger.ReadBook(ctx, s.pool, scopeOf(stored, ""))
	if err != nil {
		return nil, err
	}
	if _, err := book.Recheck(book.Decide(stored, rules.ViaCheck), rules.Evidence{}); err != nil {
		return nil, err
	}
	resent, err := s.ledger.ResendCredit(ctx, actor, stored.Key)
	if len(resent) == 0 {
		return nil, cmp.Or(err, fault.New(fault.Conflict, NothingToResend))
	}
	done := snapshot{Mismatch: stored.State, Summary: stored.Summary}
	for _, n := range resent {
		done.Effects = append(done.Effects, fmt.Sprintf("Resend %s to %s.", n.Type, n.Destination))
	}
	return resent, cmp.Or(audit.Record(ctx, s.pool, audit.Action{Actor: actor, Name: "mismatch.resend", Subject: ledger.MismatchSubject(id), After: done}), err)
}
