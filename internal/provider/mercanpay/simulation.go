package mercanpay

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
		RetryGaps: []time.Duration{
			30 * time.Second, 2 * time.Minute, 10 * time.Minute, 30 * time.Minute,
			time.Hour, 3 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
		},
		API: simulatedAPI, BasePath: "/v1", KeyHeader: "Authorization", KeyPrefix: "Bearer ", ErrorBody: standin.NestedError,
		PageSizeParam: "limit", CursorParam: "before", EmptyPage: `{"data":[],"next_before":"2026-01-01T00:00:00Z"}`,
	}
}

type pageJSON struct {
	Data       []invoiceJSON `json:"data"`
	NextBefore *time.Time    `json:"next_before"`
}

func simulatedAPI(account *standin.Account) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/invoices/{id}", func(w http.ResponseWriter, r *http.Request) {
		report, found := account.Get(r.PathValue("id"))
		if !found {
			standin.Refuse(w, http.StatusNotFound, standin.NestedError, "invoice_not_found", "Invoice not found")
			return
		}
		standin.Answer(w, writeInvoice(report))
	})
	mux.HandleFunc("GET /v1/invoices", func(w http.ResponseWriter, r *http.Request) {
		status := r.FormValue("status")
		before, _ := time.Parse(time.RFC3339, r.FormValue("before")) // Zero, which sets no limit, when missing.
		page := account.List(standin.Query{
			Before: before, Limit: min(standin.Count(r, "limit", 20), pageSize),
			Match: func(report *payment.Report) bool { return status == "" || statusOf(*report) == status },
		})
		reply := pageJSON{Data: standin.Each(page.Reports, writeInvoice)}
		if page.More {
			reply.NextBefore = &reply.Data[len(reply.Data)-1].CreatedAt
		}
		standin.Answer(w, reply)
	})
	return mux
}
