package qvard

import (
	"cmp"
	"context"
	"net/http"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/remote"
)

// Fetch needs the id that Qvard returned at creation, which only the order can
// supply. Whether the API also takes the webhook's id is unproven, so a miss
// with that id says nothing of the payment.
func (a *adapter) Fetch(ctx context.Context, lookup provider.Lookup) (payment.Report, error) {
	webhookID := cmp.Or(lookup.OrderID, lookup.PaymentID)
	askedID := cmp.Or(lookup.OrderPaymentID, webhookID)
	reply, err := a.api.Get(ctx, "/api/v1/payment/"+remote.Segment(askedID), nil)
	if err != nil {
		refusal := remote.RefusedWith(err, http.StatusNotFound, http.StatusBadRequest, http.StatusUnprocessableEntity)
		if refusal != nil && !refusal.HTML && lookup.OrderPaymentID == "" {
			return payment.Report{}, provider.ErrCannotLookUp
		}
		return payment.Report{}, remote.OrNotFound(err)
	}
	// The SDK's result is documented, but not whether the HTTP reply wraps it.
	if wrapped := reply.At("data"); wrapped.IsObject() {
		reply = wrapped
	}
	// The reply's own id may be Qvard's or the merchant's, so it is not compared.
	status := reply.ID("status")
	return remote.Fetched(reply, payment.Report{
		PaymentID: webhookID, OrderID: webhookID, State: states[status], Status: status,
		Price:     payment.Money{Amount: reply.Amount("price"), Currency: reply.Currency("currency")},
		Coin:      reply.Currency("token"),
		Received:  reply.SideAmount("paidAmount"),
		CreatedAt: reply.Time("createdAt"),
		PaidAt:    reply.Time("paidAt"),
	}, webhookID)
}
