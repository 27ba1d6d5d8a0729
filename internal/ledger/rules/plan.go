package rules

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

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
	FirstApprover string
}

// Plan says what Approve would do. It approves in a copy of the book, so the two cannot differ.
func (b *Book) Plan(m *Mismatch, proof Evidence, orderID string) (Plan, error) {
	trial := b.clone()
	effects, err := trial.Approve(trial.mismatches[m.key()], proof, Approval{OrderID: orderID})
	if err != nil {
		return Plan{}, err
	}
	plan := Plan{
		Effects:        effects,
		Digest:         fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", m.Fingerprint, orderID, effects))),
		NeedsTwoAdmins: slices.ContainsFunc(stakes(m, trial.entries), b.policies.SecondApproval.exceeded),
	}
	if plan.Digest == m.AgreedPlan {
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

// CheckApprover refuses an approval that cannot count as one of two.
func (b *Book) CheckApprover(m *Mismatch, proof Evidence, plan Plan, actor string) error {
	if m.FirstApprover != "" && m.FirstApprover != actor && plan.FirstApprover == "" {
		if agreed, err := b.Plan(m, proof, m.LinkedOrder); err == nil && agreed.FirstApprover != "" {
			return fault.New(fault.Conflict, "%s approved something else, and both of you must agree to the same: %s",
				m.FirstApprover, strings.Join(agreed.Effects, " "))
		}
	}
	switch {
	case !plan.NeedsTwoAdmins:
		return nil
	case strings.HasPrefix(actor, "token:"):
		return fault.New(fault.Forbidden, "This amount needs two admins, each signed in. An API token cannot be one of them.")
	case plan.FirstApprover == actor:
		return fault.New(fault.Conflict, "You have already approved this. A different admin must agree.")
	}
	return nil
}
