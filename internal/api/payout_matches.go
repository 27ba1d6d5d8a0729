package api

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/bank"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

func (p Payouts) matchRoutes() []Route {
	const matches, after = "/payouts/{source}/{payout_id}/matches", "The payout's matches and candidates after the change."
	return []Route{
		{
			Pattern: "GET " + matches, Permission: auth.Report, ID: "listPayoutMatches",
			Summary: "Get a payout's bank lines, and the lines that it could be matched to",
			Params:  []Param{{Name: "q", Doc: "An amount, a date, or part of a line's text or reference. The lines found replace the suggested ones."}},
			Handler: Returns(http.StatusOK, "The payout's matches and candidates.", p.matches),
		},
		{
			Pattern: "POST " + matches, Permission: auth.Report, ID: "matchPayout",
			Summary:  "Match a payout to a bank line",
			Required: []string{"line_id"},
			Handler:  Accepts(http.StatusOK, after, p.match),
		},
		{
			Pattern: "POST " + matches + "/{id}/explain", Permission: auth.Report, ID: "explainPayoutMatch",
			Summary:  "Edit the explanation of a match",
			Required: []string{"explanation"},
			Handler:  Accepts(http.StatusOK, after, p.explain),
		},
		{
			Pattern: "POST " + matches + "/{id}/unmatch", Permission: auth.Report, ID: "unmatchPayout",
			Summary: "Undo a match. That pair is never matched automatically again",
			Handler: Accepts(http.StatusOK, after, p.unmatch),
		},
	}
}

// PayoutLine is a bank line that is, or may be, a payout.
type PayoutLine struct {
	LineID   int64  `json:"line_id"`
	Account  string `json:"account"`
	BookedOn string `json:"booked_on" format:"date"`
	payment.Money
	Reference string `json:"reference"`
	Text      string `json:"text"`
}

func payoutLineOf(l bank.Line) PayoutLine {
	return PayoutLine{LineID: l.ID, Account: l.Account, BookedOn: l.BookedOn.Format(time.DateOnly), Money: l.Money, Reference: l.Reference, Text: l.Text}
}

// PayoutMatch ties a payout to a bank line.
type PayoutMatch struct {
	ID int64 `json:"id"`
	PayoutLine
	Returned    bool           `json:"returned" doc:"Whether the line is the return of a failed payout."`
	Difference  payment.Amount `json:"difference" doc:"The line's amount less what was expected."`
	Explanation string         `json:"explanation"`
	MatchedBy   audit.Actor    `json:"matched_by" doc:"system for an automatic match."`
	MatchedAt   time.Time      `json:"matched_at"`
	UnmatchedBy audit.Actor    `json:"unmatched_by"`
	UnmatchedAt *time.Time     `json:"unmatched_at" doc:"Null unless the match was undone."`
}

// PayoutCandidate is a bank line that a payout could be matched to.
type PayoutCandidate struct {
	PayoutLine
	Difference payment.Amount `json:"difference" doc:"The line's amount less what is expected."`
	Reason     string         `json:"reason" doc:"How it compares with the payout."`
	Obstacle   string         `json:"obstacle" doc:"Why a line that a search found cannot be matched. Empty if it can."`
}

// PayoutMatches is a payout as the bank statements show it.
type PayoutMatches struct {
	Matches    []PayoutMatch     `json:"matches" doc:"Oldest first, with those that were undone."`
	Candidates []PayoutCandidate `json:"candidates" doc:"Likeliest first, up to 20. For a failed payout that is matched, the lines that may be its return."`
}

func (p Payouts) matches(r *Request) (PayoutMatches, error) {
	payout, err := p.named(r)
	if err != nil {
		return PayoutMatches{}, err
	}
	lines, err := bank.LinesOf(r.Context(), p.DB, payout, strings.TrimSpace(r.URL.Query().Get("q")))
	reply := PayoutMatches{Matches: make([]PayoutMatch, len(lines.Matches)), Candidates: make([]PayoutCandidate, len(lines.Candidates))}
	for i, m := range lines.Matches {
		reply.Matches[i] = PayoutMatch{
			ID: m.ID, PayoutLine: payoutLineOf(m.Line), Returned: m.Returned, Difference: m.Difference, Explanation: m.Explanation,
			MatchedBy: m.MatchedBy, MatchedAt: m.MatchedAt.UTC(), UnmatchedBy: m.UnmatchedBy, UnmatchedAt: postgres.Null(m.UnmatchedAt.UTC()),
		}
	}
	for i, c := range lines.Candidates {
		reply.Candidates[i] = PayoutCandidate{PayoutLine: payoutLineOf(c.Line), Difference: c.Difference, Reason: c.Reason, Obstacle: c.Obstacle}
	}
	return reply, err
}

func payoutChange(r *Request) bank.Change {
	return bank.Change{Actor: r.Actor(), Source: r.PathValue("source"), PayoutID: r.PathValue("payout_id")}
}

type matchBody struct {
	LineID       int64          `json:"line_id"`
	Returned     bool           `json:"returned" doc:"Whether the line is the return of the payout. The payout must have failed, and be matched to the line on which it arrived."`
	Explanation  string         `json:"explanation" doc:"Required if the amounts differ."`
	PayoutAmount payment.Amount `json:"payout_amount" doc:"The payout's amount as you read it. If it has changed since, the answer is 409."`
}

func (p Payouts) match(r *Request, decode Decoder[matchBody]) (PayoutMatches, error) {
	var body matchBody
	if err := decode(&body); err != nil {
		return PayoutMatches{}, err
	}
	if err := p.Bank.Match(r.Context(), payoutChange(r), bank.Choice(body)); err != nil {
		return PayoutMatches{}, err
	}
	return p.matches(r)
}

type explainBody struct {
	Explanation string  `json:"explanation"`
	Previous    *string `json:"previous_explanation" doc:"The explanation that you read. If it has been edited since, the answer is 409."`
}

func (p Payouts) explain(r *Request, decode Decoder[explainBody]) (PayoutMatches, error) {
	var body explainBody
	return p.changeMatch(r, decode(&body), func(id int64) error {
		return p.Bank.Explain(r.Context(), payoutChange(r), id, body.Explanation, body.Previous)
	})
}

type unmatchBody struct {
	Reason string `json:"reason" doc:"Kept in the audit log."`
}

func (p Payouts) unmatch(r *Request, decode Decoder[unmatchBody]) (PayoutMatches, error) {
	var body unmatchBody
	return p.changeMatch(r, decode(&body), func(id int64) error { return p.Bank.Unmatch(r.Context(), payoutChange(r), id, body.Reason) })
}

// changeMatch changes the match that the path names, unless the body could not be read.
func (p Payouts) changeMatch(r *Request, bodyErr error, change func(id int64) error) (PayoutMatches, error) {
	id, err := r.ID()
	if err := cmp.Or(err, bodyErr); err != nil {
		return PayoutMatches{}, err
	}
	if err := change(id); err != nil {
		return PayoutMatches{}, err
	}
	return p.matches(r)
}
