package views

import (
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/postgres"
)

// Movement is a line of a provider's balance in the API.
type Movement struct {
	MovementID      string               `json:"movement_id"`
	Source          string               `json:"source"`
	Kind            payment.MovementKind `json:"kind"`
	Type            string               `json:"type" doc:"The provider's own word for the kind."`
	Description     string               `json:"description"`
	Gross           payment.Amount       `json:"gross" doc:"Negative for money that left the balance."`
	Fee             payment.Amount       `json:"fee" doc:"Positive when it was charged."`
	Net             payment.Amount       `json:"net"`
	Currency        string               `json:"currency" doc:"The currency of the balance."`
	ChargedAmount   payment.Amount       `json:"charged_amount" doc:"The gross in the customer's currency. Null unless it was converted."`
	ChargedCurrency string               `json:"charged_currency"`
	ExchangeRate    payment.Amount       `json:"exchange_rate" doc:"Null unless the provider states it."`
	FeeEstimated    bool                 `json:"fee_estimated" doc:"Whether the fee follows from the provider's published rate."`
	PaymentID       string               `json:"payment_id"`
	RecordID        string               `json:"record_id" doc:"The id of its refund, dispute or payout."`
	PayoutID        string               `json:"payout_id" doc:"The payout that includes it."`
	OccurredAt      time.Time            `json:"occurred_at" doc:"The provider's date."`
	EffectiveAt     time.Time            `json:"effective_at" doc:"The same as occurred_at, unless that month was already closed."`
	AvailableAt     *time.Time           `json:"available_at"`
	Adjusts         *string              `json:"adjusts" doc:"The closed month that this movement adjusts."`
}

// MovementOf presents a movement.
func MovementOf(m payouts.Movement) Movement {
	return Movement{
		MovementID: m.ID, Source: m.Source, Kind: m.Kind, Type: m.Type, Description: m.Description, Gross: m.Gross, Fee: m.Fee, Net: m.Net(), Currency: m.Currency,
		ChargedAmount: m.Charged.Amount, ChargedCurrency: m.Charged.Currency, ExchangeRate: m.Rate, FeeEstimated: m.Estimated,
		PaymentID: m.PaymentID, RecordID: m.RecordID, PayoutID: m.PayoutID,
		OccurredAt: m.OccurredAt.UTC(), EffectiveAt: m.EffectiveAt.UTC(), AvailableAt: UTC(postgres.Null(m.AvailableAt)), Adjusts: postgres.Null(m.Adjusts),
	}
}

// MovementColumns are the columns of an export of movements.
func MovementColumns() export.Fields[payouts.Movement] {
	type row = payouts.Movement
	return export.Fields[row]{
		export.IDField("movement_id", "Movement id", func(m row) string { return m.ID }),
		export.TimeField("effective_at", "Effective", func(m row) time.Time { return m.EffectiveAt }),
		export.TextField("source", "Source", func(m row) string { return m.Source }),
		export.TextField("kind", "Kind", func(m row) payment.MovementKind { return m.Kind }),
		export.IDField("payment_id", "Payment id", func(m row) string { return m.PaymentID }),
		export.AmountField("gross", "Gross", "currency", func(m row) payment.Amount { return m.Gross }),
		export.AmountField("fee", "Fee", "currency", func(m row) payment.Amount { return m.Fee }),
		export.AmountField("net", "Net", "currency", row.Net),
		export.TextField("currency", "Currency", func(m row) string { return m.Currency }),
		export.IDField("payout_id", "Payout id", func(m row) string { return m.PayoutID }),
		export.IDField("record_id", "Refund, dispute or payout id", func(m row) string { return m.RecordID }).NotPrinted(),
		export.TextField("type", "Provider's type", func(m row) string { return m.Type }).NotPrinted(),
		export.TextField("description", "Description", func(m row) string { return m.Description }).NotPrinted(),
		export.OptionalAmountField("charged_amount", "Charged amount", "", func(m row) payment.Amount { return m.Charged.Amount }).NotPrinted(),
		export.TextField("charged_currency", "Charged currency", func(m row) string { return m.Charged.Currency }).NotPrinted(),
		export.OptionalAmountField("exchange_rate", "Exchange rate", "", func(m row) payment.Amount { return m.Rate }).NotPrinted(),
		export.BoolField("fee_estimated", "Fee estimated", func(m row) bool { return m.Estimated }).NotPrinted(),
		export.TimeField("occurred_at", "Provider's date", func(m row) time.Time { return m.OccurredAt }).NotPrinted(),
		export.TimeField("available_at", "Available", func(m row) time.Time { return m.AvailableAt }).NotPrinted(),
		export.TextField("adjusts", "Adjusts", func(m row) string { return m.Adjusts }).NotPrinted(),
	}
}
