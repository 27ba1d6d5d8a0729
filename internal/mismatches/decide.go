package mismatches

import (
	"cmp"
	"context"

	"tallyhook/internal/audit"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/notes"
	"tallyhook/internal/platform/fault"
)

// Dismiss closes a mismatch, which stays dismissed unless the facts change. It changes
// nothing else, except that a payment held only by this mismatch is credited, which may take two admins.
func (s *Service) Dismiss(ctx context.Context, decision Decision) (Result, error) {
	stored, err := s.read(ctx, &decision)
	if err != nil {
		return Result{}, err
	}
	tx, err := s.pool.Begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer tx.Rollback(ctx)
	book, err := s.lockAsAdmin(ctx, tx, decision.Actor, stored, scopeOf(stored, ""))
	if err != nil {
		return Result{}, err
	}
	m := book.Decide(stored, rules.ViaApproval)
	if err := cmp.Or(checkFacts(m, stored.Fingerprint), checkFacts(m, decision.Fingerprint)); err != nil {
		return Result{}, err
	}
	before := snapshotOf(book, m, nil)
	plan := book.DismissalPlan(m)
	if err := cmp.Or(checkPlan(plan, decision.DismissalPlan, "dismissed"), plan.CheckActor(string(decision.Actor))); err != nil {
		return Result{}, err
	}
	dismissal := rules.Approval{Actor: string(decision.Actor), Reason: decision.Reason, Plan: plan}
	if plan.NeedsTwoAdmins && plan.FirstApprover == "" {
		book.AwaitSecondApproval(m, dismissal)
		action := decision.action("mismatch.first_dismissal", before, snapshotOf(book, m, plan.Effects))
		return Result{Mismatch: m, Effects: []string{awaitSecond}}, s.commit(ctx, tx, book, action)
	}
	effects := book.Dismiss(m, dismissal)
	return Result{Mismatch: m, Effects: effects}, s.commit(ctx, tx, book, decision.action("mismatch.dismiss", before, snapshotOf(book, m, effects)))
}

// PreviewDismissal says what dismissing an open mismatch would do now.
func (s *Service) PreviewDismissal(ctx context.Context, stored *rules.Mismatch) (rules.Plan, error) {
	book, err := s.ledger.ReadBook(ctx, s.pool, scopeOf(stored, ""))
	if err != nil {
		return rules.Plan{}, err
	}
	m := book.Decide(stored, rules.ViaApproval)
	if err := m.CheckOpen(); err != nil {
		return rules.Plan{}, err
	}
	return book.DismissalPlan(m), nil
}

// Reopen puts a dismissed or cleared mismatch back in the queue.
func (s *Service) Reopen(ctx context.Context, decision Decision) (Result, error) {
	stored, err := s.read(ctx, &decision)
	if err != nil {
		return Result{}, err
	}
	tx, err := s.pool.Begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer tx.Rollback(ctx)
	book, err := s.lockAsAdmin(ctx, tx, decision.Actor, stored, scopeOf(stored, ""))
	if err != nil {
		return Result{}, err
	}
	m := book.Decide(stored, rules.ViaApproval)
	before := snapshotOf(book, m, nil)
	effects, err := book.Reopen(m)
	if err != nil {
		return Result{}, err
	}
	return Result{Mismatch: m, Effects: effects}, s.commit(ctx, tx, book, decision.action("mismatch.reopen", before, snapshotOf(book, m, nil)))
}

// Recheck brings an open mismatch up to date, as an approval does first, and decides nothing.
func (s *Service) Recheck(ctx context.Context, actor audit.Actor, id int64) (*rules.Mismatch, error) {
	stored, err := ledger.GetMismatch(ctx, s.pool, id)
	if err != nil {
		return nil, err
	}
	if err := stored.CheckOpen(); err != nil {
		return nil, err
	}
	evidence, err := s.askProvider(ctx, stored, "")
	if err != nil {
		return nil, err
	}
	tx, err := s.pool.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback(ctx)
	scope := scopeOf(stored, "")
	scope.AddRecord(stored.Source, evidence.Record)
	book, err := s.lockBook(ctx, tx, stored, scope)
	if err != nil {
		return nil, err
	}
	m := book.Decide(stored, rules.ViaCheck)
	if err := checkUnchanged(stored, m); err != nil {
		return nil, err
	}
	before := snapshotOf(book, m, nil)
	// Whatever the re-check finds shows in the mismatch itself.
	_, _ = book.Recheck(m, evidence)
	return m, s.commit(ctx, tx, book, Decision{MismatchID: id, Actor: actor}.action("mismatch.recheck", before, snapshotOf(book, m, nil)))
}

// Flag asks an admin to look at a payment.
func (s *Service) Flag(ctx context.Context, actor audit.Actor, key rules.Key, reason string) (*rules.Mismatch, error) {
	reason, err := notes.CleanText("A reason", reason)
	if err != nil {
		return nil, fault.At("reason", err)
	}
	if _, err := ledger.GetPayment(ctx, s.pool, key); err != nil {
		return nil, err
	}
	tx, err := s.pool.Begin(ctx)
	if err != nil {
		return nil, err
	}
	defer tx.Rollback(ctx)
	book, err := s.ledger.LockBook(ctx, tx, ledger.Scope{Keys: []rules.Key{key}})
	if err != nil {
		return nil, err
	}
	m, changed := book.Flag(key, string(actor), reason)
	if !changed {
		return m, m.CheckOpen()
	}
	return m, s.commit(ctx, tx, book, audit.Action{Actor: actor, Name: "payment.flag", Subject: ledger.PaymentSubject(key), Reason: reason})
}
