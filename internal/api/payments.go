package api

import (
	"net/http"

	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
	"tallyhook/internal/support"
)

// Payments serves /payments.
type Payments struct {
	DB      postgres.Querier
	Sources *sources.Store
	Support *support.Service
}

// Routes lists the operations.
func (p Payments) Routes() []Route {
	return []Route{
		{Pattern: "GET /payments", Permission: auth.Read, Handler: p.list},
		{Pattern: "GET /payments/{source}/{payment_id}", Permission: auth.Read, Handler: p.get},
		{Pattern: "POST /payments/{source}/{payment_id}/check", Permission: auth.Replay, Handler: p.check},
	}
}

func paymentKey(r *Request) rules.Key {
	return rules.Key{Source: r.PathValue("source"), PaymentID: r.PathValue("payment_id")}
}

func (p Payments) shape(found *rules.Payment) rules.View {
	return found.View(p.Sources.Cached().ProviderOf(found.Source))
}

func (p Payments) list(r *Request) error {
	return serveList(r, p.DB, ledger.ParsePaymentFilter, ledger.ListPayments, p.shape)
}

func (p Payments) get(r *Request) error {
	found, err := ledger.GetPayment(r.Context(), p.DB, paymentKey(r))
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, p.shape(found))
}

type checkShape struct {
	Found   bool            `json:"found"`
	Result  string          `json:"result"`
	Verdict support.Verdict `json:"verdict"`
	Payment *rules.View     `json:"payment"`
}

func (p Payments) check(r *Request) error {
	checked, err := p.Support.Check(r.Context(), r.Actor(), paymentKey(r))
	if err != nil {
		return err
	}
	history, err := p.Support.History(r.Context(), checked.Key)
	if err != nil {
		return err
	}
	reply := checkShape{Found: checked.Found, Result: checked.Sentence, Verdict: history.Verdict()}
	if history.Payment != nil {
		reply.Payment = new(p.shape(history.Payment))
	}
	return r.JSON(http.StatusOK, reply)
}
