package views

import (
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/postgres"
)

// Payout is a payout in the API.
type Payout struct {
	PayoutID string `json:"payout_id"`
	Source   string `json:"source"`
	payment.Money
	Status        payment.PayoutStatus `json:"status"`
	CreatedAt     time.Time            `json:"created_at"`
	ArrivalDate   string               `json:"arrival_date" format:"date" doc:"The day on which it is due at the bank."`
	Matched       bool                 `json:"matched" doc:"True once it is matched to the bank line on which it arrived."`
	Returned      bool                 `json:"returned" doc:"True once it is matched to the bank line of its return."`
	Reference     string               `json:"reference" doc:"The bank's reference, such as a trace id, as the provider gives it."`
	Descriptor    string               `json:"descriptor" doc:"The text that the bank was asked to show."`
	Manual        bool                 `json:"manual" doc:"Whether someone chose the amount, so that it includes no particular movements."`
	LineCount     *int64               `json:"line_count" doc:"How many movements it includes. Null until all of them have been read."`
	LineTotal     payment.Amount       `json:"line_total" doc:"The net of those movements, which should equal the amount."`
	FailedAt      *time.Time           `json:"failed_at"`
	FailureReason string               `json:"failure_reason"`
}

// PayoutOf presents a payout.
func PayoutOf(p payouts.Payout) Payout {
	view := Payout{
		PayoutID: p.ID, Source: p.Source, Money: p.Money, Status: p.Status, CreatedAt: p.CreatedAt.UTC(), ArrivalDate: p.ArrivalDate.Format(time.DateOnly),
		Matched: p.Matched, Returned: p.Returned, Reference: p.Reference, Descriptor: p.Descriptor, Manual: p.Manual, LineTotal: p.LineTotal,
		FailedAt: postgres.Null(p.FailedAt.UTC()), FailureReason: p.FailureReason,
	}
	if p.LineTotal.Known() {
		view.LineCount = &p.LineCount
	}
	return view
}

// PayoutColumns are the columns of an export of payouts. Those that failed are left out of the total.
func PayoutColumns() export.Fields[payouts.Payout] {
	type row = payouts.Payout
	return export.Fields[row]{
		export.IDField("payout_id", "Payout id", func(p row) string { return p.ID }),
		export.TimeField("created_at", "Created", func(p row) time.Time { return p.CreatedAt }).NotPrinted(),
		export.TextField("arrival_date", "Arrival", func(p row) string { return p.ArrivalDate.Format(time.DateOnly) }),
		export.TextField("source", "Source", func(p row) string { return p.Source }),
		export.TextField("status", "Status", func(p row) payment.PayoutStatus { return p.Status }),
		export.AmountField("amount", "Amount", "", func(p row) payment.Amount { return p.Amount }),
		export.TextField("currency", "Currency", func(p row) string { return p.Currency }),
		export.AmountFieldWhere("sent_amount", "Sent", "currency",
			func(p row) bool { return p.Status != payment.PayoutFailed }, func(p row) payment.Amount { return p.Amount }),
		export.BoolField("matched", "Matched", func(p row) bool { return p.Matched }),
		export.IDField("reference", "Reference", func(p row) string { return p.Reference }),
		export.BoolField("manual", "Manual", func(p row) bool { return p.Manual }).NotPrinted(),
		export.OptionalAmountField("line_total", "Net of its movements", "", func(p row) payment.Amount { return p.LineTotal }).NotPrinted(),
		export.TimeField("failed_at", "Failed at", func(p row) time.Time { return p.FailedAt }).NotPrinted(),
		export.TextField("failure_reason", "Failure reason", func(p row) string { return p.FailureReason }).NotPrinted(),
	}
}
