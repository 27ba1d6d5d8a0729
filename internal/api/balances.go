package api

import (
	"net/http"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reports"
	"tallyhook/internal/views"
)

// Balances serves /balances and /movements.
type Balances struct {
	DB      postgres.Querier
	Reports *reports.Service
}

// Routes lists the operations.
func (b Balances) Routes() []Route {
	return []Route{
		{
			Pattern: "GET /balances", Permission: auth.Report, ID: "listBalances",
			Summary: "List each source's opening balance, changes and closing balance",
			Params: []Param{
				{Name: "month", Doc: "A month, such as 2026-11. Defaults to the current month unless from or to is given."},
				{Name: "tz", Doc: "The zone of the month, and of dates without an offset. Defaults to the business time zone."},
			},
			Handler: Returns(http.StatusOK, "A row for each source and currency that has movements. The rows of a closed month are frozen.", b.list).
				reading(listing.Describe(reports.ReadBalanceQuery)...),
		},
		{
			Pattern: "POST /balances", Permission: auth.Report, ID: "enterBalance",
			Summary: "Enter a provider's balance at a given time",
			Handler: Accepts(http.StatusOK, "The balance as it was stored. A time for which movements have not been read gives 409.", b.enter),
		},
		{
			Pattern: "GET /movements", Permission: auth.Read, ID: "listMovements",
			Summary: "List movements, the transactions of each provider's balance",
			Params: []Param{
				{Name: "currency", Doc: "The currency of the balance."},
				{Name: "charged_currency", Doc: "The customer's currency."},
				{Name: "with", Doc: "fee: movements with a fee. other: those that a balance counts as other. adjustment: adjustments to closed months. own_date: all but those adjustments."},
				{Name: "payout_id", Doc: "Only the movements included in this payout."},
				{Name: "q", Doc: "The id of a movement, or of its payment, refund, dispute or payout."},
			},
			Handler: lists(b.DB, payouts.ReadMovementFilter, payouts.ListMovements, views.MovementOf),
		},
	}
}

func (b Balances) list(r *Request) (Page[reports.Balance], error) {
	zone, err := listing.ZoneOf(r.URL.Query(), r.Zone)
	if err != nil {
		return Page[reports.Balance]{}, err
	}
	query, err := listing.Parse(r.URL.Query(), zone, reports.ReadBalanceQuery)
	if err != nil {
		return Page[reports.Balance]{}, err
	}
	balances, err := b.Reports.Balances(r.Context(), query, zone)
	return onlyPage(balances, func(balance reports.Balance) reports.Balance { return balance }), err
}

type balanceBody struct {
	Source   string         `json:"source"`
	At       time.Time      `json:"at" doc:"The balance is as it stood just before this time."`
	Amount   payment.Amount `json:"amount" doc:"Pending funds included."`
	Currency string         `json:"currency"`
}

func (b Balances) enter(r *Request, decode Decoder[balanceBody]) (payouts.StatedBalance, error) {
	var body balanceBody
	if err := decode(&body); err != nil {
		return payouts.StatedBalance{}, err
	}
	balance := payouts.StatedBalance{Source: body.Source, At: body.At.UTC(), Money: payment.Money{Amount: body.Amount, Currency: payment.NormalCurrency(body.Currency)}}
	return balance, b.Reports.EnterBalance(r.Context(), r.Actor(), balance)
}
