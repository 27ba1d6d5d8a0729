package api

import (
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

// Credits serves /credits.
type Credits struct {
	DB postgres.Querier
}

// Routes lists the operations.
func (c Credits) Routes() []Route {
	return []Route{{Pattern: "GET /credits", Permission: auth.Read, Handler: c.list}}
}

type entryShape struct {
	ID        int64           `json:"id"`
	Kind      rules.EntryKind `json:"kind"`
	Source    string          `json:"source"`
	PaymentID string          `json:"payment_id"`
	OrderID   string          `json:"order_id"`
	payment.Money
	CreditedAt time.Time `json:"credited_at"`
	Via        rules.Via `json:"via"`
	Test       bool      `json:"test"`
	Adjusts    string    `json:"adjusts"`

	Standing        rules.Standing `json:"standing"`
	CurrentAmount   payment.Amount `json:"current_amount"`
	CurrentCurrency string         `json:"current_currency"`
}

func shapeEntry(e rules.Entry) entryShape {
	return entryShape{
		ID: e.ID, Kind: e.Kind, Source: e.Source, PaymentID: e.PaymentID, OrderID: e.OrderID,
		Money: e.Money, CreditedAt: e.BookedAt.UTC(), Via: e.Via, Test: e.Test, Adjusts: e.Adjusts,
		Standing: e.Standing, CurrentAmount: e.Current.Amount, CurrentCurrency: e.Current.Currency,
	}
}

func (c Credits) list(r *Request) error {
	return serveList(r, c.DB, ledger.ParseEntryFilter, ledger.ListEntries, shapeEntry)
}
