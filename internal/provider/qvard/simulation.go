package qvard

import (
	"net/http"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/standin"
)

func simulation() provider.Simulation {
	return provider.Simulation{
		EventTypes: eventTypes,
		// Qvard gives only the sum: five attempts over about six minutes.
		RetryGaps: []time.Duration{30 * time.Second, time.Minute, 90 * time.Second, 3 * time.Minute},
		API:       simulatedAPI, KeyHeader: "Authorization", KeyPrefix: "Bearer ", ErrorBody: standin.FlatError,
	}
}

type paymentJSON struct {
	ID         string         `json:"id"`
	Status     string         `json:"status"`
	Price      payment.Amount `json:"price"`
	Currency   string         `json:"currency"`
	PaidAmount payment.Amount `json:"paidAmount"`
	Token      string         `json:"token,omitempty"`
	CreatedAt  time.Time      `json:"createdAt"`
	PaidAt     time.Time      `json:"paidAt,omitzero"`
}

func statusOf(state payment.State) string {
	switch state {
	case payment.Paid:
		return "completed"
	case payment.Underpaid:
		return "partial"
	case payment.Pending, payment.Confirming:
		return "wait"
	default:
		return "rejected"
	}
}

// simulatedAPI knows a payment by its PaymentID only, not by the order id in its webhook.
func simulatedAPI(account *standin.Account) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v1/payment/{id}", func(w http.ResponseWriter, r *http.Request) {
		report, found := account.Get(r.PathValue("id"))
		if !found {
			standin.Refuse(w, http.StatusNotFound, standin.FlatError, "not_found", "Payment not found")
			return
		}
		standin.Answer(w, paymentJSON{
			ID: report.PaymentID, Status: statusOf(report.State), Price: report.Price.Amount, Currency: report.Price.Currency,
			PaidAmount: report.Received, Token: report.Coin, CreatedAt: report.CreatedAt.UTC(), PaidAt: report.PaidAt.UTC(),
		})
	})
	return mux
}
