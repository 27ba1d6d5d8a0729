package dashboard

import (
	"cmp"
	"slices"

	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/payment"
	"tallyhook/internal/payouts"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reports"
	"tallyhook/internal/sheet"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

// MonthEndPages follow a month's money from the books to the bank, and list the movements behind it.
type MonthEndPages struct {
	DB      postgres.Querier
	Reports *reports.Service
	Sources *sources.Store
}

// Routes lists the pages.
func (p MonthEndPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /month-end", Permission: auth.Report, Handler: Filtered(p.show)},
		{Pattern: "GET /month-end/{month}/differences", Permission: auth.Report, Handler: p.differences},
		{Pattern: "GET /month-end/{month}/balance", Permission: auth.Report, Handler: p.balanceForm},
		{Pattern: "POST /month-end/{month}/balance", Permission: auth.Report, Handler: p.enterBalance},
		{Pattern: "GET /movements", Permission: auth.Read, Handler: Filtered(p.movements)},
	}
}

func (p MonthEndPages) show(r *Request) error {
	query, err := listing.Parse(r.URL.Query(), r.Zone, reports.ReadQuery)
	if err != nil {
		return err
	}
	months, err := p.Reports.Months(r.Context())
	if err != nil {
		return err
	}
	// Finance comes here for the month that has just ended, until it is closed.
	usual := months[0].Month
	if len(months) > 1 && !months[1].Closed {
		usual = months[1].Month
	}
	report, err := p.Reports.MonthEnd(r.Context(), cmp.Or(query.Month, usual), query.Source)
	if err != nil {
		return err
	}
	return r.Render(templates.MonthEndPage(report, months, p.Sources.Cached()))
}

func (p MonthEndPages) differences(r *Request) error {
	month, err := reports.ParseMonth(r.PathValue("month"))
	if err != nil {
		return err
	}
	var part reports.DifferencePart
	total, err := listing.Parse(r.URL.Query(), r.Zone, func(params *listing.Params) reports.BookTotal {
		part = listing.Choice(params, "part", []reports.DifferencePart{reports.TimingPart, reports.UnexplainedPart})
		total := reports.BookTotal{
			Source: params.Text("source"), Currency: payment.NormalCurrency(params.Text("currency")), Kind: listing.Choice(params, "kind", ledger.ComparedKinds()),
		}
		if total.Source == "" || total.Currency == "" || total.Kind == "" {
			params.Fail("kind", "The address must name a source, a currency and a kind. Open a difference from the month-end page.")
		}
		return total
	})
	if err != nil {
		return err
	}
	found, err := p.Reports.Differences(r.Context(), month, total, part)
	if err != nil {
		return err
	}
	return r.Render(templates.DifferencesPage(found))
}

func readBalanceForm(r *Request) (form templates.BalanceForm, err error) {
	query := r.URL.Query()
	form = templates.BalanceForm{Source: query.Get("source"), Currency: payment.NormalCurrency(query.Get("currency")), Amount: r.Field("amount"), AtStart: r.Field("at") == "start"}
	if form.Source == "" || form.Currency == "" {
		return form, fault.New(fault.Invalid, "The address must name a source and a currency. Open this form from the month-end page.")
	}
	form.Month, err = reports.ParseMonth(r.PathValue("month"))
	return form, err
}

func (p MonthEndPages) balanceForm(r *Request) error {
	form, err := readBalanceForm(r)
	if err != nil {
		return err
	}
	return r.Render(templates.BalancePage(form))
}

func (p MonthEndPages) enterBalance(r *Request) error {
	form, err := readBalanceForm(r)
	if err != nil {
		return err
	}
	months, err := p.Reports.Months(r.Context())
	if err != nil {
		return err
	}
	if slices.ContainsFunc(months, func(m reports.MonthState) bool { return m.Month == form.Month && m.Closed }) {
		closed := fault.New(fault.Conflict, "Nothing was saved, because %s is closed. Enter the provider's balance in a month that is open.", form.Month.Name())
		return r.RenderProblem(closed, templates.BalancePage(form))
	}
	span, err := p.Reports.MonthRange(r.Context(), form.Month)
	if err != nil {
		return err
	}
	balance := payouts.StatedBalance{Source: form.Source, At: span.To, Money: payment.Money{Currency: form.Currency}}
	if form.AtStart {
		balance.At = span.From
	}
	if amount, ok := sheet.ParseAmount(form.Amount); ok {
		balance.Amount = amount
	}
	if err := p.Reports.EnterBalance(r.Context(), r.Actor(), balance); err != nil {
		return r.RenderProblem(err, templates.BalancePage(form))
	}
	return r.Done(templates.MonthEndAddress(form.Month, ""), "The balance of %s at the %s of %s is recorded as %s.", form.Source, form.At(), form.Month.Name(), kit.FormatMoney(balance.Money))
}
