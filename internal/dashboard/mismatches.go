package dashboard

import (
	"cmp"
	"context"
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/internal/bank"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notes"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
	"tallyhook/internal/tasks"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

// MismatchPages are the queue of mismatches and the decisions on them.
type MismatchPages struct {
	DB        postgres.Querier
	Decisions *mismatches.Service
	Notes     *notes.Service
	Bulk      *mismatches.BulkDecider
	Sources   *sources.Store
	Tasks     *tasks.Service
	Bank      *bank.Service
}

// Routes lists the pages.
func (p MismatchPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /mismatches", Permission: auth.Read, Handler: Filtered(p.list)},
		{Pattern: "GET /mismatches/{id}", Permission: auth.Read, Handler: p.show},
		{Pattern: "POST /mismatches/{id}/preview", Permission: auth.DecideMismatches, Handler: p.show},
		{Pattern: "POST /mismatches/{id}/approve", Permission: auth.DecideMismatches, Handler: p.decide("Approved.", p.Decisions.Approve)},
		{Pattern: "POST /mismatches/{id}/dismiss", Permission: auth.DecideMismatches, Handler: p.decide("Dismissed.", p.Decisions.Dismiss)},
		{Pattern: "POST /mismatches/{id}/reopen", Permission: auth.DecideMismatches, Handler: p.decide("Reopened.", p.Decisions.Reopen)},
		{Pattern: "POST /mismatches/{id}/recheck", Permission: auth.Replay, Handler: p.recheck},
		{Pattern: "POST /mismatches/{id}/resend", Permission: auth.Replay, Handler: p.resend},
		{Pattern: "POST /mismatches/{id}/notes", Permission: auth.Annotate, Handler: p.addNote},
		{Pattern: "POST /mismatches/review", Permission: auth.DecideMismatches, Handler: p.reviewTicked},
		{Pattern: "GET /mismatches/approve-all", Permission: auth.DecideMismatches, Handler: p.reviewAll(true)},
		{Pattern: "GET /mismatches/dismiss-all", Permission: auth.DecideMismatches, Handler: p.reviewAll(false)},
		{Pattern: "POST /mismatches/bulk", Permission: auth.DecideMismatches, Handler: p.startBulk},
		{Pattern: "GET /mismatches/bulk/{id}", Permission: auth.DecideMismatches, Handler: p.bulkReport},
	}
}

// filter shows open mismatches unless the query names a state, or a run, whose repairs are what one came to see.
func (p MismatchPages) filter(r *Request) (mismatches.Filter, error) {
	query := r.URL.Query()
	everyState := query.Get("state") == templates.EveryMismatchState
	if everyState {
		query.Del("state")
	}
	filter, err := listing.Parse(query, r.Zone, mismatches.ReadFilter)
	if !everyState && filter.RunID == 0 {
		filter.State = cmp.Or(filter.State, rules.Open)
	}
	return filter, err
}

func (p MismatchPages) list(r *Request) (err error) {
	var queue templates.MismatchQueue
	if queue.Filter, err = p.filter(r); err != nil {
		return err
	}
	request, err := listing.ParseRequest(r.URL.Query())
	if err != nil {
		return err
	}
	if queue.Page, err = mismatches.List(r.Context(), p.DB, queue.Filter, request); err != nil {
		return err
	}
	if queue.Totals, err = mismatches.Totals(r.Context(), p.DB, queue.Filter); err != nil {
		return err
	}
	return r.Render(templates.MismatchQueuePage(queue))
}

func (p MismatchPages) show(r *Request) error {
	detail, err := p.detail(r)
	if err != nil {
		return err
	}
	return r.Render(templates.MismatchPage(detail))
}

