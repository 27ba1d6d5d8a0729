package dashboard

import (
	"cmp"
	"strconv"
	"strings"

	"tallyhook/internal/notify"
	"tallyhook/internal/platform/fault"
	"tallyhook/web/templates"
)

func (p DestinationPages) blank(r *Request) error {
	return p.renderForm(r, templates.DestinationForm{Change: notify.Change{OnlyNew: true, Settings: notify.Settings{Payments: true}}}, nil)
}

func (p DestinationPages) edit(r *Request) error {
	destination, err := notify.GetDestination(r.Context(), p.DB, r.PathValue("name"))
	if err != nil {
		return err
	}
	return p.renderForm(r, templates.EditDestinationForm(destination), nil)
}

func (p DestinationPages) renderForm(r *Request, form templates.DestinationForm, problem error) error {
	set, err := p.Sources.Current(r.Context())
	if err != nil {
		return err
	}
	form.KnownSources = set.Names()
	page := templates.DestinationFormPage(form)
	if problem != nil {
		return r.RenderProblem(problem, page)
	}
	return r.Render(page)
}

func readDestinationForm(r *Request) (form templates.DestinationForm, err error) {
	form = templates.DestinationForm{HeaderLines: r.Field("headers"), Rate: r.Field("rate_limit"), ETag: r.Field(templates.ETagField)}
	form.Change = notify.Change{Name: r.PathValue("name"), Secret: r.Field("secret"), IfMatch: strings.Fields(form.ETag), Settings: notify.Settings{
		URL: r.Field("url"), Signature: notify.Signature(r.Field("signature")), AutoResend: r.Checked("auto_resend"),
		Payments: r.Checked("payments"), Events: r.Checked("events"), Sources: r.PostForm["sources"],
		Types: strings.FieldsFunc(r.Field("types"), func(letter rune) bool { return strings.ContainsRune(",\r\n", letter) }),
	}}
	if form.Name == "" {
		form.Name, form.OnlyNew = r.Field("name"), true
	}
	// The form hides both boxes for this signature.
	if form.Signature == notify.ProviderSignature {
		form.Payments, form.Events = false, true
	}
	if form.RateLimit, err = strconv.Atoi(cmp.Or(form.Rate, "0")); err != nil {
		return form, fault.At("rate_limit", fault.New(fault.Invalid, "The rate limit must be a whole number, or blank for no limit."))
	}
	if r.PostForm.Has("headers") {
		form.Headers, err = notify.ParseHeaders(form.HeaderLines)
	}
	return form, err
}

func (p DestinationPages) save(r *Request) error {
	form, err := readDestinationForm(r)
	if err != nil {
		return p.renderForm(r, form, err)
	}
	saved, err := p.Notify.Save(r.Context(), r.Actor(), form.Change)
	if fault.KindOf(err) == fault.Stale {
		return p.renderStale(r, form)
	} else if err != nil {
		return p.renderForm(r, form, err)
	}
	address := templates.DestinationAddress(saved.Name)
	if saved.GeneratedSecret != "" {
		return r.Reveal(address, saved.GeneratedSecret, "Added %s. Copy its secret into your app now: it is not shown again. Then send a ping.", saved.Name)
	}
	if saved.Created {
		return r.Done(address, "Added %s. Send a ping to see that your app accepts its signature.", saved.Name)
	}
	return r.Done(address, "Saved %s.", saved.Name)
}

// renderStale keeps what was typed, and lets the next save go ahead now that its author has been told.
func (p DestinationPages) renderStale(r *Request, form templates.DestinationForm) error {
	newer, err := notify.GetDestination(r.Context(), p.DB, form.Name)
	if fault.KindOf(err) == fault.NotFound {
		form.OnlyNew = true
		return p.renderForm(r, form, fault.New(fault.Stale, "Nothing was saved, because %s was removed after you opened this form. You can add it again.", form.Name))
	} else if err != nil {
		return err
	}
	form.Newer, form.ETag = &newer, newer.ETag()
	return p.renderForm(r, form, changedMeanwhile(form.Name))
}

func changedMeanwhile(name string) error {
	return fault.New(fault.Stale, "Nothing was saved, because %s has changed since you opened this form.", name)
}
