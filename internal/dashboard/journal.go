package dashboard

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/auth"
	"tallyhook/internal/journal"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/reports"
	"tallyhook/web/templates"
)

// JournalPages show the journal's totals, offer its files, and edit its accounts.
type JournalPages struct {
	Pool    *pgxpool.Pool
	Reports *reports.Service
}

// Routes lists the pages.
func (p JournalPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /journal", Permission: auth.Report, Handler: Filtered(p.show)},
		{Pattern: "GET /journal/files", Permission: auth.Report, Handler: p.files},
		{Pattern: "GET /journal/settings", Permission: auth.Report, Handler: p.edit},
		{Pattern: "POST /journal/settings", Permission: auth.Report, Handler: p.save},
	}
}

func (p JournalPages) query(r *Request) (reports.JournalQuery, error) {
	query, err := listing.Parse(r.URL.Query(), r.Zone, reports.ReadJournalQuery)
	return p.Reports.OrPresentMonth(query), err
}

func (p JournalPages) show(r *Request) error {
	query, err := p.query(r)
	if err != nil {
		return err
	}
	balance, err := p.Reports.TrialBalance(r.Context(), query)
	if err != nil {
		return err
	}
	months, err := p.Reports.Months(r.Context())
	if err != nil {
		return err
	}
	return r.Render(templates.JournalPage(query, balance, months))
}

func (p JournalPages) files(r *Request) error {
	query, err := p.query(r)
	if err != nil {
		return err
	}
	if !query.IsImport() {
		return fault.New(fault.Invalid, "layout must be xero or quickbooks.")
	}
	plan, period, err := p.Reports.PlanImport(r.Context(), query)
	if kind := fault.KindOf(err); err != nil && kind != fault.Invalid && kind != fault.TooLarge {
		return err
	}
	return r.Render(templates.JournalFilesPage(query, period, plan, err))
}

func (p JournalPages) edit(r *Request) error {
	settings, err := journal.ReadSettings(r.Context(), p.Pool)
	if err != nil {
		return err
	}
	return r.Render(templates.JournalSettingsPage(templates.JournalForm{
		Settings: settings, TypedXeroLines: strconv.Itoa(settings.XeroLines), TypedQuickBooksLines: strconv.Itoa(settings.QuickBooksLines),
	}))
}

func readJournalForm(r *Request) (form templates.JournalForm, err error) {
	form = templates.JournalForm{TypedXeroLines: r.Field("xero_lines"), TypedQuickBooksLines: r.Field("quickbooks_lines"), Settings: journal.Settings{
		BaseCurrency: r.Field("base_currency"), XeroTaxRate: r.Field("xero_tax_rate"),
		QuickBooksDates: journal.DateOrder(r.Field("quickbooks_dates")), ETag: r.Field(templates.ETagField),
	}}
	for _, field := range r.PostForm["account"] {
		role, owner, _ := strings.Cut(field, ":")
		form.Accounts = append(form.Accounts, journal.Account{
			AccountKey: journal.AccountKey{Role: journal.Role(role), Owner: owner}, Name: r.Field("name:" + field), Code: r.Field("code:" + field),
		})
	}
	var xeroErr, quickBooksErr error
	form.XeroLines, xeroErr = strconv.Atoi(cmp.Or(form.TypedXeroLines, "0"))
	form.QuickBooksLines, quickBooksErr = strconv.Atoi(cmp.Or(form.TypedQuickBooksLines, "0"))
	switch notANumber := fault.New(fault.Invalid, "The line limit must be a whole number, or empty for the default."); {
	case xeroErr != nil:
		return form, fault.At("xero_lines", notANumber)
	case quickBooksErr != nil:
		return form, fault.At("quickbooks_lines", notANumber)
	}
	return form, nil
}

func (p JournalPages) save(r *Request) error {
	form, err := readJournalForm(r)
	if err == nil {
		_, err = journal.SaveSettings(r.Context(), p.Pool, r.Actor(), form.Settings, strings.Fields(form.ETag))
	}
	if fault.KindOf(err) == fault.Stale {
		return p.renderStale(r, form)
	} else if err != nil {
		return r.RenderProblem(err, templates.JournalSettingsPage(form))
	}
	return r.Done("/journal/settings", "Saved. Every export uses these settings from now on.")
}

// renderStale keeps what was typed, and lets the next save go ahead now that its author has been told.
func (p JournalPages) renderStale(r *Request, form templates.JournalForm) error {
	newer, err := journal.ReadSettings(r.Context(), p.Pool)
	if err != nil {
		return err
	}
	form.Newer, form.ETag = &newer, newer.ETag
	// An account that came after the form was opened would otherwise go back to its default unseen.
	for _, account := range newer.Accounts {
		if !form.Has(account.AccountKey) {
			form.Accounts = append(form.Accounts, account)
		}
	}
	return r.RenderProblem(changedMeanwhile("the journal's configuration"), templates.JournalSettingsPage(form))
}
