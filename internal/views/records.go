package views

import (
	"strings"
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/ledger"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

// Refund is a refund in the API.
type Refund struct {
	RefundID  string `json:"refund_id" doc:"Empty when the provider gives only a running total."`
	Source    string `json:"source"`
	PaymentID string `json:"payment_id"`
	OrderID   string `json:"order_id"`
	payment.Money
	Status    payment.RefundStatus `json:"status"`
	CreatedAt time.Time            `json:"created_at" doc:"The provider's date, or else when it first reported the refund."`
	FailedAt  *time.Time           `json:"failed_at"`
	Test      bool                 `json:"test"`
}

// RefundOf presents a refund.
func RefundOf(r ledger.Refund) Refund {
	return Refund{
		RefundID: r.ID, Source: r.Source, PaymentID: r.PaymentID, OrderID: r.OrderID, Money: r.Money,
		Status: r.Status, CreatedAt: r.CreatedAt.UTC(), FailedAt: UTC(r.FailedAt), Test: r.Test,
	}
}

// RefundColumns are the columns of an export of refunds. The pending ones have a total too, since the books may already count them.
func RefundColumns() export.Fields[ledger.Refund] {
	type row = ledger.Refund
	return append(recordColumns("refund_id", "Refund id", func(r row) ledger.Record[payment.RefundStatus] { return r.Record }, payment.RefundSucceeded, payment.RefundPending),
		export.TimeField("failed_at", "Failed at", func(r row) time.Time { return postgres.OrZero(r.FailedAt) }).NotPrinted())
}

// Dispute is a dispute in the API.
type Dispute struct {
	DisputeID string                `json:"dispute_id" doc:"Empty when the provider names none."`
	Source    string                `json:"source"`
	PaymentID string                `json:"payment_id"`
	OrderID   string                `json:"order_id"`
	Amount    payment.Amount        `json:"amount" doc:"Null when the provider states none. The dispute is then for the whole payment."`
	Currency  string                `json:"currency"`
	Status    payment.DisputeStatus `json:"status"`
	CreatedAt time.Time             `json:"created_at" doc:"The provider's date, or else when it first reported the dispute."`
	DueAt     *time.Time            `json:"due_at" doc:"The deadline for your evidence."`
	Test      bool                  `json:"test"`
}

// DisputeOf presents a dispute.
func DisputeOf(d ledger.Dispute) Dispute {
	return Dispute{
		DisputeID: d.ID, Source: d.Source, PaymentID: d.PaymentID, OrderID: d.OrderID, Amount: d.Amount, Currency: d.Currency,
		Status: d.Status, CreatedAt: d.CreatedAt.UTC(), DueAt: UTC(d.DueAt), Test: d.Test,
	}
}

// DisputeColumns are the columns of an export of disputes.
func DisputeColumns() export.Fields[ledger.Dispute] {
	type row = ledger.Dispute
	return append(recordColumns("dispute_id", "Dispute id", func(d row) ledger.Record[payment.DisputeStatus] { return d.Record }, payment.DisputeLost, payment.DisputeOpen),
		export.TimeField("due_at", "Respond by", func(d row) time.Time { return postgres.OrZero(d.DueAt) }))
}

// recordColumns repeat the amount under its status. Each of the totalled statuses has a sum, and the amounts together have none.
func recordColumns[Row any, Status ~string](idName, idTitle string, of func(Row) ledger.Record[Status], totalled ...Status) export.Fields[Row] {
	columns := export.Fields[Row]{
		export.IDField(idName, idTitle, func(r Row) string { return of(r).ID }),
		export.TimeField("created_at", "Date", func(r Row) time.Time { return of(r).CreatedAt }),
		export.TextField("source", "Source", func(r Row) string { return of(r).Source }),
		export.IDField("payment_id", "Payment id", func(r Row) string { return of(r).PaymentID }),
		export.IDField("order_id", "Order id", func(r Row) string { return of(r).OrderID }),
		export.TextField("status", "Status", func(r Row) Status { return of(r).Status }),
		export.AmountField("amount", "Amount", "", func(r Row) payment.Amount { return of(r).Amount }),
		export.TextField("currency", "Currency", func(r Row) string { return of(r).Currency }),
	}
	for _, status := range totalled {
		title := strings.ToUpper(string(status[:1])) + string(status[1:])
		columns = append(columns, export.AmountFieldWhere(string(status)+"_amount", title, "currency",
			func(r Row) bool { return of(r).Status == status }, func(r Row) payment.Amount { return of(r).Amount }))
	}
	return append(columns, export.BoolField("test", "Test", func(r Row) bool { return of(r).Test }))
}
