package bank

import (
	"slices"

	"tallyhook/internal/audit"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
)

// pair is the row of a payout and the id of a line.
type pair struct{ payout, line int64 }

// matcher works out the automatic matches in memory. What it decides follows from the payouts and lines that it is given, and not from their order.
type matcher struct {
	payouts []payouts.Payout
	// candidates holds, for the row of each payout that is unmatched or tentatively matched, the lines that may be it.
	candidates map[int64][]candidateLine
	// tentative holds, by payout, the automatic matches that rest on amount and date alone. A reference overrules them until their month is closed.
	tentative map[int64]tentativeMatch
	// outdated are the matches that the provider's later word on their payout has made untrue.
	outdated map[int64][]Match
	// refused are the pairs that a person has unmatched.
	refused map[pair]bool
	// takenPayouts and takenLines are those that have a match.
	takenPayouts, takenLines map[int64]bool
	// accounts holds the bank accounts that each source's payouts in a currency have been matched to.
	accounts map[sourceCurrency]map[string]bool
}

type sourceCurrency struct{ source, currency string }

type candidateLine struct {
	namedLine
	likeness likeness
}

type tentativeMatch struct {
	Match
	line namedLine
}

func newMatcher(all []payouts.Payout, matches []Match, index referenceIndex) *matcher {
	m := &matcher{
		payouts: all, candidates: map[int64][]candidateLine{}, tentative: map[int64]tentativeMatch{}, outdated: map[int64][]Match{}, refused: map[pair]bool{},
		takenPayouts: map[int64]bool{}, takenLines: map[int64]bool{}, accounts: map[sourceCurrency]map[string]bool{},
	}
	byRow := make(map[int64]*payouts.Payout, len(all))
	for i := range all {
		byRow[all[i].Row] = &all[i]
	}
	for _, match := range matches {
		p := byRow[match.Payout]
		if !match.Stands() {
			if match.UnmatchedBy != audit.System {
				m.refused[pair{p.Row, match.Line.ID}] = true
			}
			continue
		}
		m.take(*p, match.Line)
		if !match.holdsFor(*p) {
			m.outdated[p.Row] = append(m.outdated[p.Row], match)
		} else if match.MatchedBy == audit.System && match.Explanation == "" && match.ClosedMonth == "" && !p.Returned {
			if line := (namedLine{match.Line, index.named(match.Line)}); !slices.Contains(line.names, p.Row) {
				m.tentative[p.Row] = tentativeMatch{match, line}
			}
		}
	}
	return m
}

func (m Match) holdsFor(p payouts.Payout) bool {
	expected := expectationOf(p, m.Returned)
	return m.Line.Currency == p.Currency && m.Line.Amount.Sub(m.Difference).Equal(expected.Amount) && (!m.Returned || p.Status == payment.PayoutFailed)
}

func (m *matcher) take(p payouts.Payout, line Line) {
	m.takenPayouts[p.Row], m.takenLines[line.ID] = true, true
	key := sourceCurrency{p.Source, p.Currency}
	if m.accounts[key] == nil {
		m.accounts[key] = map[string]bool{}
	}
	m.accounts[key][line.Account] = true
}

// isExpected reports whether the bank should have a line for the payout.
func isExpected(p payouts.Payout) bool {
	return p.Amount.Sign() != 0 && (p.Status != payment.PayoutFailed || p.FailedAfterPaid())
}

// overrule undoes the outdated matches, and the tentative ones that a reference contradicts:
// the line names another payout, or a free line of the same amount names this one.
func (m *matcher) overrule(writer *matchWriter) {
	for _, p := range m.payouts {
		for _, match := range m.outdated[p.Row] {
			writer.unmatch(p, match, "The provider has changed the payout since it was matched.")
		}
		match, isTentative := m.tentative[p.Row]
		if !isTentative {
			continue
		}
		if len(match.line.names) > 0 {
			writer.unmatch(p, match.Match, "The line contains the reference of another payout.")
		} else if slices.ContainsFunc(m.free(p, byReference), func(line Line) bool { return line.Amount.Equal(p.Amount) && !m.refused[pair{p.Row, line.ID}] }) {
			writer.unmatch(p, match.Match, "Another line contains the payout's reference.")
		}
	}
}

// free returns the unmatched lines that are like the payout in one way.
func (m *matcher) free(p payouts.Payout, how likeness) (lines []Line) {
	for _, line := range m.candidates[p.Row] {
		if line.likeness == how && !m.takenLines[line.ID] {
			lines = append(lines, line.Line)
		}
	}
	return lines
}

// matchAll makes every match that leaves no doubt. A payout that failed comes last, so that it does not take the line of the one that replaced it.
func (m *matcher) matchAll(writer *matchWriter) {
	m.matchUnique(writer, "The line contains the payout's reference.", func(p payouts.Payout) []Line {
		return slices.DeleteFunc(m.free(p, byReference), func(line Line) bool { return !line.Amount.Equal(p.Amount) })
	})
	const reason = "It is the only line that fits on amount, currency and date."
	m.matchUnique(writer, reason, func(p payouts.Payout) []Line {
		if p.Status == payment.PayoutFailed {
			return nil
		}
		return m.fitting(p)
	})
	m.matchUnique(writer, reason, m.fitting)
}

// fitting returns the lines that fit on amount and date. There are none while a line contains the payout's reference, since that is the likelier one.
func (m *matcher) fitting(p payouts.Payout) []Line {
	if slices.ContainsFunc(m.free(p, byReference), func(line Line) bool { return !m.refused[pair{p.Row, line.ID}] }) {
		return nil
	}
	return m.free(p, byAmountAndDate)
}

// matchUnique matches each payout that has one line to that line, if it has no other payout. A refused pair counts as a rival, and is never made.
func (m *matcher) matchUnique(writer *matchWriter, reason string, linesOf func(payouts.Payout) []Line) {
	fits, claims := map[int64][]Line{}, map[int64]int{}
	for _, p := range m.payouts {
		if m.takenPayouts[p.Row] || !isExpected(p) {
			continue
		}
		fits[p.Row] = linesOf(p)
		for _, line := range fits[p.Row] {
			claims[line.ID]++
		}
	}
	for _, p := range m.payouts {
		if lines := fits[p.Row]; len(lines) == 1 && claims[lines[0].ID] == 1 && !m.refused[pair{p.Row, lines[0].ID}] {
			m.take(p, lines[0])
			writer.match(p, Match{Line: lines[0], Difference: lines[0].Amount.Sub(p.Amount)}, reason)
		}
	}
}

// hasCandidate reports whether an unmatched line may be the payout, other than one that a person has refused.
func (m *matcher) hasCandidate(p payouts.Payout) bool {
	return slices.ContainsFunc(m.candidates[p.Row], func(line candidateLine) bool { return !m.takenLines[line.ID] && !m.refused[pair{p.Row, line.ID}] })
}
