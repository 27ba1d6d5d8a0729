package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"tallyhook/internal/audit"
	"tallyhook/internal/fault"
	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
)

// Decision is an admin's answer to a mismatch.
type Decision struct {
	MismatchID int64
	Actor      audit.Actor
	Reason     string
	// OrderID, on an approval, links the payment to that order.
	OrderID string
	// Fingerprint, when set, is that of the facts the admin was shown.
	Fingerprint string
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
	Mismatch MismatchState `json:"mismatch"`
	Payment  *View         `json:"payment,omitempty"`
	Effects  []string      `json:"effects,omitempty"`
}

func (b *book) stateOf(m *Mismatch, effects []string) decisionState {
	state := decisionState{Mismatch: m.State, Effects: effects}
	if p := b.payments[m.Key]; p != nil && (p.ID != 0 || p.Facts.IsPaid()) {
		state.Payment = new(p.View(b.sources.ProviderOf(p.Source)))
	}
	return state
}

// Dismiss closes a mismatch and changes nothing else. It stays dismissed unless the facts change.
func (s *Service) Dismiss(ctx context.Context, decision Decision) (result Result, err error) {
	stored, err := s.openMismatch(ctx, &decision)
	if err != nil {
		return Result{}, err
	}
	err = s.decide(ctx, stored, decision, stored.scope(""), func(tx pgx.Tx, b *book, m *Mismatch) error {
		before := b.stateOf(m, nil)
		b.close(m, Dismissed, decision.Actor, decision.Reason)
		result = Result{Mismatch: m, Effects: []string{"Leave the books as they are."}}
		return decision.record(ctx, tx, "mismatch.dismiss", before, b.stateOf(m, nil))
	})
	return result, err
}

// Approve asks the provider again and, if the facts still hold, appends the entries that Preview describes.
func (s *Service) Approve(ctx context.Context, decision Decision) (result Result, err error) {
	stored, err := s.openMismatch(ctx, &decision)
	if err != nil {
		return Result{}, err
	}
	proof, err := s.evidenceFor(ctx, stored)
	if err != nil {
		return Result{}, err
	}
	wanted := stored.scope(decision.OrderID)
	wanted.addRecord(stored.Source, proof.Record)
	// What the re-check learned is committed even when it stops the approval.
	var outdated error
	err = s.decide(ctx, stored, decision, wanted, func(tx pgx.Tx, b *book, m *Mismatch) (err error) {
		if outdated = b.recheck(m, proof); outdated != nil {
			return nil
		}
		result, err = s.approveChecked(ctx, tx, b, m, proof, decision)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	return result, outdated
}

func (s *Service) approveChecked(ctx context.Context, tx pgx.Tx, b *book, m *Mismatch, proof evidence, decision Decision) (Result, error) {
	before := b.stateOf(m, nil)
	if s.NeedsSecondAdmin(m) {
		if strings.HasPrefix(string(decision.Actor), "token:") {
			return Result{}, fault.New(fault.Forbidden, "This amount needs two admins, each signed in. An API token cannot be one of them.")
		}
		if m.FirstApprover == decision.Actor {
			return Result{}, fault.New(fault.Conflict, "You have already approved this. A different admin must agree.")
		}
		if m.FirstApprover == "" {
			m.FirstApprover, m.Reason = decision.Actor, decision.Reason
			b.changedMismatches.add(m)
			result := Result{Mismatch: m, Effects: []string{"Wait for a second admin to agree."}}
			return result, decision.record(ctx, tx, "mismatch.first_approval", before, b.stateOf(m, result.Effects))
		}
	}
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

// Preview says what approving an open mismatch would do now, by doing it to a book that is thrown away.
func (s *Service) Preview(ctx context.Context, stored *Mismatch, orderID string) ([]string, error) {
	b, err := s.loadBook(ctx, s.pool, stored.scope(orderID))
	if err != nil {
		return nil, err
	}
	m := b.mismatches[stored.key()]
	if err := m.mustBeOpen(); err != nil {
		return nil, err
	}
	return b.approve(m, s.storedEvidence(m), Decision{OrderID: orderID})
}

// NeedsSecondAdmin reports whether the amount at stake is above what one admin may approve.
func (s *Service) NeedsSecondAdmin(m *Mismatch) bool {
	return s.options.SecondApproval.exceeded(m.Money)
}

func (s *Service) openMismatch(ctx context.Context, decision *Decision) (*Mismatch, error) {
	var err error
	if decision.Reason, err = checkedNote("A reason", decision.Reason); err != nil {
		return nil, err
	}
	decision.OrderID = strings.TrimSpace(decision.OrderID)
	if err := checkText("The order id", decision.OrderID, payment.MaxIDBytes); err != nil {
		return nil, err
	}
	m, err := GetMismatch(ctx, s.pool, decision.MismatchID)
	if err != nil {
		return nil, err
	}
	return m, m.mustBeOpen()
}

// decide runs act under the lock, once the mismatch is known to be open still and unchanged.
func (s *Service) decide(ctx context.Context, stored *Mismatch, decision Decision, wanted scope, act func(pgx.Tx, *book, *Mismatch) error) error {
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
		if err := m.mustBeOpen(); err != nil {
			return err
		}
		if m.Fingerprint != stored.Fingerprint || (decision.Fingerprint != "" && decision.Fingerprint != m.Fingerprint) {
			return factsChanged(m)
		}
		b.origin = origin{via: ViaApproval, mismatchID: m.ID}
		if err := act(tx, b, m); err != nil {
			return err
		}
		return s.save(ctx, tx, b)
	})
}

func (m *Mismatch) scope(linkedOrder string) scope {
	return scope{keys: []Key{m.Key}, orderIDs: []string{m.OrderID, m.Theirs.OrderID, linkedOrder}}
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

func (d Decision) record(ctx context.Context, tx pgx.Tx, name string, before, after decisionState) error {
	return audit.Record(ctx, tx, audit.Action{
		Actor: d.Actor, Name: name, Subject: fmt.Sprintf("mismatch %d", d.MismatchID), Reason: d.Reason, Before: before, After: after,
	})
}

// evidence is the provider's record on which an approval rests.
type evidence struct {
	Record
	// fresh is set when the API was asked just now; fromAPI also when it was asked earlier.
	fresh, fromAPI bool
}

func (s *Service) storedEvidence(m *Mismatch) evidence {
	return evidence{Record: Record{PaymentID: m.PaymentID, Report: m.report}, fromAPI: m.Via != ViaStatement}
}

func (s *Service) evidenceFor(ctx context.Context, m *Mismatch) (evidence, error) {
	set, err := s.sources.Current(ctx)
	if err != nil {
		return evidence{}, err
	}
	source := set.Find(m.Source)
	if source == nil || m.PaymentID == "" || m.Kind == Flagged {
		return s.storedEvidence(m), nil
	}
	record, err := s.Fetch(ctx, source, provider.Lookup{PaymentID: m.PaymentID, OrderID: m.OrderID})
	if errors.Is(err, provider.ErrCannotLookUp) {
		return s.storedEvidence(m), nil
	}
	if err != nil {
		return evidence{}, fault.New(fault.Unavailable, "Nothing was approved, because the facts could not be checked with the provider: %s", err)
	}
	return evidence{Record: record, fresh: true, fromAPI: true}, nil
}
