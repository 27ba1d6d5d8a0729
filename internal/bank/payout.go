package bank

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sheet"
)

// MaxCandidates bounds the lines that are suggested or found for a payout.
const MaxCandidates = 20

// PayoutLines is a payout as the bank statements show it.
type PayoutLines struct {
	// Matches are oldest first, with those that were undone.
	Matches []Match
	// Wanted is set while the payout can be matched to a line, and WantsReturn if that is the one that took it back.
	Wanted, WantsReturn bool
	// Candidates are the suggested lines, likeliest first, or else those that a search found. More is set if some are left out.
	Candidates []Candidate
	More       bool
	// LastDay is the last that any statement in the payout's currency vouches for. It is zero if there is none.
	LastDay time.Time
}

// LinesOf returns a payout's matches and candidates. search, if not empty, is an amount, a date, or part of a line's text or reference.
func LinesOf(ctx context.Context, db postgres.Querier, p payouts.Payout, search string) (lines PayoutLines, err error) {
	if err := fault.At("line", fault.CheckText("The search", search, MaxExplanationBytes)); err != nil {
		return lines, err
	}
	if lines.Matches, err = selectMatches(ctx, db, `m.payout = $1`, p.Row); err != nil {
		return lines, err
	}
	var lastDay *time.Time
	if err := db.QueryRow(ctx, `SELECT max(last_day) FROM bank_statements WHERE currency = $1`, p.Currency).Scan(&lastDay); err != nil {
		return lines, fmt.Errorf("read the days of the bank statements: %w", err)
	}
	lines.LastDay, lines.WantsReturn = postgres.OrZero(lastDay), p.Matched && !p.Returned && p.Status == payment.PayoutFailed
	if lines.Wanted = lines.WantsReturn || !p.Matched; !lines.Wanted {
		return lines, nil
	}
	// A line that names one of the payouts around it is no candidate for this one.
	around, err := payouts.Select(ctx, db, `WHERE arrival_date BETWEEN $1::date - $2::int AND $1::date + $2::int OR reference = nullif($3, '')`,
		postgres.FreshPlan, p.ArrivalDate, candidateDaysEarly+candidateDaysLate, p.Reference)
	if err != nil {
		return lines, fmt.Errorf("read the payouts: %w", err)
	}
	expected, index := expectationOf(p, lines.WantsReturn), newReferenceIndex(around)
	if search == "" {
		lines.Candidates, err = suggest(ctx, db, expected, index)
	} else {
		lines.Candidates, err = searchLines(ctx, db, expected, index, search)
	}
	lines.More, lines.Candidates = len(lines.Candidates) > MaxCandidates, lines.Candidates[:min(len(lines.Candidates), MaxCandidates)]
	for i, c := range lines.Candidates {
		if c.Obstacle == "" && slices.ContainsFunc(lines.Matches, func(m Match) bool { return m.Line.ID == c.ID }) {
			lines.Candidates[i].Reason += ", unmatched before"
		}
	}
	return lines, err
}

func suggest(ctx context.Context, db postgres.Querier, expected expectation, index referenceIndex) (candidates []Candidate, err error) {
	found, err := findCandidates(ctx, db, index, []expectation{expected}, nil)
	for _, line := range found[expected.payout] {
		candidates = append(candidates, expected.candidate(line.namedLine))
	}
	slices.SortFunc(candidates, likeliestFirst)
	return candidates, err
}

// searchLines also returns the lines that cannot be matched, each with the reason, so that nobody wonders where one has gone.
func searchLines(ctx context.Context, db postgres.Querier, expected expectation, index referenceIndex, search string) ([]Candidate, error) {
	var amount payment.Amount
	day, err := time.Parse(time.DateOnly, search)
	if err != nil {
		amount, _ = sheet.ParseAmount(search) // It stays unknown if the text is none.
	}
	found, err := postgres.Collect(ctx, db, scanLine, `
		SELECT `+lineColumns+` FROM bank_lines l
		WHERE abs(l.amount) = $1 OR l.booked_on = $2 OR strpos(lower(l.reference), lower($3)) > 0 OR strpos(lower(l.text), lower($3)) > 0
		ORDER BY l.currency <> $4, sign(l.amount) <> sign($5::numeric), abs(l.booked_on - $6::date), abs(l.amount - $5), l.id LIMIT $7`,
		amount.Abs(), postgres.Null(day), search, expected.Currency, expected.Amount, expected.due, MaxCandidates+1)
	if err != nil {
		return nil, fmt.Errorf("search the bank lines: %w", err)
	}
	ids, candidates := make([]int64, len(found)), make([]Candidate, len(found))
	for i, line := range found {
		ids[i], candidates[i] = line.ID, expected.candidate(namedLine{line, index.named(line)})
	}
	taken, err := takenLines(ctx, db, ids)
	for i, id := range ids {
		if taken[id] != "" {
			candidates[i].Obstacle = taken[id]
		}
	}
	return candidates, err
}
