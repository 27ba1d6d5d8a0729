package ledger

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
)

// Decision is an admin's answer to a mismatch.
type Decision struct {
	MismatchID int64
	Actor      audit.Actor
	Reason     string
	// OrderID, on an approval, links the payment to that order.
	OrderID string
	// Fingerprint and Plan, when set, are those of the facts and the Plan that the admin was shown.
	Fingerprint, Plan string
}

// Result is what a Decision did.
type Result struct {
	// Mismatch is still open after the first of two approvals.
	Mismatch *Mismatch
	// Effects are sentences for people.
	Effects []string
}

// decisionState is what the audit log keeps from before and after a decision.
type decisionState struct {
	Mismatch      MismatchState `json:"mismatch"`
	Summary       string        `json:"summary"`
	FirstApprover audit.Actor   `json:"first_approver,omitempty"`
	Payment       *View         `json:"payment,omitempty"`
	Effects       []string      `json:"effects,omitempty"`
}

func (b *book) stateOf(m *Mismatch, effects []string) decisionState {
	state := decisionState{Mismatch: m.State, Summary: m.Summary, FirstApprover: m.FirstApprover, Effects: effects}
	if p := b.payments[m.Key]; p != nil && (p.ID != 0 || p.Facts.IsPaid()) {
		state.Payment = new(p.View(b.sources.ProviderOf(p.Source)))
	}
	return state
}

// Dismiss closes a mismatch, which stays dismissed unless the facts change. It changes
// nothing else, except that a payment held only by this mismatch is credited.
func (s *Service) Dismiss(ctx context.Context, decision Decision) (result Result, err error) {
	stored, err := s.subjectOf(ctx, &decision)
	if err != nil {
		return Result{}, err
	}
	err = s.decide(ctx, stored, stored.scope(""), func(tx pgx.Tx, b *book, m *Mismatch) error {
		if err := decision.mustFit(stored, m); err != nil {
			return err
		}
		before := b.stateOf(m, nil)
		b.close(m, Dismissed, decision.Actor, decision.Reason)
		if p := b.payments[m.Key]; m.Kind == NotPaid && p != nil && p.Standing == Held {
			b.change(p, func() {})
		}
		result = Result{Mismatch: m, Effects: b.describe(m, b.entries, b.messages)}
		return decision.record(ctx, tx, "mismatch.dismiss", before, b.stateOf(m, result.Effects))
	})
	return result, err
}

// Reopen takes a dismissal back.
func (s *Service) Reopen(ctx context.Context, decision Decision) (result Result, err error) {
	stored, err := s.subjectOf(ctx, &decision)
	if err != nil {
		return Result{}, err
	}
	err = s.decide(ctx, stored, stored.scope(""), func(tx pgx.Tx, b *book, m *Mismatch) error {
		if m.State != Dismissed {
			return fault.New(fault.Conflict, "Mismatch %d is %s. Only a dismissed one can be reopened.", m.ID, m.State)
		}
		before := b.stateOf(m, nil)
		m.State, m.ClosedAt, m.ClosedBy, m.Reason = Open, time.Time{}, "", ""
		b.changedMismatches.add(m)
		// Whatever the re-check finds shows in the mismatch itself.
		_, _ = b.recheck(m, evidence{})
		result = Result{Mismatch: m, Effects: b.describe(m, b.entries, b.messages)}
		return decision.record(ctx, tx, "mismatch.reopen", before, b.stateOf(m, nil))
	})
	return result, err
}

// Recheck brings an open mismatch up to date, as an approval does first, and decides nothing.
func (s *Service) Recheck(ctx context.Context, actor audit.Actor, id int64) (now *Mismatch, err error) {
	stored, err := GetMismatch(ctx, s.pool, id)
	if err != nil {
		return nil, err
	}
	decision := Decision{MismatchID: id, Actor: actor}
	err = s.withEvidence(ctx, stored, decision, func(tx pgx.Tx, b *book, m *Mismatch, proof evidence) error {
		now, b.origin.via = m, ViaCheck
		before := b.stateOf(m, nil)
		_, _ = b.recheck(m, proof)
		return decision.record(ctx, tx, "mismatch.recheck", before, b.stateOf(m, nil))
	})
	return now, err
}

// Approve asks the provider again and, if the facts still hold, does what Preview describes.
func (s *Service) Approve(ctx context.Context, decision Decision) (result Result, err error) {
	stored, err := s.subjectOf(ctx, &decision)
	if err != nil {
		return Result{}, err
	}
	// What the re-check learned is committed even when the approval is refused.
	var refusal error
	err = s.withEvidence(ctx, stored, decision, func(tx pgx.Tx, b *book, m *Mismatch, proof evidence) (err error) {
		var plan Plan
		if proof, plan, refusal = s.admit(b, m, proof, decision); refusal == nil {
			result, err = b.carryOut(ctx, tx, m, proof, plan, decision)
		}
		return err
	})
	if err != nil {
		return Result{}, err
	}
	return result, refusal
}

// admit makes every check that can refuse an approval.
func (s *Service) admit(b *book, m *Mismatch, proof evidence, decision Decision) (_ evidence, plan Plan, err error) {
	if proof, err = b.recheck(m, proof); err != nil {
		return proof, plan, err
	}
	if plan, err = s.plan(b, m, proof, decision.OrderID); err != nil {
		return proof, plan, err
	}
	if decision.Plan != "" && decision.Plan != plan.Digest {
		return proof, plan, fault.New(fault.Conflict, "Nothing was approved, because it would do something other than what you were shown. It would: %s", strings.Join(plan.Effects, " "))
	}
	return proof, plan, s.mayApprove(b, m, proof, plan, decision.Actor)
}

