package dashboard

import (
	"errors"

	"tallyhook/internal/auth"
	"tallyhook/internal/orders"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sheet"
	"tallyhook/internal/sources"
	"tallyhook/internal/support"
	"tallyhook/web/templates"
)

// OrderPages list, show, edit and import orders.
type OrderPages struct {
	DB       postgres.Querier
	Sources  *sources.Store
	Orders   *orders.Service
	Importer *orders.Importer
	Support  *support.Service
}

// Routes lists the pages.
func (p OrderPages) Routes() []Route {
	const preview = orders.ImportPreviewPath + "{id}"
	return []Route{
		{Pattern: "GET /orders", Permission: auth.Read, Handler: Filtered(p.list)},
		{Pattern: "GET /orders/{id}", Permission: auth.Read, Handler: p.show},
		{Pattern: "GET /orders/new", Permission: auth.RegisterOrders, Handler: p.newForm},
		{Pattern: "POST /orders/new", Permission: auth.RegisterOrders, Handler: p.add},
		{Pattern: "GET /orders/edit", Permission: auth.RegisterOrders, Handler: p.editForm},
		{Pattern: "POST /orders/edit", Permission: auth.RegisterOrders, Handler: p.edit},
		{Pattern: "GET /orders/import", Permission: auth.ImportFiles, Handler: p.uploadForm},
		{Pattern: "POST /orders/import", Permission: auth.ImportFiles, Handler: p.upload, MaxBody: sheet.MaxBytes + route.DefaultMaxBody},
		{Pattern: "GET " + preview, Permission: auth.ImportFiles, Handler: p.preview},
		{Pattern: "POST " + preview, Permission: auth.ImportFiles, Handler: p.confirm},
		{Pattern: "POST " + preview + "/revise", Permission: auth.ImportFiles, Handler: p.revise},
	}
}

func (p OrderPages) list(r *Request) error {
	page, err := route.List(r.Request, r.Zone, p.DB, orders.ReadFilter, orders.List)
	if err != nil {
		return err
	}
	return r.Render(templates.OrdersPage(page))
}

func (p OrderPages) show(r *Request) error {
	order, err := p.Support.Order(r.Context(), recordID(r))
	if err != nil {
		return err
	}
	return r.Render(templates.OrderPage(order))
}

func (p OrderPages) uploadForm(r *Request) error {
	return r.Render(templates.OrderImportPage(sheet.Options{}))
}

func (p OrderPages) upload(r *Request) error {
	options := sheet.Options{Decimal: sheet.Decimal(r.Field("decimal")), Worksheet: r.Field("worksheet")}
	content, header, err := r.Upload("file")
	if err != nil {
		return r.RenderProblem(err, templates.OrderImportPage(options))
	}
	defer func() { _ = content.Close() }()
	previewID, taskID, err := p.Importer.Upload(r.Context(), r.Actor(), orders.File{Name: header.Filename, Content: content, Format: orders.Format{Options: options}})
	if err != nil {
		return r.RenderProblem(err, templates.OrderImportPage(options))
	}
	return r.Redirect(orderPreviewAddress(previewID, taskID))
}

// orderPreviewAddress is a preview, or the task that is still making it.
func orderPreviewAddress(previewID string, taskID int64) string {
	if taskID != 0 {
		return templates.TaskAddress(taskID)
	}
	return orders.ImportPreviewPath + previewID
}

func (p OrderPages) revise(r *Request) error {
	previewID, taskID, err := p.Importer.Revise(r.Context(), r.Actor(), r.PathValue("id"), fileChoices(r.PostForm))
	if err != nil {
		return r.Refuse("/orders/import", err)
	}
	return r.Redirect(orderPreviewAddress(previewID, taskID))
}

func (p OrderPages) preview(r *Request) error {
	preview, err := p.Importer.GetPreview(r.Context(), r.Actor(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return r.Render(templates.OrderPreviewPage(preview))
}

func (p OrderPages) confirm(r *Request) error {
	task, err := p.Importer.Confirm(r.Context(), r.Actor(), r.PathValue("id"), fileChoices(r.PostForm))
	if outdated, ok := errors.AsType[*orders.OutdatedError](err); ok {
		return r.Inform(orderPreviewAddress(outdated.PreviewID, outdated.TaskID), outdated.Error())
	}
	if err != nil {
		return r.refuseConfirmed("/orders/import", err)
	}
	return r.Redirect(templates.TaskAddress(task.ID))
}
