package dashboard

import (
	"cmp"
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reports"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

// ReportPages show the totals of a period and the entries behind them, and close months.
type ReportPages struct {
	DB      postgres.Querier
	Reports *reports.Service
}

// Routes lists the pages.
func (p ReportPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /reports", Permission: auth.Report, Handler: Filtered(p.show)},
		{Pattern: "POST /reports/{month}/close", Permission: auth.Report, Handler: p.close},
		{Pattern: "POST /reports/{month}/verify", Permission: auth.Report, Handler: p.verify},
		{Pattern: "GET /credits", Permission: auth.Read, Handler: Filtered(p.credits)},
	}
}

func (p ReportPages) show(r *Request) error {
	query, err := listing.Parse(r.URL.Query(), r.Zone, reports.ReadQuery)
	if err != nil {
		return err
	}
	report, err := p.Reports.Report(r.Context(), query)
	if err != nil {
		return err
	}
	months, err := p.Reports.Months(r.Context())
	if err != nil {
		return err
	}
	return r.Render(templates.ReportPage(report, months))
}

func (p ReportPages) close(r *Request) error {
	month, err := reports.ParseMonth(r.PathValue("month"))
	if err != nil {
		return err
	}
	back := r.Back(templates.ReportAddress(month))
	if err := p.Reports.CheckUnchanged(r.Context(), month, r.Field("shown")); err != nil {
		return r.Refuse(back, err)
	}
	closing, err := p.Reports.Close(r.Context(), r.Actor(), month, r.Field("signer"))
	if err != nil {
		return r.Refuse(back, err)
	}
	// Without a month in its address, the month-end page would go on to the next one.
	if strings.HasPrefix(back, templates.MonthEndAddress("", "")) {
		back = templates.MonthEndAddress(month, "")
	}
	return r.Done(back, "%s is closed, with %s. Its report will never change.",
		month.Name(), kit.Plural(closing.Entries, "entry", "entries"))
}

func (p ReportPages) verify(r *Request) error {
	month, err := reports.ParseMonth(r.PathValue("month"))
	if err != nil {
		return err
	}
	found, err := p.Reports.Verify(r.Context(), r.Actor(), month)
	if err == nil && !found.Intact() {
		err = fault.New(fault.Conflict, "%s Only a direct change to the database can cause this. Compare the database with a backup.", found.Sentence())
	}
	if err != nil {
		return r.Refuse(r.Back(templates.ReportAddress(month)), err)
	}
	return r.Done(r.Back(templates.ReportAddress(month)), "%s", found.Sentence())
}

func (p ReportPages) credits(r *Request) error {
	// The API starts with credits alone. Here the Kind menu would then hide the refunds that another filter asks for.
	query := r.URL.Query()
	query.Set("kind", cmp.Or(query.Get("kind"), string(ledger.AnyEntryKind)))
	filter, err := listing.Parse(query, r.Zone, ledger.ReadEntryFilter)
	if err != nil {
		return err
	}
	request, err := listing.ParseRequest(query)
	if err != nil {
		return err
	}
	page, err := ledger.ListEntries(r.Context(), p.DB, filter, request)
	if err != nil {
		return err
	}
	choices, err := ledger.FindEntryChoices(r.Context(), p.DB)
	if err != nil {
		return err
	}
	return r.Render(templates.CreditsPage(page, filter, choices))
}
