package reports

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/platform/plural"
)

// StepKind is one of the things that finance does before it closes a month.
type StepKind string

// The kinds, in the order of the work.
const (
	StepEnded      StepKind = "The month has ended"
	StepEarlier    StepKind = "Earlier months are closed"
	StepRuns       StepKind = "Runs cover every day"
	StepMovements  StepKind = "Movements are complete for every day"
	StepMismatches StepKind = "Mismatches are decided"
	StepBalances   StepKind = "Balances agree with the providers"
	StepBooks      StepKind = "The books agree with the providers"
	StepPayouts    StepKind = "Payouts have reached the bank"
)

// Step is one line of a month's checklist. It is done if it has no Problems.
type Step struct {
	Kind     StepKind
	Problems []Problem
}

// Problem is one thing that stands between a month and its close.
type Problem struct {
	// Source, Currency, Month, Total and PayoutStatus say what it is about, as far as they apply.
	Source, Currency string
	Month            Month
	Total            *BookTotal
	PayoutStatus     payment.PayoutStatus
	Sentence         string
}

// Checklist is for the report of a month. It leaves out the steps that have nothing to check. None of them prevents the close.
func (r Report) Checklist() (steps []Step) {
	add := func(kind StepKind, applies bool, problems []Problem) {
		if applies || len(problems) > 0 {
			steps = append(steps, Step{kind, problems})
		}
	}
	var running, earlier []Problem
	if !r.Ended {
		running = []Problem{{Sentence: "Its last day is " + r.To.In(r.Zone).AddDate(0, 0, -1).Format("2 January 2006") + "."}}
	}
	for _, month := range r.OpenBefore {
		earlier = append(earlier, Problem{Month: month, Sentence: month.Name() + " is still open, so its figures can change."})
	}
	end := r.MonthEnd
	runs, mismatches := r.Checks.problems(end)
	add(StepEnded, false, running)
	add(StepEarlier, r.CanClose(), earlier)
	add(StepRuns, len(end.Sources) > 0, runs)
	add(StepMovements, len(end.Balances) > 0, end.unreadDays())
	add(StepMismatches, true, mismatches)
	add(StepBalances, slices.ContainsFunc(end.Balances, func(b Balance) bool { return b.Status != BalancePartial }), end.balanceProblems(r.To))
	add(StepBooks, len(end.Books) > 0, end.bookProblems())
	add(StepPayouts, len(end.Payouts) > 0, end.payoutProblems())
	return steps
}

// Problems lists those of every step.
func Problems(steps []Step) (problems []Problem) {
	for _, step := range steps {
		problems = append(problems, step.Problems...)
	}
	return problems
}

func inWords(amount payment.Amount, currency string) string {
	return plural.GroupThousands(amount.String()) + " " + currency
}

func (c Checks) problems(end *MonthEnd) (runs, mismatches []Problem) {
	for _, check := range c {
		if len(check.Uncovered) > 0 && len(end.of(check.Source).Sources) > 0 {
			runs = append(runs, Problem{Source: check.Source, Sentence: fmt.Sprintf("%s has not been reconciled for %s.", check.Source, DescribeDays(check.Uncovered))})
		}
		if check.OpenMismatches > 0 {
			sentence := plural.Count(check.OpenMismatches, "mismatch is", "mismatches are") + " open"
			if check.Source != "" {
				sentence += " for " + check.Source
			}
			mismatches = append(mismatches, Problem{Source: check.Source, Sentence: sentence + "."})
		}
	}
	return runs, mismatches
}

// A provider without a note publishes its whole balance, so there movements that are missing altogether are a problem too.
// So they are where earlier statements have left a balance.
func (e *MonthEnd) unreadDays() (problems []Problem) {
	for _, c := range e.Sources {
		hasBalance := slices.ContainsFunc(e.Balances, func(b Balance) bool { return b.Source == c.Source && b.Status == BalanceUnread })
		if len(c.Uncovered) > 0 && (c.Any || c.Note == "" || hasBalance) {
			problems = append(problems, Problem{Source: c.Source, Sentence: fmt.Sprintf("The movements of %s are incomplete for %s.", c.Source, DescribeDays(c.Uncovered))})
		}
	}
	return problems
}

