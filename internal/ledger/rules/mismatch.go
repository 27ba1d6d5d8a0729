package rules

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"tallyhook/internal/payment"
)

// MismatchKind is the sort of disagreement.
type MismatchKind string

// The kinds of mismatch.
const (
	MissingCredit  MismatchKind = "missing_credit"
	NotPaid        MismatchKind = "not_paid"
	WrongAmount    MismatchKind = "amount"
	WrongCurrency  MismatchKind = "currency"
	WrongRefund    MismatchKind = "refund"
	PaidTwice      MismatchKind = "paid_twice"
	UnknownOrder   MismatchKind = "unknown_order"
	NeedsReview    MismatchKind = "review"
	DisputeLost    MismatchKind = "dispute_lost"
	Flagged        MismatchKind = "flagged"
	CancelledOrder MismatchKind = "cancelled_order"
	NotFulfilled   MismatchKind = "not_fulfilled"
	PayoutMismatch MismatchKind = "payout"
)

// MismatchKinds lists every kind.
func MismatchKinds() []MismatchKind {
	return []MismatchKind{
		MissingCredit, NotPaid, WrongAmount, WrongCurrency, WrongRefund, PaidTwice, UnknownOrder, NeedsReview, DisputeLost, Flagged,
		CancelledOrder, NotFulfilled, PayoutMismatch,
	}
}

// MismatchState is what became of a mismatch.
type MismatchState string

// The states of a mismatch. Repaired and Cleared need no person.
const (
	Open      MismatchState = "open"
	Repaired  MismatchState = "repaired"
	Approved  MismatchState = "approved"
	Dismissed MismatchState = "dismissed"
	Cleared   MismatchState = "cleared"
)

// MismatchStates lists every state.
func MismatchStates() []MismatchState {
	return []MismatchState{Open, Repaired, Approved, Dismissed, Cleared}
}

// Against says which two records disagree.
type Against string

// AgainstProvider sets our books (Ours) beside the provider's record (Theirs);
// AgainstOrder sets the order (Ours) beside the payment (Theirs);
// AgainstPayout sets a payout (Ours) beside its movements or the bank (Theirs).
const (
	AgainstProvider Against = "provider"
	AgainstOrder    Against = "order"
	AgainstStaff    Against = "staff"
	AgainstPayout   Against = "payout"
)

// Cause says why a webhook did not do what a run or a check had to.
type Cause string

// The causes.
const (
	NeverArrived Cause = "never_arrived"
	WasRejected  Cause = "rejected"
	FailedHere   Cause = "failed_here"
)

// Side is one party's record in a mismatch. State is empty when it has none.
type Side struct {
	State    string         `json:"state"`
	OrderID  string         `json:"order_id"`
	Price    payment.Money  `json:"price"`
	Refunded payment.Amount `json:"refunded"`
}

// Mismatch is one disagreement that a person should see. It is the same row across runs.
type Mismatch struct {
	ID      int64
	Kind    MismatchKind
	Against Against
	State   MismatchState
	// Key's PaymentID may be empty, or name a payment that is not on record.
	Key
	OrderID string
	Summary string
	// Money is what is at stake.
	Money        payment.Money `db:"-"`
	Ours, Theirs Side
	// Fingerprint changes when the disagreeing facts do.
	Fingerprint string
	Cause       Cause
	// Via and RunID say what found it.
	Via      Via
	RunID    int64
	OpenedAt time.Time
	ClosedAt time.Time `db:"-"`
	// ClosedBy is an actor as the audit log names one, or System.
	ClosedBy string
	Reason   string
	// FirstApprover is the first of two admins. While the mismatch is open, Reason is theirs.
	FirstApprover string
	// LinkedOrder is the order that an approval linked the payment to, or that a first approval would.
	LinkedOrder string

	// Subject names the payment, order or payout. With Kind, it identifies the mismatch across runs.
	Subject string
	// AgreedPlan is the digest of the Plan that FirstApprover agreed to.
	AgreedPlan string
	// Report is the provider's record, kept for an approval that cannot fetch it again.
	Report *payment.Report
	// Basis is the rank and date of that record.
	Basis Basis `db:"-"`
}

