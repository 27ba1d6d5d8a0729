package views

import (
	"tallyhook/internal/export"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reconcile"
)

// RunFinding is a run's finding in the API.
type RunFinding struct {
	Outcome    reconcile.Outcome   `json:"outcome"`
	Kind       *rules.MismatchKind `json:"kind"`
	MismatchID *int64              `json:"mismatch_id"`
	PaymentID  string              `json:"payment_id"`
	OrderID    string              `json:"order_id"`
	Summary    string              `json:"summary"`
	payment.Money
	Cause *rules.Cause `json:"cause"`
}

// RunFindingOf presents a run's finding.
func RunFindingOf(f reconcile.Finding) RunFinding {
	return RunFinding{
		Outcome: f.Outcome, Kind: postgres.Null(f.Kind), MismatchID: postgres.Null(f.MismatchID), PaymentID: f.PaymentID,
		OrderID: f.OrderID, Summary: f.Summary, Money: f.Money, Cause: postgres.Null(f.Cause),
	}
}

// FindingColumns are the columns of an export of a run.
func FindingColumns() export.Fields[reconcile.Finding] {
	type row = reconcile.Finding
	return export.Fields[row]{
		export.TextField("outcome", "Outcome", func(f row) reconcile.Outcome { return f.Outcome }),
		export.TextField("kind", "Kind", func(f row) rules.MismatchKind { return f.Kind }),
		export.IDField("mismatch_id", "Mismatch", func(f row) string { return number(f.MismatchID) }),
		export.IDField("payment_id", "Payment id", func(f row) string { return f.PaymentID }),
		export.IDField("order_id", "Order id", func(f row) string { return f.OrderID }),
		export.AmountField("amount", "Amount", "", func(f row) payment.Amount { return f.Amount }),
		export.TextField("currency", "Currency", func(f row) string { return f.Currency }),
		export.TextField("cause", "Cause", func(f row) rules.Cause { return f.Cause }),
		export.TextField("summary", "Summary", func(f row) string { return f.Summary }),
	}
}
