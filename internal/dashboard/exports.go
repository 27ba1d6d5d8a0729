package dashboard

import (
	"net/http"
	"net/url"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/reports"
	"tallyhook/web/templates"
)

// ExportPages send small exports at once, and make large ones in the background.
type ExportPages struct {
	Reports *reports.Service
}

// Routes lists the pages. Each dataset has its own permission, of which ExportDeliveries is the least.
func (p ExportPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /exports", Permission: auth.ExportDeliveries, Handler: Filtered(p.index)},
		{Pattern: "GET /exports/{file}", Permission: auth.ExportDeliveries, Handler: p.send},
		{Pattern: "POST /exports/{file}", Permission: auth.ExportDeliveries, Handler: p.start},
		{Pattern: "GET " + reports.FilesPath + "{id}", Permission: auth.ExportDeliveries, Handler: p.download},
	}
}

func (p ExportPages) index(r *Request) error {
	query, err := listing.Parse(url.Values{"month": r.URL.Query()["month"], "source": r.URL.Query()["source"]}, r.Zone, reports.ReadQuery)
	if err != nil {
		return err
	}
	choice := templates.ExportChoice{Query: query}
	if query.Month != "" {
		if choice.Range, err = p.Reports.MonthRange(r.Context(), query.Month); err != nil {
			return err
		}
	}
	if choice.Months, err = p.Reports.Months(r.Context()); err != nil {
		return err
	}
	recent, err := p.Reports.RecentExports(r.Context(), r.Actor())
	if err != nil {
		return err
	}
	return r.Render(templates.ExportsPage(choice, recent))
}

func (p ExportPages) send(r *Request) error {
	export, err := p.Reports.PrepareExport(r.Principal, r.PathValue("file"), r.URL.Query())
	if err != nil {
		return err
	}
	rows, err := p.Reports.CountRows(r.Context(), export)
	if err != nil {
		return err
	}
	if err := export.CheckRows(rows); err != nil {
		return r.RenderProblem(err, templates.ExportTooLongPage(export, r.Back("/exports")))
	}
	if rows > reports.MaxDirectRows {
		return r.Render(templates.LargeExportPage(export, r.Back("/exports")))
	}
	return p.Reports.WriteExport(r.Context(), r.Actor(), export, route.Download(r.Writer, p.Reports.FileName(export), export.Format.ContentType()))
}

func (p ExportPages) start(r *Request) error {
	export, err := p.Reports.PrepareExport(r.Principal, r.PathValue("file"), r.URL.Query())
	if err != nil {
		return err
	}
	task, err := p.Reports.StartExport(r.Context(), r.Actor(), export)
	if err != nil {
		return err
	}
	return r.Redirect(templates.TaskAddress(task.ID))
}

func (p ExportPages) download(r *Request) error {
	file, content, err := p.Reports.OpenExport(r.Context(), r.Principal, r.PathValue("id"))
	if err != nil {
		return err
	}
	// The length goes first, so a browser knows a cut download for what it is.
	http.ServeContent(route.Download(r.Writer, file.Name, file.ContentType), r.Request, "", time.Time{}, content)
	return nil
}
