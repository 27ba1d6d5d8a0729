package dashboard

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

// statementFormBytes leaves room for the form around the file.
const statementFormBytes = reconcile.MaxStatementBytes + route.DefaultMaxBody

// StatementPages lead from a statement file to its run: upload, confirm and preview, start.
type StatementPages struct {
	Sources *sources.Store
	Runs    *reconcile.Service

	// history is set on the routes that import the file.
	history bool
}

// Routes lists the pages.
func (p StatementPages) Routes() []Route {
	importing := p
	importing.history = true
	choose := Route{Pattern: "GET " + p.path(), Permission: auth.ImportFiles, Handler: p.choose}
	return slices.Concat([]Route{choose}, p.steps(auth.ImportFiles), importing.steps(auth.Configure))
}

func (p StatementPages) steps(permission auth.Permission) []Route {
	return []Route{
		{Pattern: "POST " + p.path(), Permission: permission, Handler: p.upload, MaxBody: statementFormBytes},
		{Pattern: "GET " + p.path() + "/confirm", Permission: permission, Handler: p.confirm},
		{Pattern: "POST " + p.path() + "/confirm", Permission: permission, Handler: p.confirm},
	}
}

func (p StatementPages) path() string { return templates.StatementPath(p.history) }

func (p StatementPages) choose(r *Request) error {
	set, err := p.Sources.Current(r.Context())
	if err != nil {
		return err
	}
	return r.Render(templates.StatementUploadPage(set.Names(), r.URL.Query().Get("source")))
}

func (p StatementPages) refuse(r *Request, err error) error {
	return r.Refuse(templates.StatementUploadAddress(r.Form.Get("source"), p.history), err)
}

func (p StatementPages) upload(r *Request) error {
	file, header, err := r.Upload("file")
	if err != nil {
		return p.refuse(r, err)
	}
	defer func() { _ = file.Close() }()
	fileID, err := p.Runs.Upload(r.Context(), r.Actor(), header.Filename, file)
	if err != nil {
		return err
	}
	return r.Redirect(kit.Address(p.path()+"/confirm", url.Values{"source": {r.Field("source")}, "file": {fileID}}))
}

// confirm shows the file as the form says to read it, and starts the run if asked to.
func (p StatementPages) confirm(r *Request) error {
	draft, err := p.Runs.OpenDraft(r.Context(), r.Actor(), r.Form.Get("source"), r.Form.Get("file"), r.Zone.String())
	if err != nil {
		return p.refuse(r, err)
	}
	defer func() { _ = draft.Close() }()
	for _, choice := range r.PostForm["meaning"] {
		meaning, status, _ := strings.Cut(choice, ":")
		r.PostForm.Add(meaning+"_status", status)
	}
	draft.Override(r.PostForm)
	var refusal error
	if r.Checked("start") || r.Checked("dry_run") {
		var run reconcile.Run
		if run, refusal = p.start(r, draft); refusal == nil {
			return r.Redirect(templates.RunAddress(run.ID))
		}
	}
	form := templates.StatementForm{Draft: draft, History: p.history, Since: r.Field("since"), Until: r.Field("until")}
	if form.Statuses, err = draft.Statuses(); err == nil {
		form.Preview, err = draft.Preview(r.Context())
	}
	switch {
	case err == nil:
		zone, _ := draft.Format.Location() // The preview has checked it.
		since, until := form.Preview.Period()
		// The link from an earlier run of this file names its period.
		earlier := listing.NewParams(r.URL.Query(), zone)
		since, until = cmp.Or(earlier.Time("since"), since), cmp.Or(earlier.Time("until"), until)
		form.Since, form.Until = cmp.Or(form.Since, timeField(cmp.Or(since, draft.LastUntil), zone)), cmp.Or(form.Until, timeField(until, zone))
	case fault.KindOf(err) == fault.Internal:
		return err
	default:
		form.Problem = err.Error()
	}
	if refusal != nil {
		return r.RenderProblem(refusal, templates.StatementConfirmPage(form))
	}
	return r.Render(templates.StatementConfirmPage(form))
}

func (p StatementPages) start(r *Request, draft *reconcile.Draft) (reconcile.Run, error) {
	zone, err := draft.Format.Location()
	if err != nil {
		return reconcile.Run{}, err
	}
	request, err := readRunRequest(r, zone)
	if err != nil {
		return reconcile.Run{}, err
	}
	request.History = p.history
	return p.Runs.StartStatement(r.Context(), r.Actor(), draft, request)
}
