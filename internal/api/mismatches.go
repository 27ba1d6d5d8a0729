package api

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notes"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
	"tallyhook/internal/views"
)

// Mismatches serves /mismatches.
type Mismatches struct {
	DB        postgres.Querier
	Decisions *mismatches.Service
	Notes     *notes.Service
}

// Routes lists the operations.
func (m Mismatches) Routes() []Route {
	return []Route{
		{
			Pattern: "GET /mismatches", Permission: auth.Read, ID: "listMismatches",
			Summary: "List mismatches, newest first",
			Params:  []Param{{Name: "run", Doc: "The run that opened them.", Schema: huma.Schema{Type: huma.TypeInteger}}},
			Handler: lists(m.DB, mismatches.ReadFilter, mismatches.List, views.MismatchOf),
		},
		{
			Pattern: "GET /mismatches/{id}", Permission: auth.Read, ID: "getMismatch",
			Summary: "Get a mismatch",
			Handler: Returns(http.StatusOK, "The mismatch.", m.get),
		},
		{
			Pattern: "GET /mismatches/{id}/preview", Permission: auth.Read, ID: "previewApproval",
			Summary: "Preview what approving or dismissing a mismatch would do",
			Params: []Param{
				{Name: "order_id", Doc: "The order to link the payment to."},
				{Name: "decision", Schema: huma.Schema{Default: "approve", Enum: oneOf("approve", "dismiss").Enum}},
			},
			Handler: Returns(http.StatusOK, "What the decision would do.", m.preview),
		},
		{
			Pattern: "POST /mismatches/{id}/approve", Permission: auth.DecideMismatches, ID: "approveMismatch",
			Summary:  "Approve a mismatch: check the facts again, then book the entries that settle it",
			Required: []string{"reason"},
			Handler:  decides("What was done. The state is still open after the first of two approvals.", m.Decisions.Approve),
		},
		{
			Pattern: "POST /mismatches/{id}/dismiss", Permission: auth.DecideMismatches, ID: "dismissMismatch",
			Summary:  "Dismiss a mismatch, and credit its payment if nothing else holds it",
			Required: []string{"reason"},
			Handler:  decides("What was done. An API token cannot release an amount that needs two admins.", m.Decisions.Dismiss),
		},
		{
			Pattern: "POST /mismatches/{id}/reopen", Permission: auth.DecideMismatches, ID: "reopenMismatch",
			Summary:  "Reopen a dismissed or cleared mismatch",
			Required: []string{"reason"},
			Handler:  decides("What was done.", m.Decisions.Reopen),
		},
		{
			Pattern: "POST /mismatches/{id}/resend", Permission: auth.Replay, ID: "resendCredit",
			Summary: "Resend the credit's notifications for an open not_fulfilled mismatch",
			Handler: Returns(http.StatusAccepted, "The notifications, pending again under their own ids.", m.resend),
		},
		{
			Pattern: "GET /mismatches/{id}/notes", Permission: auth.Read, ID: "listMismatchNotes",
			Summary: "List a mismatch's notes, oldest first",
			Handler: Returns(http.StatusOK, "Every note.", m.notes),
		},
		{
			Pattern: "POST /mismatches/{id}/notes", Permission: auth.Annotate, ID: "addMismatchNote",
			Summary:  "Add a note",
			Required: []string{"text"},
			Handler:  Accepts(http.StatusOK, "Every note, the new one last.", m.addNote),
		},
	}
}

func (m Mismatches) named(r *Request) (*rules.Mismatch, error) {
	id, err := r.ID()
	if err != nil {
		return nil, err
	}
	return ledger.GetMismatch(r.Context(), m.DB, id)
}

func (m Mismatches) get(r *Request) (views.Mismatch, error) {
	mismatch, err := m.named(r)
	if err != nil {
		return views.Mismatch{}, err
	}
	return views.MismatchOf(mismatch), nil
}

// MismatchPlan is what approving a mismatch would do.
type MismatchPlan struct {
	Effects        []string          `json:"effects"`
	Plan           string            `json:"plan"`
	NeedsTwoAdmins bool              `json:"needs_two_admins"`
	Warnings       []MismatchWarning `json:"warnings" doc:"For an approval of a missing credit: unmatched payments of the same amount and time. They do not block the approval."`
}

// MismatchWarning names a payment that a missing credit may repeat under another id.
type MismatchWarning struct {
	Source    string `json:"source"`
	PaymentID string `json:"payment_id"`
	Message   string `json:"message"`
}

