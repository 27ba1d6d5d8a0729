package views

import (
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
)

// Credit is an entry in the API.
type Credit struct {
	ID        int64           `json:"id"`
	Kind      rules.EntryKind `json:"kind"`
	Source    string          `json:"source"`
	PaymentID string          `json:"payment_id"`
	OrderID   string          `json:"order_id"`
	payment.Money
	CreditedAt  time.Time `json:"credited_at"`
	EffectiveAt time.Time `json:"effective_at" doc:"When the money moved at the provider, or when it was booked if that month was closed."`
	Via         rules.Via `json:"via" enum:"webhook,replay,order,run,check,approval"`
	Test        bool      `json:"test"`
	Adjusts     string    `json:"adjusts" doc:"The closed month that this entry adjusts, or empty."`

	Standing        rules.Standing `json:"standing" doc:"The payment's standing now: credited or reversed."`
	CurrentAmount   payment.Amount `json:"current_amount" doc:"The payment's credit after corrections."`
	CurrentCurrency string         `json:"current_currency"`
}

// CreditOf presents an entry.
func CreditOf(e rules.Entry) Credit {
	return Credit{
		ID: e.ID, Kind: e.Kind, Source: e.Source, PaymentID: e.PaymentID, OrderID: e.OrderID,
		Money: e.Money, CreditedAt: e.BookedAt.UTC(), EffectiveAt: e.EffectiveAt.UTC(), Via: e.Via, Test: e.Test, Adjusts: e.Adjusts,
		Standing: e.Standing, CurrentAmount: e.Current.Amount, CurrentCurrency: e.Current.Currency,
	}
}

// CreditColumns are the columns of an export of entries.
func CreditColumns() export.Fields[rules.Entry] {
	type row = rules.Entry
	return export.Fields[row]{
		export.IDField("id", "Entry", func(e row) string { return number(e.ID) }),
		export.TimeField("credited_at", "Booked", func(e row) time.Time { return e.BookedAt }),
		export.TextField("source", "Source", func(e row) string { return e.Source }),
		export.IDField("payment_id", "Payment id", func(e row) string { return e.PaymentID }),
		export.IDField("order_id", "Order id", func(e row) string { return e.OrderID }),
		export.TextField("kind", "Kind", func(e row) rules.EntryKind { return e.Kind }),
		export.AmountField("amount", "Amount", "currency", func(e row) payment.Amount { return e.Money.Amount }),
		export.TextField("currency", "Currency", func(e row) string { return e.Money.Currency }),
		export.TextField("via", "Via", func(e row) rules.Via { return e.Via }),
		export.TextField("adjusts", "Adjusts", func(e row) string { return e.Adjusts }),
		export.BoolField("test", "Test", func(e row) bool { return e.Test }),
		export.OptionalAmountField("network_fee", "Network fee", "coin", func(e row) payment.Amount { return e.NetworkFee }).NotPrinted(),
		export.OptionalAmountField("overpaid", "Overpaid", "coin", func(e row) payment.Amount { return e.Overpaid }).NotPrinted(),
		export.TextField("coin", "Coin", func(e row) string { return e.Coin }).NotPrinted(),
		export.OptionalAmountField("provider_fee", "Provider fee", "provider_fee_currency", func(e row) payment.Amount { return e.ProviderFee.Amount }).NotPrinted(),
		export.TextField("provider_fee_currency", "Provider fee currency", func(e row) string { return e.ProviderFee.Currency }).NotPrinted(),
		export.IDField("event_id", "Event id", func(e row) string { return e.EventKey }).NotPrinted(),
		export.TimeField("effective_at", "Effective", func(e row) time.Time { return e.EffectiveAt }),
	}
}
