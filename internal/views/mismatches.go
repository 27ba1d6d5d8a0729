package views

import (
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

// MismatchSide is one party's record in a mismatch in the API.
type MismatchSide struct {
	State   string `json:"state" doc:"Empty when this side has no record."`
	OrderID string `json:"order_id"`
	payment.Money
	RefundedAmount payment.Amount `json:"refunded_amount"`
}

// Mismatch is a mismatch in the API.
type Mismatch struct {
	ID        int64               `json:"id"`
	Kind      rules.MismatchKind  `json:"kind"`
	State     rules.MismatchState `json:"state"`
	Against   rules.Against       `json:"against" doc:"provider: ours is the books, theirs the provider. order: ours is the order, theirs the payment. staff: a flag. payout: ours is the payout, theirs its movements or the bank."`
	Source    string              `json:"source"`
	PaymentID string              `json:"payment_id"`
	OrderID   string              `json:"order_id"`
	PayoutID  string              `json:"payout_id" doc:"Empty unless the kind is payout."`
	Summary   string              `json:"summary"`
	payment.Money
	Ours          MismatchSide `json:"ours"`
	Theirs        MismatchSide `json:"theirs"`
	Fingerprint   string       `json:"fingerprint" doc:"Changes when the disagreeing facts do."`
	Cause         *rules.Cause `json:"cause" doc:"Why no webhook made this change."`
	Via           rules.Via    `json:"via" doc:"What found it."`
	RunID         *int64       `json:"run_id"`
	OpenedAt      time.Time    `json:"opened_at"`
	ClosedAt      *time.Time   `json:"closed_at"`
	ClosedBy      string       `json:"closed_by"`
	Reason        string       `json:"reason"`
	FirstApprover string       `json:"first_approver" doc:"The first of two admins, where two must agree."`
	Evidence      *rules.Rank  `json:"evidence" doc:"The rank of the provider's record that it rests on. Weaker or older evidence never clears it."`
	EvidenceAt    *time.Time   `json:"evidence_at"`
	LinkedOrder   string       `json:"linked_order_id" doc:"The order that the approval linked the payment to."`
}

// MismatchOf presents a mismatch.
func MismatchOf(m *rules.Mismatch) Mismatch {
	side := func(s rules.Side) MismatchSide {
		return MismatchSide{State: s.State, OrderID: s.OrderID, Money: s.Price, RefundedAmount: s.Refunded}
	}
	return Mismatch{
		ID: m.ID, Kind: m.Kind, State: m.State, Against: m.Against, Source: m.Source, PaymentID: m.PaymentID, OrderID: m.OrderID, PayoutID: m.PayoutID(),
		Summary: m.Summary, Money: m.Money, Ours: side(m.Ours), Theirs: side(m.Theirs), Fingerprint: m.Fingerprint,
		Cause: postgres.Null(m.Cause), Via: m.Via, RunID: postgres.Null(m.RunID), OpenedAt: m.OpenedAt.UTC(),
		ClosedAt: postgres.Null(m.ClosedAt.UTC()), ClosedBy: m.ClosedBy, Reason: m.Reason, FirstApprover: m.FirstApprover, LinkedOrder: m.LinkedOrder,
		Evidence: postgres.Null(m.Basis.Rank), EvidenceAt: postgres.Null(m.Basis.At.UTC()),
	}
}

// MismatchColumns are the columns of an export of mismatches.
func MismatchColumns() export.Fields[*rules.Mismatch] {
	type row = *rules.Mismatch
	return export.Fields[row]{
		export.IDField("id", "Id", func(m row) string { return number(m.ID) }),
		export.TimeField("opened_at", "Opened", func(m row) time.Time { return m.OpenedAt }),
		export.TextField("source", "Source", func(m row) string { return m.Source }),
		export.TextField("kind", "Kind", func(m row) rules.MismatchKind { return m.Kind }),
		export.TextField("state", "State", func(m row) rules.MismatchState { return m.State }).
			TotalOnly("The totals include only open mismatches.", func(m row) bool { return m.State == rules.Open }),
		export.IDField("payment_id", "Payment id", func(m row) string { return m.PaymentID }),
		export.IDField("order_id", "Order id", func(m row) string { return m.OrderID }),
		export.AmountField("amount", "At stake", "currency", func(m row) payment.Amount { return m.Money.Amount }),
		export.TextField("currency", "Currency", func(m row) string { return m.Money.Currency }),
		export.TextField("summary", "Summary", func(m row) string { return m.Summary }),
		export.TextField("cause", "Cause", func(m row) rules.Cause { return m.Cause }).NotPrinted(),
		export.IDField("run_id", "Run", func(m row) string { return number(m.RunID) }).NotPrinted(),
		export.TimeField("closed_at", "Closed", func(m row) time.Time { return m.ClosedAt }).NotPrinted(),
		export.TextField("closed_by", "Closed by", func(m row) string { return m.ClosedBy }),
		export.TextField("reason", "Reason", func(m row) string { return m.Reason }),
		export.IDField("payout_id", "Payout id", row.PayoutID).NotPrinted(),
	}
}