func (p MismatchPages) detail(r *Request) (detail templates.MismatchDetail, err error) {
	id, err := r.ID()
	if err != nil {
		return detail, err
	}
	m, err := ledger.GetMismatch(r.Context(), p.DB, id)
	if err != nil {
		return detail, err
	}
	detail.Reason, detail.Note, detail.Different = r.Field("reason"), r.Field("text"), r.Checked("different")
	orderID := m.LinkedOrder
	if r.Form.Has("order_id") {
		orderID = strings.TrimSpace(r.Form.Get("order_id"))
	}
	if detail.MismatchProposal, err = p.propose(r.Context(), m, true, orderID); err != nil {
		return detail, err
	}
	if detail.Dismissal, err = p.propose(r.Context(), m, false, ""); err != nil {
		return detail, err
	}
	payments, err := ledger.FindPayments(r.Context(), p.DB, []rules.Key{m.Key})
	if err != nil {
		return detail, err
	}
	source := p.Sources.Cached().Find(m.Source)
	detail.HasPayment, detail.AsksProvider = len(payments) > 0, source != nil && source.Fetcher() != nil && m.PaymentID != ""
	if m.Kind == rules.NotFulfilled && m.State == rules.Open {
		if detail.Resendable, err = ledger.CreditNotifications(r.Context(), p.DB, m.Key); err != nil {
			return detail, err
		}
	}
	detail.History, err = mismatches.History(r.Context(), p.DB, id)
	return detail, err
}

// propose says what approving a mismatch would do, or else dismissing it.
func (p MismatchPages) propose(ctx context.Context, m *rules.Mismatch, approve bool, orderID string) (proposal templates.MismatchProposal, err error) {
	proposal = templates.MismatchProposal{Mismatch: m, Link: orderID}
	switch {
	case m.State != rules.Open:
	case approve:
		if proposal.Plan, err = p.Decisions.Preview(ctx, m, orderID); err == nil {
			proposal.Warnings, err = p.Decisions.Warnings(ctx, m)
		}
	default:
		proposal.Plan, err = p.Decisions.PreviewDismissal(ctx, m)
	}
	if fault.KindOf(err) != fault.Internal {
		proposal.Obstacle, err = err.Error(), nil
	}
	return proposal, err
}

func (p MismatchPages) decide(done string, decide func(context.Context, mismatches.Decision) (mismatches.Result, error)) func(*Request) error {
	return func(r *Request) error {
		id, err := r.ID()
		if err != nil {
			return err
		}
		decision := mismatches.Decision{
			MismatchID: id, Actor: r.Actor(), Reason: r.Field("reason"),
			OrderID: r.Field("order_id"), Fingerprint: r.Field("fingerprint"), Plan: r.Field("plan"), DismissalPlan: r.Field("dismissal_plan"),
			StopAtWarning: !r.Checked("different"),
		}
		result, err := decide(r.Context(), decision)
		switch {
		case err != nil:
			return p.showProblem(r, err)
		case result.Mismatch.State == rules.Open && result.Mismatch.FirstApprover != "":
			return r.Done(templates.MismatchAddress(id), "Your decision is recorded. Nothing changes until a second admin agrees.")
		}
		if result.Mismatch.State == rules.Open {
			return r.Done(templates.MismatchAddress(id), "%s", done)
		}
		return r.Done(templates.MismatchAddress(id), "%s What was done: %s", done, strings.Join(result.Effects, " "))
	}
}

// showProblem shows the mismatch as it is now, and keeps what was typed.
func (p MismatchPages) showProblem(r *Request, problem error) error {
	detail, err := p.detail(r)
	if err != nil {
		return err
	}
	return r.RenderProblem(problem, templates.MismatchPage(detail))
}

func (p MismatchPages) recheck(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	m, err := p.Decisions.Recheck(r.Context(), r.Actor(), id)
	if err == nil && m.Kind == rules.PayoutMismatch {
		// Its facts are the payout and the bank statements, which the books know nothing of.
		if err = p.Bank.Review(r.Context()); err == nil {
			m, err = ledger.GetMismatch(r.Context(), p.DB, id)
		}
	}
	switch {
	case err != nil:
		return r.Refuse(templates.MismatchAddress(id), err)
	case m.State == rules.Open:
		return r.Done(templates.MismatchAddress(id), "Checked again. It still needs a decision.")
	}
	return r.Done(templates.MismatchAddress(id), "Checked again. It no longer needs a decision.")
}

func (p MismatchPages) resend(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	resent, err := p.Decisions.Resend(r.Context(), r.Actor(), id)
	if err != nil {
		return r.Refuse(templates.MismatchAddress(id), err)
	}
	return r.Done(templates.MismatchAddress(id), "Resending %s. The mismatch clears once the shop reports the order as paid or fulfilled.",
		kit.Plural(len(resent), "notification", "notifications"))
}

func (p MismatchPages) addNote(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	if err := p.Notes.AddToMismatch(r.Context(), r.Actor(), id, r.Field("text")); err != nil {
		return p.showProblem(r, err)
	}
	return r.Done(templates.MismatchAddress(id), "Note added.")
}