func warningsOf(found []mismatches.Warning) []MismatchWarning {
	warnings := make([]MismatchWarning, len(found))
	for i, warning := range found {
		warnings[i] = MismatchWarning{Source: warning.Source, PaymentID: warning.PaymentID, Message: warning.Sentence}
	}
	return warnings
}

func (m Mismatches) preview(r *Request) (MismatchPlan, error) {
	mismatch, err := m.named(r)
	if err != nil {
		return MismatchPlan{}, err
	}
	var plan rules.Plan
	var warnings []mismatches.Warning
	switch r.URL.Query().Get("decision") {
	case "", "approve":
		if plan, err = m.Decisions.Preview(r.Context(), mismatch, r.URL.Query().Get("order_id")); err == nil {
			warnings, err = m.Decisions.Warnings(r.Context(), mismatch)
		}
	case "dismiss":
		plan, err = m.Decisions.PreviewDismissal(r.Context(), mismatch)
	default:
		err = fault.New(fault.Invalid, "decision must be approve or dismiss.")
	}
	return MismatchPlan{Effects: plan.Effects, Plan: plan.Digest, NeedsTwoAdmins: plan.NeedsTwoAdmins, Warnings: warningsOf(warnings)}, err
}

type decisionBody struct {
	Reason        string `json:"reason"`
	OrderID       string `json:"order_id" doc:"For an approval: a registered order to link the payment to."`
	Fingerprint   string `json:"fingerprint" doc:"For an approval or a dismissal: the fingerprint that you read. If the facts have changed since, the answer is 409."`
	Plan          string `json:"plan" doc:"For an approval: the plan that the preview gave. If approving would now do anything else, the answer is 409."`
	DismissalPlan string `json:"dismissal_plan" doc:"For a dismissal: the plan that the preview gave. If dismissing would now do anything else, the answer is 409."`
}

// MismatchDecision is a mismatch after a decision, and what the decision did.
type MismatchDecision struct {
	views.Mismatch
	Effects  []string          `json:"effects"`
	Warnings []MismatchWarning `json:"warnings" doc:"The warnings that applied when the mismatch was approved, as in the preview."`
}

func decides(meaning string, decide func(context.Context, mismatches.Decision) (mismatches.Result, error)) Handler {
	return Accepts(http.StatusOK, meaning, func(r *Request, decode Decoder[decisionBody]) (MismatchDecision, error) {
		id, err := r.ID()
		if err != nil {
			return MismatchDecision{}, err
		}
		var body decisionBody
		if err := decode(&body); err != nil {
			return MismatchDecision{}, err
		}
		result, err := decide(r.Context(), mismatches.Decision{
			MismatchID: id, Actor: r.Actor(), Reason: body.Reason, OrderID: body.OrderID, Fingerprint: body.Fingerprint, Plan: body.Plan, DismissalPlan: body.DismissalPlan,
		})
		if err != nil {
			return MismatchDecision{}, err
		}
		return MismatchDecision{Mismatch: views.MismatchOf(result.Mismatch), Effects: result.Effects, Warnings: warningsOf(result.Warnings)}, nil
	})
}

func (m Mismatches) resend(r *Request) (Page[views.Notification], error) {
	id, err := r.ID()
	if err != nil {
		return Page[views.Notification]{}, err
	}
	resent, err := m.Decisions.Resend(r.Context(), r.Actor(), id)
	return onlyPage(resent, views.NotificationOf), err
}

// MismatchNote is a note on a mismatch.
type MismatchNote struct {
	Author    audit.Actor `json:"author"`
	Text      string      `json:"text"`
	CreatedAt time.Time   `json:"created_at"`
}

func (m Mismatches) notes(r *Request) (Page[MismatchNote], error) {
	mismatch, err := m.named(r)
	if err != nil {
		return Page[MismatchNote]{}, err
	}
	found, err := notes.OfMismatch(r.Context(), m.DB, mismatch.ID)
	return onlyPage(found, func(note notes.Note) MismatchNote {
		return MismatchNote{Author: note.Actor, Text: note.Text, CreatedAt: note.At.UTC()}
	}), err
}

type noteBody struct {
	Text string `json:"text"`
}

func (m Mismatches) addNote(r *Request, decode Decoder[noteBody]) (Page[MismatchNote], error) {
	id, err := r.ID()
	if err != nil {
		return Page[MismatchNote]{}, err
	}
	var body noteBody
	if err := decode(&body); err != nil {
		return Page[MismatchNote]{}, err
	}
	if err := m.Notes.AddToMismatch(r.Context(), r.Actor(), id, body.Text); err != nil {
		return Page[MismatchNote]{}, err
	}
	return m.notes(r)
}
