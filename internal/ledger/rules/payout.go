package rules

import (
	"fmt"
	"strings"
	"time"

	"tallyhook/internal/payment"
)

// A payout's mismatch names no payment and holds no money, so a decision on it only closes it.

// ViaPayouts is the way of a mismatch that the review of payouts opened.
const ViaPayouts Via = "payouts"

// PayoutSubjects starts the subject of every mismatch of a payout.
const PayoutSubjects = "payout/"

// PayoutProblem is what is wrong with a payout. Each has a mismatch of its own, so that a decision on one hides no other.
type PayoutProblem string

// The problems.
const (
	PayoutUnbalanced PayoutProblem = "lines"
	PayoutFailed     PayoutProblem = "failed"
	PayoutOverdue    PayoutProblem = "overdue"
)

func (p PayoutProblem) subject(source, payoutID string) string {
	return PayoutSubjects + string(p) + "/" + source + "/" + payoutID
}

// SubjectsOfPayout are those that the mismatches of a payout can have.
func SubjectsOfPayout(source, id string) []string {
	return []string{PayoutUnbalanced.subject(source, id), PayoutFailed.subject(source, id), PayoutOverdue.subject(source, id)}
}

// Payout returns the payout that the mismatch is about and what is wrong with it. Both are empty for any other kind.
func (m *Mismatch) Payout() (id string, problem PayoutProblem) {
	if m.Kind != PayoutMismatch {
		return "", ""
	}
	name, id, _ := strings.Cut(strings.TrimPrefix(m.Subject, PayoutSubjects), "/"+m.Source+"/")
	return id, PayoutProblem(name)
}

// PayoutID is the payout that the mismatch is about, if any.
func (m *Mismatch) PayoutID() string {
	id, _ := m.Payout()
	return id
}

// PayoutState is what is known of a payout at the provider and at the bank.
type PayoutState struct {
	Source string
	payment.Payout
	// LineTotal is unknown unless every movement that it carried has been read.
	LineTotal       payment.Amount
	FailedAfterPaid bool
	// Matched and Returned are set while it is tied to the bank line that brought it, and to one that took it back.
	Matched, Returned bool
	// Overdue is set once its time has run out, and the bank's statements have something to say about it.
	Overdue bool
	// HasCandidate is set if a bank line may be the payout.
	HasCandidate bool
}

// CheckPayout raises and clears the mismatches of a payout. Support reads them, so they repeat nothing from a bank line.
func (b *Book) CheckPayout(p PayoutState) {
	b.origin = origin{via: ViaPayouts}
	b.checkPayoutLines(p)
	b.checkPayoutFailure(p)
	b.checkPayoutArrival(p)
}

func (b *Book) checkPayoutLines(p PayoutState) {
	if p.Manual || !p.LineTotal.Known() || p.LineTotal.Equal(p.Amount) {
		b.clearPayout(p, PayoutUnbalanced, "The payout and its movements no longer differ.")
		return
	}
	lines := payment.Money{Amount: p.LineTotal, Currency: p.Currency}
	b.raisePayout(p, PayoutUnbalanced, p.Amount.Sub(p.LineTotal), Side{State: "all read", Price: lines},
		fmt.Sprintf("Payout %s is for %s, but its movements add up to %s.", p.ID, p.Money, lines))
}

func (b *Book) checkPayoutFailure(p PayoutState) {
	switch {
	case !p.FailedAfterPaid:
		b.clearPayout(p, PayoutFailed, "The payout is no longer reported as failed after it was paid.")
	case p.Returned:
		b.clearPayout(p, PayoutFailed, "The payout is matched to the bank line that took it back.")
	default:
		bank, summary := Side{State: "no matching line"}, fmt.Sprintf("Payout %s of %s failed after it was paid.", p.ID, p.Money)
		if p.Matched {
			bank.State = "arrived, and no return is matched"
		}
		if p.FailureReason != "" {
			summary += " The provider's reason: " + p.FailureReason
		}
		b.raisePayout(p, PayoutFailed, p.Amount, bank, summary)
	}
}

func (b *Book) checkPayoutArrival(p PayoutState) {
	switch {
	case p.Matched:
		b.clearPayout(p, PayoutOverdue, "The payout is matched to a bank line.")
	case p.Status == payment.PayoutFailed:
		b.clearPayout(p, PayoutOverdue, "The payout has failed, so it is no longer expected at the bank.")
	case !p.Overdue:
		b.clearPayout(p, PayoutOverdue, "The payout is no longer overdue, by its arrival date, its source's limit and the bank statements.")
	default:
		finding := "no bank line is matched to it"
		if p.HasCandidate {
			finding = "is not matched yet. There is a possible match for finance to review"
		}
		b.raisePayout(p, PayoutOverdue, p.Amount, Side{State: "no matching line"},
			fmt.Sprintf("Payout %s of %s was due on %s, and %s.", p.ID, p.Money, p.ArrivalDate.Format(time.DateOnly), finding))
	}
}

func (b *Book) raisePayout(p PayoutState, problem PayoutProblem, atStake payment.Amount, theirs Side, summary string) {
	b.raise(Mismatch{
		Kind: PayoutMismatch, Against: AgainstPayout, Key: Key{Source: p.Source}, Subject: problem.subject(p.Source, p.ID), Summary: summary,
		Money: payment.Money{Amount: atStake.Abs(), Currency: p.Currency}, Ours: Side{State: string(p.Status), Price: p.Money}, Theirs: theirs,
	})
}

func (b *Book) clearPayout(p PayoutState, problem PayoutProblem, reason string) {
	if m := b.mismatches[mismatchKey{problem.subject(p.Source, p.ID), PayoutMismatch}]; m != nil && m.State == Open {
		b.close(m, Cleared, System, reason)
	}
}

// describePayout says what closing a payout's mismatch means.
func describePayout(m *Mismatch) []string {
	switch _, problem := m.Payout(); {
	case problem == "" || m.State == Open:
		return nil
	case m.State == Dismissed:
		return []string{"Leave the payout as it is."}
	case problem == PayoutUnbalanced:
		return []string{"Accept that the payout differs from its movements. Neither is changed."}
	case problem == PayoutFailed:
		return []string{"Accept that the payout failed. It is not sent again from here."}
	}
	return []string{"Accept that the payout is not on the bank statements. It stays unmatched."}
}
