// Package mismatches is the queue of disagreements that a person should see, and the admins' decisions on them.
// What a decision does to the books is up to ledger/rules; this package asks the provider, locks, saves and audits.
package mismatches

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notes"
	"tallyhook/internal/orders"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
)

// Service carries out decisions.
type Service struct {
	pool    *pgxpool.Pool
	sources *sources.Store
	ledger  *ledger.Service
}

// New returns a Service.
func New(pool *pgxpool.Pool, store *sources.Store, books *ledger.Service) *Service {
	return &Service{pool: pool, sources: store, ledger: books}
}

// Decision is an admin's answer to a mismatch.
type Decision struct {
	MismatchID int64
	Actor      audit.Actor
	Reason     string
	// OrderID, on an approval, links the payment to that order.
	OrderID string
	// Fingerprint, Plan and DismissalPlan, when set, are those of the facts and the two plans that the admin was shown.
	Fingerprint, Plan, DismissalPlan string
	// StopAtWarning refuses an approval that has a Warning.
	StopAtWarning bool
}

const awaitSecond = "Wait for a second admin to agree."

// Result is what a Decision did.
type Result struct {
	// Mismatch is still open after the first of two approvals.
	Mismatch *rules.Mismatch
	// Effects are sentences for people.
	Effects []string
	// Warnings are those that an approval went ahead with.
	Warnings []Warning
}

// read tidies and checks what the admin typed, and returns the mismatch as it is stored.
func (s *Service) read(ctx context.Context, decision *Decision) (stored *rules.Mismatch, err error) {
	if decision.Reason, err = notes.CleanText("A reason", decision.Reason); err != nil {
		return nil, fault.At("reason", err)
	}
	decision.OrderID = strings.TrimSpace(decision.OrderID)
	if err := fault.At("order_id", fault.CheckText("The order id", decision.OrderID, payment.MaxIDBytes)); err != nil {
		return nil, err
	}
	return ledger.GetMismatch(ctx, s.pool, decision.MismatchID)
}

// checkFacts fails unless the mismatch is open and has the facts that the fingerprint stands for, if one is given.
func checkFacts(m *rules.Mismatch, fingerprint string) error {
	if err := m.CheckOpen(); err != nil {
		return err
	}
	if fingerprint != "" && fingerprint != m.Fingerprint {
		return m.FactsChanged()
	}
	return nil
}

// checkPlan fails if the admin was shown another plan.
func checkPlan(plan rules.Plan, shown, decided string) error {
	if shown == "" || shown == plan.Digest {
		return nil
	}
	return fault.New(fault.Conflict, "Nothing was %s, because the effect is no longer what you were shown. It would now: %s", decided, strings.Join(plan.Effects, " "))
}

// checkUnchanged fails if the mismatch was decided or changed between being read and being locked.
func checkUnchanged(stored, locked *rules.Mismatch) error {
	if err := checkFacts(locked, stored.Fingerprint); err != nil {
		return err
	}
	if locked.Theirs.OrderID != stored.Theirs.OrderID || locked.LinkedOrder != stored.LinkedOrder || !slices.Equal(aliasesIn(locked), aliasesIn(stored)) {
		// The book was loaded without the order or the payment that is now in question.
		return locked.FactsChanged()
	}
	return nil
}

func aliasesIn(m *rules.Mismatch) []string { return rules.Aliases(postgres.OrZero(m.Report)) }

// scopeOf is what a decision on a mismatch may touch. linkedOrder is the order that the admin names, if any.
func scopeOf(m *rules.Mismatch, linkedOrder string) ledger.Scope {
	if m.Kind == rules.PayoutMismatch {
		return ledger.Scope{Subjects: []string{m.Subject}}
	}
	scope := ledger.Scope{Keys: []rules.Key{m.Key}, OrderIDs: []string{m.OrderID, m.Theirs.OrderID, m.LinkedOrder, linkedOrder}}
	scope.AddReport(m.Source, m.Report)
	return scope
}

// lockAsAdmin is lockBook for a decision. Removing an admin takes the same locks in the same order, so no approval slips past it.
func (s *Service) lockAsAdmin(ctx context.Context, tx pgx.Tx, actor audit.Actor, m *rules.Mismatch, scope ledger.Scope) (*rules.Book, error) {
	if err := auth.HoldAdmin(ctx, tx, actor); err != nil {
		return nil, err
	}
	return s.lockBook(ctx, tx, m, scope)
}

// lockBook locks the mismatch's order, if it is about one, and then the books.
func (s *Service) lockBook(ctx context.Context, tx pgx.Tx, m *rules.Mismatch, scope ledger.Scope) (*rules.Book, error) {
	if m.IsAboutOrder() {
		if err := orders.Lock(ctx, tx, m.OrderID); err != nil {
			return nil, err
		}
	}
	return s.ledger.LockBook(ctx, tx, scope)
}

// snapshot is what the audit log keeps from before and after a decision.
type snapshot struct {
	Mismatch      rules.MismatchState `json:"mismatch"`
	Summary       string              `json:"summary"`
	FirstApprover string              `json:"first_approver,omitempty"`
	Payment       *rules.View         `json:"payment,omitempty"`
	Effects       []string            `json:"effects,omitempty"`
	Warnings      []string            `json:"warnings,omitempty"`
}

func snapshotOf(book *rules.Book, m *rules.Mismatch, effects []string) snapshot {
	state := snapshot{Mismatch: m.State, Summary: m.Summary, FirstApprover: m.FirstApprover, Effects: effects}
	if p := book.Payment(m.Key); p != nil && (p.ID != 0 || p.Facts.IsPaid()) {
		state.Payment = new(book.View(p))
		state.Payment.ForgetPayer() // The audit log can never be erased.
	}
	return state
}

func (d Decision) action(name string, before, after snapshot) audit.Action {
	return audit.Action{Actor: d.Actor, Name: name, Subject: ledger.MismatchSubject(d.MismatchID), Reason: d.Reason, Before: before, After: after}
}

// commit saves the book and the audit entry, and commits tx.
func (s *Service) commit(ctx context.Context, tx pgx.Tx, book *rules.Book, action audit.Action) error {
	if err := audit.Record(ctx, tx, action); err != nil {
		return err
	}
	if err := s.ledger.Save(ctx, tx, book); err != nil {
		return err
	}
	return tx.Commit(ctx)
}