type mismatchKey struct {
	subject string
	kind    MismatchKind
}

func (m *Mismatch) key() mismatchKey { return mismatchKey{m.Subject, m.Kind} }

// IsAboutOrder reports whether the subject is an order marked paid, not a payment.
func (m *Mismatch) IsAboutOrder() bool { return m.Subject == OrderSubject(m.OrderID) }

// CanLink reports whether an approval may name the order that the payment belongs to.
func (m *Mismatch) CanLink() bool {
	return m.Against == AgainstStaff || (m.Against == AgainstOrder && m.Kind != NotFulfilled)
}

func (k Key) subject(against Against) string {
	return "payment/" + string(against) + "/" + k.Source + "/" + k.PaymentID
}

// factsSubject is for a disagreement among a payment's own reports. A record from the provider may differ in the same way, and has its own.
func (k Key) factsSubject() string { return k.subject("facts") }

// statementSubject is for the disputes of a statement that the payment's facts lack.
func (k Key) statementSubject() string { return k.subject("statement") }

// followsFacts reports whether the payment's own facts settle the mismatch, and not a record of the whole payment.
func (m *Mismatch) followsFacts() bool {
	return m.Kind == DisputeLost || m.Subject == m.factsSubject() || m.Subject == m.statementSubject()
}

func (p *Payment) factsMismatch(kind MismatchKind, theirs Side, summary string, args ...any) Mismatch {
	found := p.mismatch(kind, AgainstProvider, p.side(), theirs, summary, args...)
	found.Subject = p.factsSubject()
	return found
}

// reportedSide is what the provider's reports on the payment add up to.
func (p *Payment) reportedSide() Side {
	refunded := p.priced().RefundedAmount()
	return Side{State: string(p.Facts.ShownWith(refunded)), OrderID: p.Facts.OrderID, Price: p.Facts.Price, Refunded: refunded}
}

// OrderSubject is the subject of a mismatch about an order itself.
func OrderSubject(orderID string) string { return "order/" + orderID }

func (p *Payment) side() Side {
	return Side{State: string(p.Standing), OrderID: p.Facts.OrderID, Price: p.Worth(), Refunded: p.Refunded()}
}

func sideOf(report payment.Report) Side {
	state := string(report.Shown())
	if report.State == "" && !report.FullyRefunded {
		state = cmp.Or(report.Status, state)
	}
	return Side{State: state, OrderID: report.OrderID, Price: report.Price, Refunded: report.RefundedAmount()}
}

func (p *Payment) mismatch(kind MismatchKind, against Against, ours, theirs Side, summary string, args ...any) Mismatch {
	money := theirs.Price
	if kind == NotPaid || !money.Amount.Known() {
		money = p.Worth()
	}
	return Mismatch{
		Kind: kind, Against: against, Key: p.Key, OrderID: cmp.Or(p.Facts.OrderID, theirs.OrderID), Subject: p.subject(against),
		Summary: fmt.Sprintf(summary, args...), Money: money, Ours: ours, Theirs: theirs,
	}
}

