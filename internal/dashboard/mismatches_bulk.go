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
	"tallyhook/web/templates/kit"
)

// reviewAll reviews as many as fit of the open mismatches that the query's filter matches.
func (p MismatchPages) reviewAll(approve bool) func(*Request) error {
	return func(r *Request) error {
		filter, err := p.filter(r)
		if err != nil {
			return err
		}
		filter.State = rules.Open
		chosen, err := mismatches.Oldest(r.Context(), p.DB, filter, mismatches.MaxBulkDecisions+1)
		if err != nil {
			return err
		}
		review := templates.MismatchReview{Approve: approve, Back: kit.Address("/mismatches", r.URL.Query()), More: len(chosen) > mismatches.MaxBulkDecisions}
		return p.review(r, review, chosen[:min(len(chosen), mismatches.MaxBulkDecisions)], nil)
	}
}

func (p MismatchPages) reviewTicked(r *Request) error {
	review := postedReview(r)
	ids, err := r.Selected()
	if err != nil {
		return r.Refuse(review.Back, err)
	}
	chosen, err := p.withIDs(r, ids)
	if err != nil {
		return r.Refuse(review.Back, err)
	}
	return p.review(r, review, chosen, nil)
}

// reviewAgain shows the same mismatches once more, after a mistake in the review's own form, or once it has expired.
func (p MismatchPages) reviewAgain(r *Request, shown []mismatches.Shown, mistake error) error {
	ids := make([]int64, len(shown))
	for i, m := range shown {
		ids[i] = m.ID
	}
	chosen, err := p.withIDs(r, ids)
	if err != nil {
		return err
	}
	return p.review(r, postedReview(r), chosen, mistake)
}

func postedReview(r *Request) templates.MismatchReview {
	// The form was on the queue or on a review of all that its filter matches. Both have the filter as their query.
	back := "/mismatches"
	if _, filter, found := strings.Cut(r.Back(back), "?"); found {
		back += "?" + filter
	}
	return templates.MismatchReview{Approve: r.Field("verb") == "approve", Back: back, Reason: r.Field("reason")}
}

// review says what a bulk decision would do with each mismatch, and shows the mistake in its form if there is one.
func (p MismatchPages) review(r *Request, review templates.MismatchReview, chosen []*rules.Mismatch, mistake error) (err error) {
	if review.Confirmation, err = p.Bulk.Prepare(r.Context(), r.Actor(), chosen); err != nil {
		return err
	}
	for _, m := range chosen {
		proposal, err := p.propose(r.Context(), m, review.Approve, m.LinkedOrder)
		if err != nil {
			return err
		}
		review.Proposals = append(review.Proposals, proposal)
	}
	if mistake != nil {
		return r.RenderProblem(mistake, templates.MismatchReviewPage(review))
	}
	return r.Render(templates.MismatchReviewPage(review))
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
	if fault.FieldOf(err) != "" || fault.KindOf(err) == fault.Stale {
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
