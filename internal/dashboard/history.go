package dashboard

import (
	"cmp"
	"strconv"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/reconcile"
	"tallyhook/web/templates"
)

func (p RunPages) historyForm(r *Request) error {
	name := r.URL.Query().Get("source")
	if name == "" {
		return r.Redirect("/sources")
	}
	source, err := p.Sources.Get(r.Context(), name)
	if err != nil {
		return err
	}
	form := templates.HistoryForm{Source: source, RequestsPerSecond: strconv.Itoa(reconcile.DefaultRequestsPerSecond)}
	if end := source.HistoryEnd().In(r.Zone); !end.IsZero() {
		form.Since = end.AddDate(-2, 0, 0).Format("2006-01") + "-01T00:00"
	}
	return r.Render(templates.HistoryFormPage(form))
}

func (p RunPages) importHistory(r *Request) error {
	source, err := p.Sources.Get(r.Context(), r.Field("source"))
	if err != nil {
		return err
	}
	form := templates.HistoryForm{Source: source, Since: r.Field("since"), Until: r.Field("until"), RequestsPerSecond: r.Field("requests_per_second")}
	request, err := readRunRequest(r, r.Zone)
	pace, paceErr := strconv.Atoi(form.RequestsPerSecond)
	if request.History, request.RequestsPerSecond = true, pace; paceErr != nil {
		err = cmp.Or(err, fault.At("requests_per_second", fault.New(fault.Invalid, "requests_per_second must be a whole number from 1 to %d.", reconcile.MaxRequestsPerSecond)))
	}
	return p.startOrShow(r, request, err, templates.HistoryFormPage(form))
}