// fingerprint digests only the facts that the kind is about, so that an
// unrelated change does not reopen a decided mismatch.
func (m *Mismatch) fingerprint() string {
	money := func(side Side) string { return side.Price.Amount.Decimal().String() + side.Price.Currency }
	var facts []string
	switch m.Kind {
	case WrongAmount, WrongCurrency:
		// A price without a currency takes the order's when it is credited, which is no new fact.
		theirs := m.Theirs
		theirs.Price.Currency = cmp.Or(theirs.Price.Currency, m.Ours.Price.Currency)
		facts = []string{m.Ours.OrderID, money(m.Ours), money(theirs)}
		if m.Against == AgainstProvider {
			facts = facts[1:]
		}
	case WrongRefund:
		facts = []string{m.Ours.Refunded.Decimal().String(), m.Theirs.Refunded.Decimal().String()}
	case MissingCredit:
		facts = []string{money(m.Theirs), fmt.Sprint(m.Ours.State == string(Reversed))}
		if m.followsFacts() {
			facts = []string{m.Money.Amount.Decimal().String()}
		}
	case NotPaid:
		facts = []string{m.Theirs.State, money(m.Ours)}
	case PaidTwice:
		facts = []string{m.Ours.OrderID, m.Ours.State}
	case Flagged:
		facts = []string{m.Summary}
	case DisputeLost:
		// The loss of all that is left has no facts, as in the first release, so that its decisions stand.
		if m.Money.Amount.Cmp(m.Ours.Price.Amount.Sub(m.Ours.Refunded)) != 0 {
			facts = []string{m.Money.Amount.Decimal().String()}
		}
	case NeedsReview:
		if m.isRelease() {
			facts = []string{m.Theirs.OrderID, money(m.Theirs)}
		} else if m.Subject == m.linksSubject() {
			facts = []string{m.Ours.State}
		}
	case CancelledOrder, NotFulfilled:
		facts = []string{m.Ours.OrderID}
	case PayoutMismatch:
		facts = []string{money(m.Ours), money(m.Theirs)}
	case UnknownOrder:
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%q", facts)))
}

// raise opens a mismatch, unless it is already open or a decision on the same facts stands.
func (b *Book) raise(found Mismatch) *Mismatch {
	found.Fingerprint = found.fingerprint()
	found.State, found.OpenedAt, found.Via, found.RunID = Open, b.now, b.origin.via, b.origin.runID
	m := b.mismatches[found.key()]
	switch {
	case m == nil:
		m = &found
		b.mismatches[m.key()] = m
		b.changedMismatches.add(m)
	case m.stands() && found.Basis.yieldsTo(m.Basis):
		// What a weaker or older record says does not replace it.
	case m.Fingerprint != found.Fingerprint || !m.stands():
		found.ID = m.ID
		if m.State == Open {
			found.OpenedAt, found.Via, found.RunID, found.Cause = m.OpenedAt, m.Via, m.RunID, cmp.Or(found.Cause, m.Cause)
		}
		*m = found
		b.changedMismatches.add(m)
	case m.State == Open && (m.details() != found.details() || m.Basis.yieldsTo(found.Basis)):
		// The same fault, but an approval must rest on the latest record.
		m.OrderID, m.Summary, m.Money, m.Ours, m.Theirs, m.Report = found.OrderID, found.Summary, found.Money, found.Ours, found.Theirs, found.Report
		m.Basis = found.Basis
		b.changedMismatches.add(m)
	}
	b.raised = append(b.raised, m)
	return m
}

func (m *Mismatch) details() string {
	return encoded([]any{m.OrderID, m.Summary, m.Money, m.Ours, m.Theirs, m.Report})
}

// encoded is a value as it would be stored, for telling whether a write would change anything.
func encoded[T any](value T) string {
	text, _ := json.Marshal(&value) // What cannot be encoded fails when it is saved.
	return string(text)
}

// openAgainstProvider returns the payment's open mismatch of that kind, or nil.
func (b *Book) openAgainstProvider(key Key, kind MismatchKind) *Mismatch {
	if len(b.mismatches) == 0 {
		return nil
	}
	if m := b.mismatches[mismatchKey{key.subject(AgainstProvider), kind}]; m != nil && m.State == Open {
		return m
	}
	return nil
}

// stands reports whether the state holds when the same fault is found again.
// Approving a difference from an order, or one of a payout, accepts it; any other approval removed
// the fault, so finding it again is news.
func (m *Mismatch) stands() bool {
	return m.State == Open || m.State == Dismissed || (m.State == Approved && (m.Against == AgainstOrder && !m.isRelease() || m.Against == AgainstPayout))
}

// clear closes a mismatch that a change on our side has settled.
func (b *Book) clear(subject string, kind MismatchKind) { b.clearBy(Basis{}, subject, kind) }

func (b *Book) close(m *Mismatch, state MismatchState, by string, reason string) {
	m.State, m.ClosedAt, m.ClosedBy, m.Reason = state, b.now, by, reason
	if state != Approved {
		m.forgetApproval()
	}
	b.changedMismatches.add(m)
}

func (m *Mismatch) forgetApproval() { m.FirstApprover, m.AgreedPlan, m.LinkedOrder = "", "", "" }