func (e *MonthEnd) balanceProblems(to time.Time) (problems []Problem) {
	var unread []string
	for _, b := range e.Balances {
		problem := Problem{Source: b.Source, Currency: b.Currency}
		switch b.Status {
		case BalanceDiffers:
			problem.Sentence = fmt.Sprintf("The provider's balance for %s is %s %s than its movements add up to.",
				b.Source, inWords(b.Confirmation.Difference.Abs(), b.Currency), moreOrLess(b.Confirmation.Difference))
			problems = append(problems, problem)
		case BalanceUnconfirmed:
			problem.Sentence = fmt.Sprintf("The provider has not reported the closing balance of %s in %s.", b.Source, b.Currency)
			if b.restsOnOneFigure() && !b.Confirmation.At.Before(to) {
				problem.Sentence = fmt.Sprintf("The balance of %s in %s is not known for the start of the month, so the closing balance cannot be checked yet.", b.Source, b.Currency)
			}
			problems = append(problems, problem)
		case BalanceUnread:
			unread = append(unread, b.Source)
		case BalanceAgreed, BalancePartial:
		}
	}
	return withUnread(problems, "balances", unread)
}

// withUnread names in one sentence the sources that wait for an earlier step.
func withUnread(problems []Problem, what string, sources []string) []Problem {
	if len(sources) == 0 {
		return problems
	}
	return append(problems, Problem{Sentence: fmt.Sprintf("The %s of %s cannot be checked until runs cover every day.", what, strings.Join(slices.Compact(sources), ", "))})
}

func moreOrLess(difference payment.Amount) string {
	if difference.Sign() < 0 {
		return "less"
	}
	return "more"
}

func (e *MonthEnd) bookProblems() (problems []Problem) {
	var unread []string
	for _, t := range e.Books {
		switch {
		case t.Unread:
			unread = append(unread, t.Source)
		case t.Agreed():
		case t.Kind == payment.MovementPayment:
			problems = append(problems, Problem{Total: &t, Sentence: fmt.Sprintf("For %s, the provider reports %s of payments, and our books have %s.",
				t.Source, inWords(t.Provider, t.Currency), inWords(t.Ours, t.Currency))})
		default:
			problems = append(problems, Problem{Total: &t, Sentence: fmt.Sprintf("For %s, the %ss differ by %s.", t.Source, t.Kind, inWords(t.Difference.Abs(), t.Currency))})
		}
	}
	return withUnread(problems, "books", unread)
}

func (e *MonthEnd) payoutProblems() (problems []Problem) {
	for _, c := range e.Sources {
		if c.UnreadPayouts > 0 {
			problems = append(problems, Problem{Source: c.Source, Sentence: fmt.Sprintf("%s left the balance of %s, and cannot be matched to the bank until a run reads its payouts.",
				plural.Count(c.UnreadPayouts, "payout has", "payouts have"), c.Source)})
		}
	}
	for _, t := range e.Payouts {
		if t.UnmatchedCount > 0 {
			problems = append(problems, Problem{Source: t.Source, Currency: t.Currency, PayoutStatus: payment.PayoutPaid, Sentence: fmt.Sprintf("For %s, %s not matched to a bank line: %s.",
				t.Source, plural.Count(t.UnmatchedCount, "payout is", "payouts are"), inWords(t.Unmatched, t.Currency))})
		}
		if t.Pending > 0 {
			problems = append(problems, Problem{Source: t.Source, Currency: t.Currency, PayoutStatus: payment.PayoutPending, Sentence: fmt.Sprintf("For %s, %s still pending in %s.",
				t.Source, plural.Count(t.Pending, "payout is", "payouts are"), t.Currency)})
		}
	}
	return problems
}
