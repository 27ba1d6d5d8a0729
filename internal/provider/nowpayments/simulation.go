package nowpayments

import (
	"encoding/json"
	"net/http"
	"time"

	"tallyhook/internal/provider"
	"tallyhook/internal/provider/standin"
)

const (
	simulatedEmail    = "merchant@example.com"
	simulatedPassword = "simulated-password"
	simulatedToken    = "simulated-token"
)

func simulation() provider.Simulation {
	return provider.Simulation{
		EventTypes: eventTypes,
		// Each merchant chooses the count and the interval.
		RetryGaps: []time.Duration{5 * time.Minute, 5 * time.Minute, 5 * time.Minute},
		Settings:  map[string]string{"email": simulatedEmail, "password": simulatedPassword},
		API:       simulatedAPI, BasePath: "/v1", KeyHeader: "X-Api-Key", ErrorBody: standin.FlatError,
		PageSizeParam: "limit", CursorParam: "page", EmptyPage: `{"data":[],"pagesCount":1000}`,
	}
}

type pageJSON struct {
	Data       []paymentJSON `json:"data"`
	Limit      int           `json:"limit"`
	Page       int           `json:"page"`
	PagesCount int           `json:"pagesCount"`
	Total      int           `json:"total"`
}

func simulatedAPI(account *standin.Account) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/auth", func(w http.ResponseWriter, r *http.Request) {
		var given signIn
		if json.NewDecoder(r.Body).Decode(&given) != nil || given != (signIn{simulatedEmail, simulatedPassword}) {
			standin.Refuse(w, http.StatusForbidden, standin.FlatError, "INVALID_CREDENTIALS", "Incorrect email or password")
			return
		}
		standin.Answer(w, map[string]string{"token": simulatedToken})
	})
	mux.HandleFunc("GET /v1/payment/{id}", func(w http.ResponseWriter, r *http.Request) {
		report, found := account.Get(r.PathValue("id"))
		if !found {
			standin.Refuse(w, http.StatusNotFound, standin.FlatError, "NOT_FOUND", "Payment not found")
			return
		}
		standin.Answer(w, writePayment(report))
	})
	mux.HandleFunc("GET /v1/payment/{$}", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+simulatedToken {
			standin.Refuse(w, http.StatusUnauthorized, standin.FlatError, "AUTH_REQUIRED", "A bearer token is required")
			return
		}
		// A missing date is zero, which sets no limit.
		from, _ := time.Parse(time.DateOnly, r.FormValue("dateFrom"))
		before, _ := time.Parse(time.DateOnly, r.FormValue("dateTo"))
		limit, number := min(max(standin.Count(r, "limit", 10), 1), 500), standin.Count(r, "page", 0)
		page := account.List(standin.Query{From: from, Before: before, Skip: number * limit, Limit: limit})
		standin.Answer(w, pageJSON{
			Data: standin.Each(page.Reports, writePayment), Limit: limit, Page: number,
			PagesCount: (page.Total + limit - 1) / limit, Total: page.Total,
		})
	})
	return mux
}
