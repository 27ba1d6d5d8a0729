package dashboard

import (
	"fmt"
	"net/url"
	"strconv"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

const deliveriesPath = "/deliveries"

// DeliveryPages show the history of deliveries, and replay and re-check them.
type DeliveryPages struct {
	DB         postgres.Querier
	Deliveries *deliveries.Service
	Now        func() time.Time
}

// Routes lists the pages.
func (p DeliveryPages) Routes() []Route {
	service := p.Deliveries
	return []Route{
		{Pattern: "GET /deliveries", Permission: auth.Read, Handler: Filtered(p.list)},
		{Pattern: "GET /deliveries/refused", Permission: auth.Read, Handler: p.refused},
		{Pattern: "GET /deliveries/{id}", Permission: auth.Read, Handler: p.show},
		{Pattern: "GET /deliveries/{id}/body", Permission: auth.Read, Handler: p.download},
		{Pattern: "POST /deliveries/{id}/replay", Permission: auth.Replay, Handler: p.replay},
		{Pattern: "POST /deliveries/{id}/recheck", Permission: auth.Configure, Handler: p.recheck},
		{Pattern: "POST /deliveries/{id}/redeliver", Permission: auth.Replay, Handler: p.redeliver},
		{Pattern: "POST /deliveries/selection", Permission: auth.Replay, Handler: confirmDeliverySelection},
		{Pattern: "GET /deliveries/replay", Permission: auth.Replay, Handler: confirmDeliveries(service.BulkReplay, templates.ReplayAction)},
		{Pattern: "POST /deliveries/replay", Permission: auth.Replay, Handler: startConfirmed(service.BulkReplay.Confirm)},
		{Pattern: "GET /deliveries/recheck", Permission: auth.Configure, Handler: confirmDeliveries(service.BulkRecheck, templates.RecheckAction)},
		{Pattern: "POST /deliveries/recheck", Permission: auth.Configure, Handler: startConfirmed(service.BulkRecheck.Confirm)},
	}
}

func (p DeliveryPages) list(r *Request) error {
	page, err := route.List(r.Request, r.Zone, p.DB, deliveries.ReadFilter, deliveries.List)
	if err != nil {
		return err
	}
	choices, err := deliveries.FindChoices(r.Context(), p.DB)
	if err != nil {
		return err
	}
	refused, err := deliveries.RefusedLastDay(r.Context(), p.DB, p.Now())
	if err != nil {
		return err
	}
	newest := r.URL.Query().Get("cursor") == ""
	return r.Render(templates.DeliveriesPage(page, choices, refused, newest))
}

func (p DeliveryPages) refused(r *Request) error {
	counts, err := deliveries.ListRefused(r.Context(), p.DB, p.Now())
	if err != nil {
		return err
	}
	return r.Render(templates.RefusedPage(counts))
}

func (p DeliveryPages) show(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	inspection, err := p.Deliveries.Inspect(r.Context(), id)
	if err != nil {
		return err
	}
	return r.Render(templates.DeliveryPage(inspection))
}

// download never lets a browser render the body, which anyone may have sent.
func (p DeliveryPages) download(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	request, err := deliveries.GetRequest(r.Context(), p.DB, id)
	if err != nil {
		return err
	}
	header, extension := r.Writer.Header(), "txt"
	if request.Zipped() {
		extension = "gz"
	}
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", fmt.Sprintf(`attachment; filename="delivery-%d.%s"`, id, extension))
	header.Set("Content-Length", strconv.Itoa(len(request.Body)))
	_, err = r.Writer.Write(request.Body)
	return err
}

func (p DeliveryPages) replay(r *Request) error {
	return actOnDelivery(r, func(id int64) (string, error) {
		queued, err := p.Deliveries.Replay(r.Context(), r.Actor(), id)
		if queued.ID != id {
			return fmt.Sprintf("With the source's current settings, this repeats delivery %d, which is queued to be processed again.", queued.ID), err
		}
		return fmt.Sprintf("Delivery %d is queued to be processed again.", id), err
	})
}

func (p DeliveryPages) recheck(r *Request) error {
	return actOnDelivery(r, func(id int64) (string, error) {
		_, err := p.Deliveries.Recheck(r.Context(), r.Actor(), id)
		return fmt.Sprintf("Delivery %d passed the re-check.", id), err
	})
}

func (p DeliveryPages) redeliver(r *Request) error {
	return actOnDelivery(r, func(id int64) (string, error) {
		return "The provider will send it again. It arrives as a new delivery of this event.", p.Deliveries.Redeliver(r.Context(), r.Actor(), id)
	})
}

// actOnDelivery reports an action on the page that it was started from.
func actOnDelivery(r *Request, act func(id int64) (report string, err error)) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	back := r.Back(templates.DeliveryAddress(id))
	report, err := act(id)
	if err != nil {
		return r.Refuse(back, err)
	}
	return r.Done(back, "%s", report)
}

// confirmDeliverySelection turns ticked rows into a filter, to be counted and confirmed like any other.
func confirmDeliverySelection(r *Request) error {
	if _, err := r.Selected(); err != nil {
		return r.Refuse(r.Back(deliveriesPath), err)
	}
	path := deliveriesPath + "/replay"
	if r.Checked("recheck") {
		path = deliveriesPath + "/recheck"
	}
	return r.Redirect(kit.Address(path, url.Values{"id": r.PostForm[kit.SelectedField]}))
}

func confirmDeliveries(bulk *deliveries.Bulk, action func() templates.BulkAction) func(*Request) error {
	return func(r *Request) error {
		query := r.URL.Query()
		filter, err := deliveries.ParseExactFilter(query, r.Zone)
		if err != nil {
			return r.refuseBulkFilter(deliveriesPath, err)
		}
		confirm := action()
		confirm.Filter, confirm.Back = query, kit.Link{Label: "Deliveries", URL: kit.Address(deliveriesPath, query)}
		// Ticked rows are no filter to go back to.
		if query.Has("id") {
			confirm.Back.URL = r.listBefore(confirm.Back.URL)
		}
		if confirm.Count, confirm.Confirmation, err = bulk.Prepare(r.Context(), r.Actor(), filter); err != nil {
			return r.Refuse(confirm.Back.URL, err)
		}
		return r.Render(templates.ConfirmBulkPage(confirm))
	}
}
