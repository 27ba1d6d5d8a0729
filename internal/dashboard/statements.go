package dashboard

import (
	"cmp"
	"errors"
	"net/url"
	"slices"
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/reconcile"
	"tallyhook/internal/reconcile/statement"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

// statementFormBytes leaves room for the form around the file.
const statementFormBytes = statement.MaxBytes + route.DefaultMaxBody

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
	for field, suffix := range map[string]string{"meaning": "_status", "kind": "_type"} {
		for _, choice := range r.PostForm[field] {
			means, word, _ := strings.Cut(choice, ":")
			r.PostForm.Add(means+suffix, word)
		}
	}
	draft.Override(r.PostForm)
	form := templates.StatementForm{
		Draft: draft, History: p.history, Since: r.Field("since"), Until: r.Field("until"), AcceptUnmatched: r.Checked("accept_unmatched"),
	}
	if form.Preview, err = draft.Preview(r.Context()); err == nil {
		err = suggestPeriod(r, &form)
	}
	if err != nil && fault.KindOf(err) == fault.Internal {
		return err
	} else if err != nil {
		form.Problem, form.Suggested = err.Error(), [2]string{r.Field("suggested_since"), r.Field("suggested_until")}
	}
	refusal := err
	if !r.Checked("start") && !r.Checked("dry_run") {
		refusal = nil
	} else if refusal == nil {
		var run reconcile.Run
		if run, refusal = p.start(r, form); refusal == nil {
			return r.Redirect(templates.RunAddress(run.ID))
		}
	}
	if form.Vocabulary, err = draft.Vocabulary(); err != nil && fault.KindOf(err) == fault.Internal {
		return err
	} else if err != nil {
		form.Problem = err.Error()
	}
	if refusal != nil {
		return r.RenderProblem(refusal, templates.StatementConfirmPage(form))
	}
	return r.Render(templates.StatementConfirmPage(form))
}

// suggestPeriod fills in the period from the rows' dates, except where the user has typed another. Then it checks the ids for that period.
func suggestPeriod(r *Request, form *templates.StatementForm) error {
	zone, _ := form.Format.Location() // The preview has checked it.
	since, until := form.Preview.Period()
	form.Suggested = [2]string{timeField(cmp.Or(since, form.LastUntil), zone), timeField(until, zone)}
	// The link from an earlier run of this file names its period.
	earlier := listing.NewParams(r.URL.Query(), zone)
	for i, field := range []struct {
		name  string
		value *string
	}{{"since", &form.Since}, {"until", &form.Until}} {
		if typed := *field.value; typed == "" || typed == r.Field("suggested_"+field.name) {
			*field.value = cmp.Or(timeField(earlier.Time(field.name), zone), form.Suggested[i])
			form.PeriodMoved = form.PeriodMoved || (typed != "" && typed != *field.value)
		}
	}
	period := listing.NewParams(url.Values{"since": {form.Since}, "until": {form.Until}}, zone)
	if since, until = period.Time("since"), period.Time("until"); since.IsZero() || until.IsZero() {
		return nil
	}
	err := form.CheckMatches(r.Context(), form.Preview, since, until)
	if unmatched, ok := errors.AsType[*reconcile.UnmatchedError](err); ok {
		form.Unmatched = unmatched
		return nil
	}
	return err
}

func (p StatementPages) start(r *Request, form templates.StatementForm) (reconcile.Run, error) {
	if form.PeriodMoved {
		return reconcile.Run{}, fault.New(fault.Conflict, "Nothing was started, because your changes have moved the period. Check it, and start again.")
	}
	if form.Unmatched != nil && !form.AcceptUnmatched {
		return reconcile.Run{}, fault.New(fault.Invalid, "Nothing was started, because hardly any row matches a payment here.")
	}
	zone, _ := form.Format.Location() // The preview has checked it.
	request, err := readRunRequest(r, zone)
	if err != nil {
		return reconcile.Run{}, err
	}
	request.History, request.AcceptUnmatched = p.history, form.AcceptUnmatched
	return p.Runs.StartStatement(r.Context(), r.Actor(), form.Draft, form.Preview, request)
}
