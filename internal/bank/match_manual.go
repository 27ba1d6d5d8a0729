package bank

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
)

// MaxExplanationBytes bounds the explanation of a difference, and the reason for unmatching.
const MaxExplanationBytes = 1000

// Change names the payout whose matches a person changes.
type Change struct {
	Actor            audit.Actor
	Source, PayoutID string
}

// Choice is the line that a person chose for a payout.
type Choice struct {
	LineID int64
	// Returned says that the line takes a failed payout back.
	Returned    bool
	Explanation string
	// PayoutAmount, if known, is the amount that the person was shown.
	PayoutAmount payment.Amount
}

// oneLine tidies a typed text so that a form's field holds it unchanged.
func oneLine(field, text string) (string, error) {
	text = strings.Join(strings.Fields(text), " ")
	return text, fault.At(field, fault.CheckText("The "+field, text, MaxExplanationBytes))
}

// change runs edit on a payout and its matches as they are under the lock, and reviews what follows from it in the same transaction.
func (s *Service) change(ctx context.Context, c Change, edit func(pgx.Tx, payouts.Payout, []Match, *matchWriter) error) error {
	return pgx.BeginFunc(ctx, s.options.Pool, func(tx pgx.Tx) error {
		if err := payouts.Lock(ctx, tx); err != nil {
			return err
		}
		p, err := payouts.Get(ctx, tx, c.Source, c.PayoutID)
		if err != nil {
			return err
		}
		matches, err := selectMatches(ctx, tx, `m.payout = $1`, p.Row)
		if err != nil {
			return err
		}
		writer := s.writerFor(c.Actor)
		if err := edit(tx, p, matches, writer); err != nil {
			return err
		}
		if err := writer.save(ctx, tx); err != nil {
			return err
		}
		return s.review(ctx, tx)
	})
}

// Match ties a payout to a line. Making the same match again changes nothing.
func (s *Service) Match(ctx context.Context, c Change, choice Choice) (err error) {
	if choice.Explanation, err = oneLine("explanation", choice.Explanation); err != nil {
		return err
	}
	if choice.LineID == 0 {
		return fault.At("line_id", fault.New(fault.Invalid, "Choose the bank line to match."))
	}
	return s.change(ctx, c, func(tx pgx.Tx, p payouts.Payout, matches []Match, writer *matchWriter) error {
		if i := slices.IndexFunc(matches, func(m Match) bool { return m.Stands() && m.Returned == choice.Returned }); i >= 0 {
			if m := matches[i]; m.Line.ID != choice.LineID || m.Explanation != choice.Explanation {
				return fault.New(fault.Conflict, "Nothing was changed, because the payout was already matched by %s, to a line of %s.", m.MatchedBy, m.Line.Money)
			}
			return nil
		}
		line, err := freeLine(ctx, tx, choice.LineID)
		if err != nil {
			return err
		}
		m, err := choice.check(p, line)
		if err == nil {
			writer.match(p, m, m.Explanation)
		}
		return err
	})
}

func freeLine(ctx context.Context, db postgres.Querier, id int64) (Line, error) {
	line, err := postgres.One(ctx, db, scanLine, fault.At("line_id", fault.New(fault.Invalid, "There is no bank line %d.", id)), `SELECT `+lineColumns+` FROM bank_lines l WHERE l.id = $1`, id)
	if err != nil {
		return line, err
	}
	taken, err := takenLines(ctx, db, []int64{id})
	if err == nil && taken[id] != "" {
		err = fault.New(fault.Conflict, "Nothing was changed. %s", taken[id])
	}
	return line, err
}

// takenLines says, of those lines that are matched, to which payout.
func takenLines(ctx context.Context, db postgres.Querier, ids []int64) (map[int64]string, error) {
	rows, _ := db.Query(ctx, `
		SELECT line, payout_id, source FROM bank_matches JOIN payouts ON payouts.id = payout WHERE line = ANY ($1) AND unmatched_at IS NULL`, ids) // ForEachRow returns the query's error.
	taken := map[int64]string{}
	var line int64
	var payoutID, source string
	_, err := pgx.ForEachRow(rows, []any{&line, &payoutID, &source}, func() error {
		taken[line] = "The line is already matched to payout " + payoutID + " of " + source + "."
		return nil
	})
	return taken, err
}

