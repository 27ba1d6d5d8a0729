package dashboard

import (
	"slices"
	"time"

	"github.com/a-h/templ"

	"tallyhook/internal/auth"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
)

// RunPages list, start and show reconciliation runs.
type RunPages struct {
	DB      postgres.Querier
	Sources *sources.Store
	Runs    *reconcile.Service
	Now     func() time.Time
}

// Routes lists the pages.
func (p RunPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /reconciliations", Permission: auth.Read, Handler: Filtered(p.list)},
		{Pattern: "GET /reconciliations/new", Permission: auth.StartRuns, Handler: p.form},
		{Pattern: "POST /reconciliations", Permission: auth.StartRuns, Handler: p.start},
		{Pattern: "GET " + templates.HistoryPath, Permission: auth.Configure, Handler: p.historyForm},
		{Pattern: "POST " + templates.HistoryPath, Permission: auth.Configure, Handler: p.importHistory},
		{Pattern: "GET /reconciliations/{id}", Permission: auth.Read, Handler: p.show},
		{Pattern: "POST /reconciliations/{id}/cancel", Permission: auth.StartRuns, Handler: p.cancel},
	}
}

func (p RunPages) list(r *Request) error {
	page, err := route.List(r.Request, r.Zone, p.DB, reconcile.ReadFilter, reconcile.List)
	if err != nil {
		return err
	}
	set, err := p.Sources.Current(r.Context())
	if err != nil {
		return err
	}
	latest, err := reconcile.Latest(r.Context(), p.DB)
	if err != nil {
		return err
	}
	return r.Render(templates.RunsPage(page, set, latest, p.Now()))
}

func (p RunPages) form(r *Request) error {
	name := r.URL.Query().Get("source")
	if name == "" {
		return r.Redirect("/reconciliations")
	}
	source, err := p.Sources.Get(r.Context(), name)
	if err != nil {
		return err
	}
	suggestion, err := p.Runs.Suggest(r.Context(), source)
	if err != nil {
		return err
	}
	form := templates.RunForm{Source: source, Gap: suggestion.Gap, Since: timeField(suggestion.Since, r.Zone)}
	if since := listing.NewParams(r.URL.Query(), r.Zone).Time("since"); !since.IsZero() {
		form = templates.RunForm{Source: source, Since: timeField(since, r.Zone)}
	}
	return r.Render(templates.RunFormPage(form))
}

// timeField is the value of a datetime-local input.
func timeField(moment time.Time, zone *time.Location) string {
	if moment.IsZero() {
		return ""
	}
	return moment.In(zone).Format("2006-01-02T15:04")
}

func readRunRequest(r *Request, zone *time.Location) (reconcile.Request, error) {
	params := listing.NewParams(r.PostForm, zone)
	request := reconcile.Request{Source: r.Field("source"), Since: params.Time("since"), Until: params.Time("until"), DryRun: r.Checked("dry_run")}
	return request, params.Err()
}

func (p RunPages) start(r *Request) error {
	source, err := p.Sources.Get(r.Context(), r.Field("source"))
	if err != nil {
		return err
	}
	request, err := readRunRequest(r, r.Zone)
	return p.startOrShow(r, request, err, templates.RunFormPage(templates.RunForm{Source: source, Since: r.Field("since"), Until: r.Field("until")}))
}

// startOrShow starts a run unless its form had a mistake, and shows the form again if it is refused.
func (p RunPages) startOrShow(r *Request, request reconcile.Request, err error, form templ.Component) error {
	var run reconcile.Run
	if err == nil {
		run, err = p.Runs.Start(r.Context(), r.Actor(), request)
	}
	switch {
	case err == nil:
		return r.Redirect(templates.RunAddress(run.ID))
	case run.ID != 0:
		return r.Refuse(templates.RunAddress(run.ID), err)
	}
	return r.RenderProblem(err, form)
}

func (p RunPages) show(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	run, err := reconcile.Get(r.Context(), p.DB, id)
	if err != nil {
		return err
	}
	request, err := listing.ParseRequest(r.URL.Query())
	if err != nil {
		return err
	}
	params, outcomes := listing.NewParams(r.URL.Query(), r.Zone), reconcile.Outcomes()
	outcome := listing.Choice(params, "outcome", outcomes)
	if err := params.Err(); err != nil {
		return err
	}
	if outcome == "" {
		outcome = outcomes[max(0, slices.IndexFunc(outcomes, func(o reconcile.Outcome) bool { return run.Count(o) > 0 }))]
	}
	findings, err := reconcile.Findings(r.Context(), p.DB, id, outcome, request)
	if err != nil {
		return err
	}
	return r.Render(templates.RunPage(run, outcome, findings))
}

func (p RunPages) cancel(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	if _, err := p.Runs.Cancel(r.Context(), r.Actor(), id); err != nil {
		return r.Refuse(templates.RunAddress(id), err)
	}
	return r.Done(templates.RunAddress(id), "Run %d is cancelled. Anything that it had already booked is kept.", id)
}
