package dashboard

import (
	"cmp"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/catalog"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

func (p SourcePages) add(r *Request, providerName string) error {
	form, err := p.newForm(r, providerName)
	if err != nil {
		return err
	}
	form.Values, form.Settings = url.Values{}, openingSettings(r, nil)
	for _, policy := range sources.AllPolicies() {
		form.Values.Set(policy.Name, cmp.Or(policy.FormDefault, policy.Default))
		if policy.IsTime() {
			form.Values.Set(policy.Name, kit.InputTimeIn(r.Zone, r.Now()))
		}
	}
	return r.Render(templates.SourceFormPage(form))
}

func (p SourcePages) newForm(r *Request, providerName string) (templates.SourceForm, error) {
	definition, found := catalog.Find(providerName)
	if !found {
		return templates.SourceForm{}, fault.New(fault.NotFound, "There is no provider named %.50q.", providerName)
	}
	return templates.SourceForm{Provider: definition, Values: r.PostForm, Settings: postedSettings(r.PostForm), WebhookBase: p.WebhookURL(r.PublicURL)}, nil
}

func (p SourcePages) create(r *Request) error {
	form, err := p.newForm(r, r.Field("provider"))
	if err != nil {
		return err
	}
	if reshape := reshaping(r); reshape != nil {
		return reshape(r, form)
	}
	name := r.Field("name")
	spec, err := readSourceSpec(r, form.Provider)
	switch {
	case err != nil:
	case r.Checked("try"):
		return trySource(r, form, cmp.Or(name, "sample"), spec)
	default:
		_, err = p.Sources.Create(r.Context(), r.Actor(), name, spec)
	}
	if err != nil {
		return refuseSourceForm(r, form, err)
	}
	return r.Done(templates.SourceAddress(name), "The source %s is added. Give its webhook URL to the provider.", name)
}

func (p SourcePages) edit(r *Request) error {
	source, err := p.Sources.Get(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	form := templates.SourceForm{Provider: source.Definition, Existing: source, Values: sourceFormValues(source, r.Zone)}
	form.Settings = openingSettings(r, source.Settings)
	if form.Mixed, err = p.mixesModes(r, source); err != nil {
		return err
	}
	if id, err := strconv.ParseInt(r.URL.Query().Get("sample"), 10, 64); err == nil {
		request, err := deliveries.GetRequest(r.Context(), p.DB, id)
		if err != nil {
			return refuseSourceForm(r, form, err)
		}
		var headers []byte
		for _, header := range request.Headers {
			headers = fmt.Appendf(headers, "%s: %s\n", header.Name, header.Value)
		}
		form.Values.Set("sample_headers", string(headers))
		form.Values.Set("sample_body", kit.Printable(string(request.Sample())))
	}
	return r.Render(templates.SourceFormPage(form))
}

func (p SourcePages) update(r *Request) error {
	source, err := p.Sources.Get(r.Context(), r.PathValue("name"))
	if fault.KindOf(err) == fault.NotFound && r.Field("provider") != "" {
		return p.offerToAddAgain(r)
	} else if err != nil {
		return err
	}
	form := templates.SourceForm{Provider: source.Definition, Existing: source, Values: r.PostForm, Settings: postedSettings(r.PostForm)}
	if reshape := reshaping(r); reshape != nil {
		return reshape(r, form)
	}
	spec, err := readSourceSpec(r, source.Definition)
	stored := sourceFormValues(source, r.Zone)
	// The field holds no fraction of a second, nor which of two like hours is meant when the clocks go back.
	if r.Field("live_from") == stored.Get("live_from") {
		spec.LiveFrom = source.LiveFrom
	}
	revision := sources.Revision{Policies: spec.Policies, APIKey: spec.APIKey, Forget: r.PostForm["forget"], IfMatch: strings.Fields(r.Field(templates.ETagField))}
	switch {
	case err != nil:
	case r.Checked("try"):
		if spec, err = source.Revised(revision); err == nil {
			return trySource(r, form, source.Name, spec)
		}
	default:
		_, err = p.Sources.Revise(r.Context(), r.Actor(), source.Name, revision)
	}
	// What was typed is kept, and the next save goes ahead now that its author has been told.
	if fault.KindOf(err) == fault.Stale {
		form.Values.Set(templates.ETagField, source.ETag)
		form.Newer, err = stored, changedMeanwhile(source.Name)
	}
	if err != nil {
		return refuseSourceForm(r, form, err)
	}
	return r.Done(templates.SourceAddress(source.Name), "The source %s is saved. The changes apply immediately.", source.Name)
}

// offerToAddAgain keeps what was typed into the form of a source that has since been removed.
func (p SourcePages) offerToAddAgain(r *Request) error {
	form, err := p.newForm(r, r.Field("provider"))
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	form.Values.Set("name", name)
	return refuseSourceForm(r, form, fault.New(fault.Stale, "Nothing was saved, because %s was removed after you opened this form. You can add it again.", name))
}

// refuseSourceForm shows the form again with a problem, in which the form's labels replace the names that the API uses.
func refuseSourceForm(r *Request, form templates.SourceForm, problem error) error {
	if kind := fault.KindOf(problem); kind != fault.Internal {
		problem = &fault.Error{Kind: kind, Field: fault.FieldOf(problem), Message: settingLabels(form.Provider.For(form.Settings)).Replace(fault.Message(problem))}
	}
	return r.RenderProblem(problem, templates.SourceFormPage(form))
}

// trySource shows the form again, with what its settings make of its sample.
func trySource(r *Request, form templates.SourceForm, name string, spec sources.Spec) error {
	source, err := sources.Build(name, spec)
	if err != nil {
		return refuseSourceForm(r, form, err)
	}
	trial, err := source.Try(sources.Paste{Headers: r.PostForm.Get("sample_headers"), Body: r.PostForm.Get("sample_body")}, r.Now())
	if err != nil {
		return refuseSourceForm(r, form, err)
	}
	form.Trial = &trial
	return r.Render(templates.SourceFormPage(form))
}

func sourceFormValues(source *sources.Source, zone *time.Location) url.Values {
	policies := source.Policies
	values := url.Values{"api_base_url": {policies.APIBaseURL}, templates.ETagField: {source.ETag}}
	for _, policy := range sources.AllPolicies() {
		values.Set(policy.Name, policy.Value(policies))
		if policy.IsTime() {
			values.Set(policy.Name, kit.InputTimeIn(zone, policy.Time(policies)))
		}
	}
	return values
}

func readSourceSpec(r *Request, definition provider.Definition) (sources.Spec, error) {
	spec := sources.NewSpec()
	spec.Provider, spec.Secrets = definition.Name, []string{r.Field("secret")}
	spec.APIKey, spec.APIBaseURL = r.Field("api_key"), r.Field("api_base_url")
	var err error
	if spec.Settings, err = readSettings(r, definition); err != nil {
		return spec, err
	}
	for _, policy := range sources.AllPolicies() {
		if err := policy.Set(&spec.Policies, r.Field(policy.Name), r.Zone); err != nil {
			return spec, err
		}
	}
	return spec, nil
}
