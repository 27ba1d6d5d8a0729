package api

import (
	"net/http"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/payment"
	"tallyhook/internal/sources"
)

// Books serves /payments and /credits.
type Books struct {
	pool    *pgxpool.Pool
	sources *sources.Store
}

// NewBooks returns the feature.
func NewBooks(pool *pgxpool.Pool, store *sources.Store) *Books {
	return &Books{pool: pool, sources: store}
}

// Routes lists the operations.
func (b *Books) Routes() []Route {
	return []Route{
		{Pattern: "GET /payments", Permission: auth.Read, Handler: b.payments},
		{Pattern: "GET /payments/{source}/{payment_id}", Permission: auth.Read, Handler: b.payment},
		{Pattern: "GET /credits", Permission: auth.Read, Handler: b.credits},
	}
}

func (b *Books) view(p *ledger.Payment) ledger.View {
	return p.View(b.sources.Cached().ProviderOf(p.Source))
}

func (b *Books) payments(r *Request) error {
	return serveList(r, b.pool, ledger.ParsePaymentFilter, ledger.ListPayments, b.view)
}

func (b *Books) payment(r *Request) error {
	p, err := ledger.GetPayment(r.Context(), b.pool, ledger.Key{Source: r.PathValue("source"), PaymentID: r.PathValue("payment_id")})
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, b.view(p))
}

type entryShape struct {
	ID        int64            `json:"id"`
	Kind      ledger.EntryKind `json:"kind"`
	Source    string           `json:"source"`
	PaymentID string           `json:"payment_id"`
	OrderID   string           `json:"order_id"`
	payment.Money
	CreditedAt time.Time  `json:"credited_at"`
	Via        ledger.Via `json:"via"`
	Test       bool       `json:"test"`
}

func (b *Books) credits(r *Request) error {
	return serveList(r, b.pool, ledger.ParseEntryFilter, ledger.ListEntries, func(e ledger.Entry) entryShape {
		return entryShape{
			ID: e.ID, Kind: e.Kind, Source: e.Source, PaymentID: e.PaymentID, OrderID: e.OrderID,
			Money: e.Money, CreditedAt: e.BookedAt.UTC(), Via: e.Via, Test: e.Test,
		}
	})
}
