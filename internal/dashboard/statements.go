package dashboard

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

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

// maxAddressBytes is well within what proxies accept.
const maxAddressBytes = 4000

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
		return p.refuse(r, fault.At("file", err))
	}
	return r.Redirect(kit.Address(p.path()+"/confirm", url.Values{"source": {r.Field("source")}, "file": {fileID}}))
}

// confirm shows the file as the form says to read it, and starts the run if asked to.
func (p StatementPages) confirm(r *Request) error {
	starts := r.Checked("start") || r.Checked("dry_run")
	if r.Method == http.MethodPost && !starts {
		// With its settings in the address, the preview survives Back and a reload.
		r.Form.Del(kit.OnceField)
		if address := p.path() + "/confirm?" + r.Form.Encode(); len(address) <= maxAddressBytes {
			return r.Redirect(address)
		}
	}
	draft, err := p.Runs.OpenDraft(r.Context(), r.Actor(), r.Form.Get("source"), r.Form.Get("file"), r.Zone.String())
	if err != nil {
		return p.refuse(r, err)
	}
	defer func() { _ = draft.Close() }()
	draft.Override(fileChoices(r.Form))
	form := templates.StatementForm{Draft: draft, History: p.history, Since: r.Form.Get("since"), Until: r.Form.Get("until")}
	if form.Preview, err = draft.Preview(r.Context()); err == nil {
		err = cmp.Or(compareWithShown(r, &form), suggestPeriod(r, &form))
	}
	var refusal error
	if err != nil && fault.KindOf(err) == fault.Internal {
		return err
	} else if err != nil {
		form.Problem, refusal = previewProblem(err)
		form.Suggested = [2]string{r.Form.Get("suggested_since"), r.Form.Get("suggested_until")}
	}
	if starts && err != nil && refusal == nil {
		refusal = fault.New(fault.KindOf(err), "Nothing was started, because the file cannot be read this way.")
	} else if starts && err == nil {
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

// compareWithShown tells whether the preview is still the one that the form's page showed. A tick that was given for another does not count.
func compareWithShown(r *Request, form *templates.StatementForm) error {
	digest := sha256.New()
	err := json.NewEncoder(digest).Encode(form.Preview)
	form.Shown = fmt.Sprintf("%.12x", digest.Sum(nil))
	form.PreviewChanged = r.Form.Has("shown") && r.Form.Get("shown") != form.Shown
	form.AcceptUnmatched = r.Form.Get("accept_unmatched") != "" && !form.PreviewChanged
	return err
}

// suggestPeriod fills in the period from the rows' dates, except where the user has typed another. Then it checks the ids for that period.
func suggestPeriod(r *Request, form *templates.StatementForm) error {
	zone, _ := form.Format.Location() // The preview has checked it.
	since, until := form.Preview.Period()
	form.Suggested = [2]string{timeField(cmp.Or(since, form.LastUntil), zone), timeField(until, zone)}
	if r.Method != http.MethodPost && !r.Form.Has("suggested_since") {
		// The link from an earlier run of this file names its period in UTC.
		earlier := listing.NewParams(r.Form, zone)
		form.Since, form.Until = timeField(earlier.Time("since"), zone), timeField(earlier.Time("until"), zone)
	}
	for i, field := range []struct {
		name  string
		value *string
	}{{"since", &form.Since}, {"until", &form.Until}} {
		if typed := *field.value; typed == "" || typed == r.Form.Get("suggested_"+field.name) {
			*field.value = form.Suggested[i]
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
		return reconcile.Run{}, fault.New(fault.Conflict, "Nothing was started, because your changes affected the period. Check it, and start again.")
	}
	if form.PreviewChanged {
		return reconcile.Run{}, fault.New(fault.Conflict, "Nothing was started, because your changes affected the preview. Check it, and start again.")
	}
	if form.Unmatched != nil && !form.AcceptUnmatched {
		return reconcile.Run{}, fault.At("accept_unmatched", fault.New(fault.Invalid, "Nothing was started, because hardly any row matches a payment here."))
	}
	zone, _ := form.Format.Location() // The preview has checked it.
	request, err := readRunRequest(r, zone)
	if err != nil {
		return reconcile.Run{}, err
	}
	request.History, request.AcceptUnmatched = p.history, form.AcceptUnmatched
	return p.Runs.StartStatement(r.Context(), r.Actor(), form.Draft, form.Preview, request)
}
