package stripe

import (
	"net/http"
	"strings"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/standin"
)

func simulation() provider.Simulation {
	return provider.Simulation{
		EventTypes: eventTypes,
		// Stripe gives only the sum: up to three days.
		RetryGaps: []time.Duration{time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour, 8 * time.Hour, 24 * time.Hour, 32 * time.Hour},
		API:       simulatedAPI, KeyHeader: "Authorization", KeyPrefix: "Bearer ", ErrorBody: standin.NestedError,
		PageSizeParam: "limit", CursorParam: "starting_after", EmptyPage: `{"object":"list","data":[],"has_more":true}`,
	}
}

// simulatedAPI keeps order ids on Checkout Sessions alone, which is the harder case.
func simulatedAPI(account *standin.Account) http.Handler {
	intent := func(r *http.Request) func(payment.Report) objectJSON {
		return func(report payment.Report) objectJSON {
			object := writeIntent(report)
			if report.State == payment.Paid && strings.HasSuffix(r.FormValue("expand[]"), "latest_charge") {
				object.LatestCharge = new(writeCharge(report))
			}
			return object
		}
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/payment_intents/{id}", func(w http.ResponseWriter, r *http.Request) {
		report, found := account.Get(r.PathValue("id"))
		if !found {
			standin.Refuse(w, http.StatusNotFound, standin.NestedError, "resource_missing", "No such payment_intent")
			return
		}
		standin.Answer(w, intent(r)(report))
	})
	mux.HandleFunc("GET /v1/payment_intents", func(w http.ResponseWriter, r *http.Request) {
		standin.Answer(w, listObjects(account, r, "", intent(r), func(*payment.Report) bool { return true }))
	})
	mux.HandleFunc("GET /v1/checkout/sessions", func(w http.ResponseWriter, r *http.Request) {
		standin.Answer(w, listObjects(account, r, "cs_", writeSession, func(report *payment.Report) bool { return report.OrderID != "" }))
	})
	mux.HandleFunc("GET /v1/disputes", func(w http.ResponseWriter, r *http.Request) {
		standin.Answer(w, listObjects(account, r, "dp_", writeDispute, func(report *payment.Report) bool { return report.Dispute != "" }))
	})
	return mux
}

func listObjects(account *standin.Account, r *http.Request, idPrefix string,
	write func(payment.Report) objectJSON, exists func(*payment.Report) bool,
) standin.CursorPage[objectJSON] {
	var page standin.Page
	if id := r.FormValue("payment_intent"); id == "" {
		page = account.List(standin.Query{
			From: standin.UnixTime(r, "created[gte]", 0), Before: standin.UnixTime(r, "created[lt]", 0),
			After: strings.TrimPrefix(r.FormValue("starting_after"), idPrefix), Limit: min(standin.Count(r, "limit", 10), 100), Match: exists,
		})
	} else if report, found := account.Get(id); found && exists(&report) {
		page.Reports = []payment.Report{report}
	}
	return standin.CursorPage[objectJSON]{Data: standin.Each(page.Reports, write), HasMore: page.More}
}
