package api

import (
	"context"
	"net/http"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notes"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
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
		{Pattern: "GET /mismatches", Permission: auth.Read, Handler: m.list},
		{Pattern: "GET /mismatches/{id}", Permission: auth.Read, Handler: m.get},
		{Pattern: "GET /mismatches/{id}/preview", Permission: auth.Read, Handler: m.preview},
		{Pattern: "POST /mismatches/{id}/approve", Permission: auth.DecideMismatches, Handler: decideMismatch(m.Decisions.Approve)},
		{Pattern: "POST /mismatches/{id}/dismiss", Permission: auth.DecideMismatches, Handler: decideMismatch(m.Decisions.Dismiss)},
		{Pattern: "POST /mismatches/{id}/reopen", Permission: auth.DecideMismatches, Handler: decideMismatch(m.Decisions.Reopen)},
		{Pattern: "GET /mismatches/{id}/notes", Permission: auth.Read, Handler: m.notes},
		{Pattern: "POST /mismatches/{id}/notes", Permission: auth.Annotate, Handler: m.addNote},
	}
}

type mismatchSideShape struct {
	State   string `json:"state"`
	OrderID string `json:"order_id"`
	payment.Money
	RefundedAmount payment.Amount `json:"refunded_amount"`
}

type mismatchShape struct {
	ID        int64               `json:"id"`
	Kind      rules.MismatchKind  `json:"kind"`
	State     rules.MismatchState `json:"state"`
	Against   rules.Against       `json:"against"`
	Source    string              `json:"source"`
	PaymentID string              `json:"payment_id"`
	OrderID   string              `json:"order_id"`
	Summary   string              `json:"summary"`
	payment.Money
	Ours          mismatchSideShape `json:"ours"`
	Theirs        mismatchSideShape `json:"theirs"`
	Fingerprint   string            `json:"fingerprint"`
	Cause         *rules.Cause      `json:"cause"`
	Via           rules.Via         `json:"via"`
	RunID         *int64            `json:"run_id"`
	OpenedAt      time.Time         `json:"opened_at"`
	ClosedAt      *time.Time        `json:"closed_at"`
	ClosedBy      string            `json:"closed_by"`
	Reason        string            `json:"reason"`
	FirstApprover string            `json:"first_approver"`
	LinkedOrder   string            `json:"linked_order_id"`
}

type mismatchDecisionShape struct {
	mismatchShape
	Effects []string `json:"effects"`
}

func shapeMismatch(m *rules.Mismatch) mismatchShape {
	side := func(s rules.Side) mismatchSideShape {
		return mismatchSideShape{State: s.State, OrderID: s.OrderID, Money: s.Price, RefundedAmount: s.Refunded}
	}
	return mismatchShape{
		ID: m.ID, Kind: m.Kind, State: m.State, Against: m.Against, Source: m.Source, PaymentID: m.PaymentID, OrderID: m.OrderID,
		Summary: m.Summary, Money: m.Money, Ours: side(m.Ours), Theirs: side(m.Theirs), Fingerprint: m.Fingerprint,
		Cause: postgres.Null(m.Cause), Via: m.Via, RunID: postgres.Null(m.RunID), OpenedAt: m.OpenedAt.UTC(),
		ClosedAt: postgres.Null(m.ClosedAt.UTC()), ClosedBy: m.ClosedBy, Reason: m.Reason, FirstApprover: m.FirstApprover, LinkedOrder: m.LinkedOrder,
	}
}

func (m Mismatches) list(r *Request) error {
	return serveList(r, m.DB, mismatches.ParseFilter, mismatches.List, shapeMismatch)
}

func (m Mismatches) named(r *Request) (*rules.Mismatch, error) {
	id, err := r.ID()
	if err != nil {
		return nil, err
	}
	return ledger.GetMismatch(r.Context(), m.DB, id)
}

func (m Mismatches) get(r *Request) error {
	mismatch, err := m.named(r)
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, shapeMismatch(mismatch))
}

func (m Mismatches) preview(r *Request) error {
	mismatch, err := m.named(r)
	if err != nil {
		return err
	}
	plan, err := m.Decisions.Preview(r.Context(), mismatch, r.URL.Query().Get("order_id"))
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, struct {
		Effects        []string `json:"effects"`
		Plan           string   `json:"plan"`
		NeedsTwoAdmins bool     `json:"needs_two_admins"`
	}{plan.Effects, plan.Digest, plan.NeedsTwoAdmins})
}

func decideMismatch(decide func(context.Context, mismatches.Decision) (mismatches.Result, error)) func(*Request) error {
	return func(r *Request) error {
		id, err := r.ID()
		if err != nil {
			return err
		}
		var body struct {
			Reason      string `json:"reason"`
			OrderID     string `json:"order_id"`
			Fingerprint string `json:"fingerprint"`
			Plan        string `json:"plan"`
		}
		if err := r.ReadJSON(&body); err != nil {
			return err
		}
		result, err := decide(r.Context(), mismatches.Decision{
			MismatchID: id, Actor: r.Actor(), Reason: body.Reason, OrderID: body.OrderID, Fingerprint: body.Fingerprint, Plan: body.Plan,
		})
		if err != nil {
			return err
		}
		return r.JSON(http.StatusOK, mismatchDecisionShape{shapeMismatch(result.Mismatch), result.Effects})
	}
}

func (m Mismatches) notes(r *Request) error {
	mismatch, err := m.named(r)
	if err != nil {
		return err
	}
	return m.writeNotes(r, mismatch.ID)
}

func (m Mismatches) addNote(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	var body struct {
		Text string `json:"text"`
	}
	if err := r.ReadJSON(&body); err != nil {
		return err
	}
	if err := m.Notes.AddToMismatch(r.Context(), r.Actor(), id, body.Text); err != nil {
		return err
	}
	return m.writeNotes(r, id)
}

func (m Mismatches) writeNotes(r *Request, id int64) error {
	found, err := notes.OfMismatch(r.Context(), m.DB, id)
	if err != nil {
		return err
	}
	type shape struct {
		Author    audit.Actor `json:"author"`
		Text      string      `json:"text"`
		CreatedAt time.Time   `json:"created_at"`
	}
	return WriteList(r, listing.Page[notes.Note]{Rows: found}, func(note notes.Note) shape {
		return shape{Author: note.Actor, Text: note.Text, CreatedAt: note.At.UTC()}
	})
}
