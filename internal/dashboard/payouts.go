package dashboard

import (
	"cmp"
	"strconv"
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/internal/bank"
	"tallyhook/internal/ledger"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
)

// movementsOfPayoutShown is how many of its movements a payout's page lists. The rest are a link away.
const movementsOfPayoutShown = 10

// PayoutPages show payouts, and match them to bank lines.
type PayoutPages struct {
	DB      postgres.Querier
	Sources *sources.Store
	Bank    *bank.Service
}

// Routes lists the pages. Each form posts to the payout's own address, so that a refusal can show its page again.
func (p PayoutPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /payouts", Permission: auth.Read, Handler: Filtered(p.list)},
		{Pattern: "GET /payouts/{source}/{id}", Permission: auth.Read, Handler: p.show},
		{Pattern: "POST /payouts/{source}/{id}", Permission: auth.Report, Handler: p.change},
	}
}

func (p PayoutPages) list(r *Request) error {
	page, err := route.List(r.Request, r.Zone, p.DB, payouts.ReadFilter, payouts.List)
	if err != nil {
		return err
	}
	return r.Render(templates.PayoutsPage(page))
}

func (p PayoutPages) show(r *Request) error {
	detail, err := p.detail(r)
	if fault.KindOf(err) == fault.NotFound {
		return payoutOfMovements(r, p.DB, r.PathValue("source"), recordID(r), err)
	} else if err != nil {
		return err
	}
	return r.Render(templates.PayoutPage(detail))
}

func (p PayoutPages) detail(r *Request) (detail templates.PayoutDetail, err error) {
	ctx := r.Context()
	if detail.Payout, err = payouts.Get(ctx, p.DB, r.PathValue("source"), recordID(r)); err != nil {
		return detail, err
	}
	if source := p.Sources.Cached().Find(detail.Source); source != nil {
		detail.Announced = source.Definition.AnnouncesMovements
	}
	if detail.Parts, err = payouts.Parts(ctx, p.DB, detail.Payout); err != nil {
		return detail, err
	}
	carried := payouts.MovementFilter{Source: detail.Source, PayoutID: detail.ID}
	if detail.Movements, err = payouts.ListMovements(ctx, p.DB, carried, listing.Request{Limit: movementsOfPayoutShown}); err != nil {
		return detail, err
	}
	if detail.Mismatches, err = ledger.MismatchesOfPayout(ctx, p.DB, detail.Source, detail.ID); err != nil || !r.Principal.Can(auth.Report) {
		return detail, err
	}
	detail.Search, detail.Typed = strings.TrimSpace(r.URL.Query().Get("line")), r.PostForm
	detail.Bank, err = bank.LinesOf(ctx, p.DB, detail.Payout, detail.Search)
	return detail, err
}

func (p PayoutPages) change(r *Request) error {
	change := bank.Change{Actor: r.Actor(), Source: r.PathValue("source"), PayoutID: recordID(r)}
	done, problem := p.apply(r, change)
	if problem == nil {
		return r.Done(templates.PayoutAddress(change.Source, change.PayoutID), "%s", done)
	}
	detail, err := p.detail(r)
	if err != nil {
		return err
	}
	return r.RenderProblem(problem, templates.PayoutPage(detail))
}

// apply does what the form's button says, and reports it.
func (p PayoutPages) apply(r *Request, change bank.Change) (done string, err error) {
	// An id that is missing or no number names nothing, and is refused as that.
	id, _ := strconv.ParseInt(cmp.Or(r.Field("match"), r.Field("line_id")), 10, 64)
	switch r.Field("verb") {
	case "match":
		shown, err := payment.ParseAmount(r.Field("payout_amount"))
		if err != nil {
			return "", fault.New(fault.Invalid, "The form does not say which amount it showed. Try again.")
		}
		choice := bank.Choice{LineID: id, Returned: r.Checked("returned"), Explanation: r.Field("explanation"), PayoutAmount: shown}
		return "The payout is matched to the bank line.", p.Bank.Match(r.Context(), change, choice)
	case "explain":
		return "The explanation is saved.", p.Bank.Explain(r.Context(), change, id, r.Field("explanation"), new(r.Field("previous_explanation")))
	case "unmatch":
		return "The line is unmatched. It will not be matched to this payout automatically.", p.Bank.Unmatch(r.Context(), change, id, r.Field("reason"))
	}
	return "", fault.New(fault.Invalid, "The form does not say whether to match, explain or unmatch.")
}
