package ledger

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"tallyhook/internal/audit"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
)

// Plan is what approving a mismatch would do.
type Plan struct {
	// Effects are sentences for people.
	Effects []string
	// Digest stands for the facts, the linked order and the effects together.
	Digest         string
	NeedsTwoAdmins bool
	// FirstApprover has already agreed to exactly this.
	FirstApprover audit.Actor
}

// Preview says what approving an open mismatch would do now, without asking the
// provider. orderID, if set, is the order to link the payment to.
func (s *Service) Preview(ctx context.Context, stored *Mismatch, orderID string) (Plan, error) {
	orderID = strings.TrimSpace(orderID)
	b, err := s.loadBook(ctx, s.pool, stored.scope(orderID))
	if err != nil {
		return Plan{}, err
	}
	m := b.mismatches[stored.key()]
	if err := m.mustBeOpen(); err != nil {
		return Plan{}, err
	}
	proof, err := b.recheck(m, evidence{})
	if err != nil {
		return Plan{}, err
	}
	return s.plan(b, m, proof, orderID)
}

// plan approves in a copy of the book, so that what it says is what the rules do.
func (s *Service) plan(b *book, m *Mismatch, proof evidence, orderID string) (Plan, error) {
	trial := b.clone()
	effects, err := trial.approve(trial.mismatches[m.key()], proof, Decision{OrderID: orderID})
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{
		Effects:        effects,
		Digest:         fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", m.Fingerprint, orderID, effects))),
		NeedsTwoAdmins: slices.ContainsFunc(stakes(m, trial.entries), s.options.SecondApproval.exceeded),
	}
	if plan.Digest == m.agreedPlan {
		plan.FirstApprover = m.FirstApprover
	}
	return plan, nil
}

// stakes are the sums that an approval touches. A small price may settle a large
// order or replace a large credit, and one entry may free another payment.
func stakes(m *Mismatch, entries []*Entry) []payment.Money {
	sums := []payment.Money{m.Money}
	if m.Kind == WrongAmount || m.Kind == WrongCurrency {
		sums = append(sums, m.Ours.Price)
	}
	for _, entry := range entries {
		sums = append(sums, entry.Money)
	}
	return sums
}

// mayApprove refuses an approval that cannot count as one of two.
func (s *Service) mayApprove(b *book, m *Mismatch, proof evidence, plan Plan, actor audit.Actor) error {
	if m.FirstApprover != "" && m.FirstApprover != actor && plan.FirstApprover == "" {
		if agreed, err := s.plan(b, m, proof, m.LinkedOrder); err == nil && agreed.FirstApprover != "" {
			return fault.New(fault.Conflict, "%s approved something else, and both of you must agree to the same: %s",
				m.FirstApprover, strings.Join(agreed.Effects, " "))
		}
	}
	switch {
	case !plan.NeedsTwoAdmins:
		return nil
	case strings.HasPrefix(string(actor), "token:"):
		return fault.New(fault.Forbidden, "This amount needs two admins, each signed in. An API token cannot be one of them.")
	case plan.FirstApprover == actor:
		return fault.New(fault.Conflict, "You have already approved this. A different admin must agree.")
	}
	return nil
}

// clone returns a book with the same rows and no pending changes.
func (b *book) clone() *book {
	copied := &book{
		now: b.now, sources: b.sources, origin: b.origin, orders: b.orders, announced: map[int]*Entry{},
		payments: map[Key]*Payment{}, byOrder: map[string][]*Payment{}, mismatches: map[mismatchKey]*Mismatch{},
	}
	for key, p := range b.payments {
		copied.payments[key] = new(*p)
	}
	for orderID, payments := range b.byOrder {
		for _, p := range payments {
			copied.byOrder[orderID] = append(copied.byOrder[orderID], copied.payments[p.Key])
		}
	}
	for key, m := range b.mismatches {
		copied.mismatches[key] = new(*m)
	}
	return copied
}
