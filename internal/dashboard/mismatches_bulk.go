package dashboard

import (
	"slices"
	"strconv"
	"strings"

	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/platform/fault"
	"tallyhook/web/templates"
)

// review says what a bulk decision would do with each mismatch.
func (p MismatchPages) review(r *Request) error {
	chosen, more, err := p.chosen(r)
	if err != nil {
		return r.Refuse(r.Back("/mismatches"), err)
	}
	review, err := p.reviewOf(r, chosen)
	if err != nil {
		return err
	}
	review.More = more
	return r.Render(templates.MismatchReviewPage(review))
}

func (p MismatchPages) reviewOf(r *Request, chosen []*rules.Mismatch) (review templates.MismatchReview, err error) {
	review = templates.MismatchReview{Approve: r.Field("verb") == "approve", Back: r.Back("/mismatches"), Reason: r.Field("reason")}
	if review.Confirmation, err = p.Bulk.Prepare(r.Context(), r.Actor(), chosen); err != nil {
		return review, err
	}
	for _, m := range chosen {
		proposal, err := p.propose(r.Context(), m, review.Approve, m.LinkedOrder)
		if err != nil {
			return review, err
		}
		review.Proposals = append(review.Proposals, proposal)
	}
	return review, nil
}

// reviewAgain shows the same mismatches once more, after a mistake in the review's own form.
func (p MismatchPages) reviewAgain(r *Request, shown []mismatches.Shown, mistake error) error {
	ids := make([]int64, len(shown))
	for i, m := range shown {
		ids[i] = m.ID
	}
	chosen, err := p.withIDs(r, ids)
	if err != nil {
		return err
	}
	review, err := p.reviewOf(r, chosen)
	if err != nil {
		return err
	}
	return r.RenderProblem(mistake, templates.MismatchReviewPage(review))
}

// chosen returns the ticked mismatches, or else as many as fit of the open ones that the query's filter matches.
func (p MismatchPages) chosen(r *Request) (chosen []*rules.Mismatch, more bool, err error) {
	if r.Checked("all") {
		filter, err := p.filter(r)
		if err != nil {
			return nil, false, err
		}
		filter.State = rules.Open
		chosen, err = mismatches.Oldest(r.Context(), p.DB, filter, mismatches.MaxBulkDecisions+1)
		return chosen[:min(len(chosen), mismatches.MaxBulkDecisions)], len(chosen) > mismatches.MaxBulkDecisions, err
	}
	ids, err := r.Selected()
	if err != nil {
		return nil, false, err
	}
	chosen, err = p.withIDs(r, ids)
	return chosen, false, err
}

func (p MismatchPages) withIDs(r *Request, ids []int64) (chosen []*rules.Mismatch, err error) {
	if err := mismatches.CheckBulkSize(len(ids)); err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(slices.Values(ids)) {
		m, err := ledger.GetMismatch(r.Context(), p.DB, id)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, m)
	}
	return chosen, nil
}

func (p MismatchPages) startBulk(r *Request) error {
	bulk := mismatches.BulkDecision{Approve: r.Field("verb") == "approve", Reason: r.Field("reason")}
	for _, text := range r.PostForm["shown"] {
		number, digests, _ := strings.Cut(text, ":")
		fingerprint, plan, _ := strings.Cut(digests, ":")
		id, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			return fault.New(fault.Invalid, "%.50q is not the id of a mismatch.", number)
		}
		bulk.Mismatches = append(bulk.Mismatches, mismatches.Shown{ID: id, Fingerprint: fingerprint, Plan: plan})
	}
	task, err := p.Bulk.Start(r.Context(), r.Actor(), r.Field(templates.ConfirmationField), bulk)
	if fault.FieldOf(err) != "" {
		return p.reviewAgain(r, bulk.Mismatches, err)
	} else if err != nil {
		return r.refuseConfirmed("/mismatches", err)
	}
	return r.Redirect(mismatches.BulkReportPath(task.ID))
}

func (p MismatchPages) bulkReport(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	task, err := p.Tasks.GetFor(r.Context(), r.Principal, id)
	if err != nil {
		return err
	}
	if task.Kind != mismatches.BulkDecisionTask {
		return fault.New(fault.NotFound, "Task %d is not a decision on mismatches.", id)
	}
	lines, err := mismatches.BulkReport(r.Context(), p.DB, id)
	if err != nil {
		return err
	}
	return r.Render(templates.MismatchReportPage(task, lines))
}
