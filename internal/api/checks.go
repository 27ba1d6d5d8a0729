package api

import (
	"net/http"

	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/reconcile/inquiry"
	"tallyhook/internal/sources"
)

// Checks serves the check of one payment with its provider.
type Checks struct {
	Sources   *sources.Store
	Inquiries *inquiry.Service
}

// Routes lists the operations.
func (c Checks) Routes() []Route {
	return []Route{{Pattern: "POST /payments/{source}/{payment_id}/check", Permission: auth.Replay, Handler: c.check}}
}

type checkShape struct {
	Found   bool            `json:"found"`
	Result  string          `json:"result"`
	Verdict inquiry.Verdict `json:"verdict"`
	Payment *ledger.View    `json:"payment"`
}

func (c Checks) check(r *Request) error {
	checked, err := c.Inquiries.Check(r.Context(), r.Actor(), ledger.Key{Source: r.PathValue("source"), PaymentID: r.PathValue("payment_id")})
	if err != nil {
		return err
	}
	history, err := c.Inquiries.History(r.Context(), checked.Key)
	if err != nil {
		return err
	}
	reply := checkShape{Found: checked.Found, Result: checked.Sentence, Verdict: history.Verdict()}
	if history.Payment != nil {
		reply.Payment = new(history.Payment.View(c.Sources.Cached().ProviderOf(checked.Source)))
	}
	return r.JSON(http.StatusOK, reply)
}
