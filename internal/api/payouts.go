package api

import (
	"net/http"

	"tallyhook/internal/auth"
	"tallyhook/internal/bank"
	"tallyhook/internal/payouts"
	"tallyhook/internal/postgres"
	"tallyhook/internal/views"
)

// Payouts serves /payouts.
type Payouts struct {
	DB   postgres.Querier
	Bank *bank.Service
}

// Routes lists the operations.
func (p Payouts) Routes() []Route {
	return append([]Route{
		{
			Pattern: "GET /payouts", Permission: auth.Read, ID: "listPayouts",
			Summary: "List payouts by when they were created",
			Params: []Param{
				{Name: "q", Doc: "A whole payout id or reference."},
				{Name: "matched", Doc: "Whether it is matched to the bank line on which it arrived."},
				{Name: "arrival_from", Doc: "The first arrival date, such as 2026-03-01."},
				{Name: "arrival_to", Doc: "The day after the last arrival date."},
			},
			Handler: lists(p.DB, payouts.ReadFilter, payouts.List, views.PayoutOf),
		},
		{
			Pattern: "GET /payouts/{source}/{payout_id}", Permission: auth.Read, ID: "getPayout",
			Summary: "Get a payout",
			Handler: Returns(http.StatusOK, "The payout.", p.get),
		},
	}, p.matchRoutes()...)
}

func (p Payouts) named(r *Request) (payouts.Payout, error) {
	return payouts.Get(r.Context(), p.DB, r.PathValue("source"), r.PathValue("payout_id"))
}

func (p Payouts) get(r *Request) (views.Payout, error) {
	payout, err := p.named(r)
	return views.PayoutOf(payout), err
}