func (c Choice) check(p payouts.Payout, line Line) (Match, error) {
	expected := expectationOf(p, c.Returned)
	m := Match{Line: line, Returned: c.Returned, Difference: line.Amount.Sub(expected.Amount), Explanation: c.Explanation}
	switch {
	case c.PayoutAmount.Known() && !c.PayoutAmount.Equal(p.Amount):
		return m, fault.New(fault.Conflict, "Nothing was matched, because the payout's amount has changed. It is now %s.", p.Money)
	case c.Returned && p.Status != payment.PayoutFailed:
		return m, fault.New(fault.Conflict, "Only a failed payout can be returned, and this one is %s.", p.Status)
	case c.Returned && !p.Matched:
		return m, fault.New(fault.Conflict, "Match the line on which the payout arrived first, and then the line that returned it.")
	case expected.obstacle(line) != "":
		return m, fault.At("line_id", fault.New(fault.Invalid, "%s", expected.obstacle(line)))
	}
	return m, m.checkExplanation(c.Explanation)
}

func (m Match) checkExplanation(explanation string) error {
	if explanation == "" && m.Difference.Sign() != 0 {
		return fault.At("explanation", fault.New(fault.Invalid, "The line differs from the payout by %s, so an explanation is required.", payment.Money{Amount: m.Difference.Abs(), Currency: m.Line.Currency}))
	}
	return nil
}

// standing finds a match that has not been undone.
func standing(matches []Match, id int64) (Match, error) {
	i := slices.IndexFunc(matches, func(m Match) bool { return m.ID == id })
	if i < 0 {
		return Match{}, fault.New(fault.NotFound, "The payout has no match %d.", id)
	}
	if !matches[i].Stands() {
		return Match{}, fault.New(fault.Conflict, "Nothing was changed, because that line was already unmatched by %s.", matches[i].UnmatchedBy)
	}
	return matches[i], nil
}

// Explain rewords the explanation of a match. shown, if not nil, is the one that the person saw.
func (s *Service) Explain(ctx context.Context, c Change, matchID int64, explanation string, shown *string) error {
	explanation, err := oneLine("explanation", explanation)
	if err != nil {
		return err
	}
	return s.change(ctx, c, func(_ pgx.Tx, p payouts.Payout, matches []Match, writer *matchWriter) error {
		m, err := standing(matches, matchID)
		if err := cmp.Or(err, m.checkExplanation(explanation)); err != nil || m.Explanation == explanation {
			return err
		}
		if m.ClosedMonth != "" {
			return fault.New(fault.Conflict, "The explanation is in the journal of the closed month %s, so it cannot be edited.", m.ClosedMonth)
		}
		if shown != nil && *shown != m.Explanation {
			return fault.New(fault.Conflict, "Nothing was changed, because someone has edited the explanation. It is now: %s", cmp.Or(m.Explanation, "(empty)"))
		}
		writer.explain(p, m, explanation)
		return nil
	})
}

// Unmatch undoes a match. From then on, only a person can match that payout to that line.
func (s *Service) Unmatch(ctx context.Context, c Change, matchID int64, reason string) error {
	reason, err := oneLine("reason", reason)
	if err != nil {
		return err
	}
	return s.change(ctx, c, func(_ pgx.Tx, p payouts.Payout, matches []Match, writer *matchWriter) error {
		m, err := standing(matches, matchID)
		if err != nil {
			return err
		}
		if p.Returned && !m.Returned {
			return fault.New(fault.Conflict, "Unmatch the payout's return first.")
		}
		writer.unmatch(p, m, reason)
		return nil
	})
}
