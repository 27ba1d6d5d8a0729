package templates

import (
	"github.com/a-h/templ"

	"tallyhook/internal/ledger/rules"
	"tallyhook/web/templates/kit"
)

func mismatchPayoutTitle(problem rules.PayoutProblem) string {
	return map[rules.PayoutProblem]string{
		rules.PayoutUnbalanced: "Payout does not add up", rules.PayoutFailed: "Payout failed", rules.PayoutOverdue: "Payout overdue",
	}[problem]
}

// mismatchPayoutAdvice says what to do about a payout's mismatch, and how it clears without a decision.
func mismatchPayoutAdvice(m *rules.Mismatch) string {
	switch _, problem := m.Payout(); problem {
	case rules.PayoutUnbalanced:
		return "Compare its movements with the provider's own report. This clears automatically if a later run finds that they add up."
	case rules.PayoutFailed:
		return "Check the bank details at the provider. If the money had reached the bank, this clears once finance matches the line that took it back."
	default:
		return "This clears automatically once the payout is matched to a bank line. If the bank has none, ask it to trace the payout."
	}
}

func mismatchPayoutComparison(m *rules.Mismatch) templ.Component {
	differs := m.Differences()
	if _, problem := m.Payout(); problem == rules.PayoutUnbalanced {
		return kit.Comparison("The payout", "Its movements", kit.Compared{Label: "Amount", Left: kit.Money(m.Ours.Price), Right: kit.Money(m.Theirs.Price), Differs: differs.Amount})
	}
	return kit.Comparison("The payout", "The bank",
		kit.Compared{Label: "State", Left: kit.Text(mismatchSideState(m.Ours)), Right: kit.Text(mismatchSideState(m.Theirs)), Differs: differs.State},
		kit.Compared{Label: "Amount", Left: kit.Money(m.Ours.Price), Right: kit.None()})
}

// mismatchSubjectID is the id of a mismatch's payout, which leads to its page, or else that of its payment.
func mismatchSubjectID(m *rules.Mismatch) templ.Component {
	if id := m.PayoutID(); id != "" {
		return kit.IDLink(id, PayoutAddress(m.Source, id))
	}
	return kit.ID(m.PaymentID)
}