func (b *book) carryOut(ctx context.Context, tx pgx.Tx, m *Mismatch, proof evidence, plan Plan, decision Decision) (Result, error) {
	before := b.stateOf(m, nil)
	if plan.NeedsTwoAdmins && plan.FirstApprover == "" {
		m.FirstApprover, m.agreedPlan, m.LinkedOrder, m.Reason = decision.Actor, plan.Digest, decision.OrderID, decision.Reason
		b.changedMismatches.add(m)
		result := Result{Mismatch: m, Effects: []string{"Wait for a second admin to agree."}}
		return result, decision.record(ctx, tx, "mismatch.first_approval", before, b.stateOf(m, plan.Effects))
	}
	m.FirstApprover = plan.FirstApprover
	effects, err := b.approve(m, proof, decision)
	if err != nil {
		return Result{}, err
	}
	if m.IsAboutOrder() {
		if _, err := tx.Exec(ctx, `UPDATE orders SET status = 'open', updated_at = $2 WHERE order_id = $1`, m.OrderID, b.now); err != nil {
			return Result{}, err
		}
	}
	return Result{Mismatch: m, Effects: effects}, decision.record(ctx, tx, "mismatch.approve", before, b.stateOf(m, effects))
}

// subjectOf tidies and checks what was typed, and reads the mismatch.
func (s *Service) subjectOf(ctx context.Context, decision *Decision) (*Mismatch, error) {
	var err error
	if decision.Reason, err = checkedNote("A reason", decision.Reason); err != nil {
		return nil, err
	}
	decision.OrderID = strings.TrimSpace(decision.OrderID)
	if err := checkText("The order id", decision.OrderID, payment.MaxIDBytes); err != nil {
		return nil, err
	}
	return GetMismatch(ctx, s.pool, decision.MismatchID)
}

// withEvidence asks the provider, outside any transaction, and then runs act if the mismatch is open and unchanged.
func (s *Service) withEvidence(ctx context.Context, stored *Mismatch, decision Decision, act func(pgx.Tx, *book, *Mismatch, evidence) error) (err error) {
	if err := decision.mustFit(stored, stored); err != nil {
		return err
	}
	var proof evidence
	// Answering a flag moves no money, unless it links an order.
	if stored.Kind != Flagged || decision.OrderID != "" {
		if proof, err = s.evidenceFor(ctx, stored); err != nil {
			return err
		}
	}
	wanted := stored.scope(decision.OrderID)
	wanted.addRecord(stored.Source, proof.Record)
	return s.decide(ctx, stored, wanted, func(tx pgx.Tx, b *book, m *Mismatch) error {
		if err := decision.mustFit(stored, m); err != nil {
			return err
		}
		if m.Theirs.OrderID != stored.Theirs.OrderID || m.LinkedOrder != stored.LinkedOrder {
			// The book was loaded without the order that is now in question.
			return factsChanged(m)
		}
		return act(tx, b, m, proof)
	})
}

// decide runs act under the lock, on the mismatch as it is then, and saves the book.
func (s *Service) decide(ctx context.Context, stored *Mismatch, wanted scope, act func(pgx.Tx, *book, *Mismatch) error) error {
	return pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		if stored.IsAboutOrder() {
			// Orders are locked before the books, as when they are registered.
			if _, err := tx.Exec(ctx, `SELECT FROM orders WHERE order_id = $1 FOR UPDATE`, stored.OrderID); err != nil {
				return err
			}
		}
		b, err := s.lockedBook(ctx, tx, wanted)
		if err != nil {
			return err
		}
		m := b.mismatches[stored.key()]
		b.origin = origin{via: ViaApproval, mismatchID: m.ID}
		if err := act(tx, b, m); err != nil {
			return err
		}
		return s.save(ctx, tx, b)
	})
}

func (m *Mismatch) scope(linkedOrder string) scope {
	return scope{keys: []Key{m.Key}, orderIDs: []string{m.OrderID, m.Theirs.OrderID, m.LinkedOrder, linkedOrder}}
}

// mustFit fails unless the mismatch is still open, with the facts that it had when it was read and shown.
func (d Decision) mustFit(read, now *Mismatch) error {
	if err := now.mustBeOpen(); err != nil {
		return err
	}
	if now.Fingerprint != read.Fingerprint || (d.Fingerprint != "" && d.Fingerprint != now.Fingerprint) {
		return factsChanged(now)
	}
	return nil
}

func (m *Mismatch) mustBeOpen() error {
	switch m.State {
	case Open:
		return nil
	case Approved, Dismissed:
		return fault.New(fault.Conflict, "Mismatch %d was already %s by %s.", m.ID, m.State, m.ClosedBy)
	default:
		return fault.New(fault.Conflict, "Mismatch %d is %s and needs no decision. %s", m.ID, m.State, m.Reason)
	}
}

func factsChanged(m *Mismatch) error {
	return fault.New(fault.Conflict, "The facts of mismatch %d have changed, so nothing was decided. Now: %s", m.ID, m.Summary)
}

func auditSubjectOfMismatch(id int64) string { return fmt.Sprintf("mismatch %d", id) }

func (d Decision) record(ctx context.Context, tx pgx.Tx, name string, before, after decisionState) error {
	return audit.Record(ctx, tx, audit.Action{
		Actor: d.Actor, Name: name, Subject: auditSubjectOfMismatch(d.MismatchID), Reason: d.Reason, Before: before, After: after,
	})
}
