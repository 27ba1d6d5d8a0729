package rules

import (
	"time"

	"tallyhook/internal/platform/fault"
)

// Decide returns the book's own copy of a stored mismatch, and attributes the changes that follow to it.
// via is ViaApproval for an admin's decision, and ViaCheck for a re-check that decides nothing.
func (b *Book) Decide(stored *Mismatch, via Via) *Mismatch {
	m := b.mismatches[stored.key()]
	b.origin = origin{via: via, mismatchID: m.ID}
	return m
}

// Dismiss closes a mismatch and describes the effects. A payment that only the provider's word was holding is credited.
func (b *Book) Dismiss(m *Mismatch, dismissal Approval) []string {
	firstEntry, firstMessage := len(b.entries), len(b.messages)
	b.close(m, Dismissed, dismissal.Actor, dismissal.Reason)
	m.FirstApprover = dismissal.Plan.FirstApprover
	p := b.payments[m.Key]
	if m.Against == AgainstProvider && p != nil && p.Standing == Held {
		b.origin.decided = true
		b.resettle(p)
	}
	effects := b.describe(m, b.entries[firstEntry:], b.messages[firstMessage:])
	if p != nil && (p.Standing == Held || p.Standing == Waiting) {
		effects = append(effects, "The payment stays uncredited.")
	}
	return effects
}

// Reopen puts a dismissed or cleared mismatch back in the queue, and describes the effects.
func (b *Book) Reopen(m *Mismatch) ([]string, error) {
	if m.State != Dismissed && m.State != Cleared {
		return nil, fault.New(fault.Conflict, "Mismatch %d is %s. Only a dismissed or cleared one can be reopened.", m.ID, m.State)
	}
	wasDismissed := m.State == Dismissed
	m.State, m.ClosedAt, m.ClosedBy, m.Reason = Open, time.Time{}, "", ""
	m.forgetApproval()
	b.changedMismatches.add(m)
	// A cleared one is left as it was found, since the admin doubts what cleared it.
	if wasDismissed {
		// Whatever the re-check finds shows in the mismatch itself.
		_, _ = b.Recheck(m, Evidence{})
	}
	return b.describe(m, b.entries, b.messages), nil
}

// Flag asks an admin to look at a payment of the book. changed is false when the same flag was raised before.
func (b *Book) Flag(key Key, actor, reason string) (m *Mismatch, changed bool) {
	p := b.payments[key]
	b.origin = origin{via: ViaStaff}
	m = b.raise(p.mismatch(Flagged, AgainstStaff, p.side(), p.reportedSide(), "Flagged by %s: %s", actor, reason))
	return m, b.changedMismatches.seen[m]
}

// CheckOpen fails unless the mismatch still needs a decision.
func (m *Mismatch) CheckOpen() error {
	switch m.State {
	case Open:
		return nil
	case Approved, Dismissed:
		return fault.New(fault.Conflict, "Mismatch %d was already %s by %s.", m.ID, m.State, m.ClosedBy)
	default:
		return fault.New(fault.Conflict, "Mismatch %d is %s and needs no decision. %s", m.ID, m.State, m.Reason)
	}
}

// FactsChanged is the refusal of a decision that was made on other facts than the mismatch now has.
func (m *Mismatch) FactsChanged() error {
	return fault.New(fault.Conflict, "The facts of mismatch %d have changed, so nothing was decided. Now: %s", m.ID, m.Summary)
}
