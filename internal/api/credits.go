package api

import (
	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/postgres"
	"tallyhook/internal/views"
)

// Credits serves /credits.
type Credits struct {
	DB postgres.Querier
}

// Routes lists the operations.
func (c Credits) Routes() []Route {
	return []Route{
		{
			Pattern: "GET /credits", Permission: auth.Read, ID: "listCredits",
			Summary: "List credits, or other kinds of entry",
			Params: []Param{
				{Name: "kind", Schema: huma.Schema{Default: rules.EntryCredit}},
				{Name: "by", Doc: "The date to filter and sort by. Reports use effective.", Schema: huma.Schema{Default: ledger.ByBooking}},
				{Name: "with", Doc: "Only entries with this property. unknown_amount covers still_unknown and known_later, whose amount a correction has since booked. With late_change, kind defaults to all."},
				{Name: "unit", Doc: "When filtering by a fee or an overpayment: its coin or currency."},
				{Name: "movement", Doc: "Only the entries that the month-end page compares with movements of this kind. kind then defaults to all."},
				{Name: "adjusts", Doc: "A closed month, such as 2026-11: only its late changes. kind then defaults to all."},
			},
			Handler: lists(c.DB, ledger.ReadEntryFilter, ledger.ListEntries, views.CreditOf),
		},
	}
}
