package api

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/plural"
	"tallyhook/internal/postgres"
	"tallyhook/internal/tasks"
	"tallyhook/internal/views"
)

// Deliveries serves /deliveries.
type Deliveries struct {
	DB         postgres.Querier
	Deliveries *deliveries.Service
}

// Routes lists the operations.
func (d Deliveries) Routes() []Route {
	bulk := "Covers up to " + plural.Grouped(deliveries.MaxBulk, "delivery", "deliveries") + ", oldest first."
	filter := []Param{
		{Name: "received_at", Schema: huma.Schema{Format: "date-time"}},
		{Name: "batch_id", Doc: "The events that came in one request.", Schema: huma.Schema{Type: huma.TypeInteger}},
		{Name: "code", Schema: huma.Schema{Type: huma.TypeInteger}},
		{Name: "latency_ms", Doc: "An exact latency.", Schema: huma.Schema{Type: huma.TypeNumber}},
	}
	return []Route{
		{
			Pattern: "GET /deliveries", Permission: auth.Read, ID: "listDeliveries",
			Summary: "List deliveries",
			Params:  filter,
			Handler: lists(d.DB, deliveries.ReadFilter, deliveries.List, views.DeliveryOf),
		},
		{
			Pattern: "GET /deliveries/{id}", Permission: auth.Read, ID: "getDelivery",
			Summary: "Get a delivery",
			Handler: Returns(http.StatusOK, "The delivery.", d.get),
		},
		{
			Pattern: "GET /deliveries/{id}/body", Permission: auth.Read, ID: "getDeliveryBody",
			Summary:     "Get a delivery's body, byte for byte",
			Description: "For an event of a batch, it is the whole request, until another of its events is erased or purged.",
			Handler:     sendsBytes(d.body),
		},
		{
			Pattern: "POST /deliveries/{id}/replay", Permission: auth.Replay, ID: "replayDelivery",
			Summary: "Replay a delivery with its source's current settings; it never credits twice",
			Handler: queueDelivery("The delivery that was queued: this one or, if it is still a repeat, the first delivery of its event.", d.Deliveries.Replay),
		},
		{
			Pattern: "POST /deliveries/{id}/recheck", Permission: auth.Configure, ID: "recheckDelivery",
			Summary: "Verify a rejected delivery again, with the current secrets",
			Handler: queueDelivery("The delivery.", d.Deliveries.Recheck),
		},
		{
			Pattern: "POST /deliveries/replay", Permission: auth.Replay, ID: "replayDeliveries",
			Summary:     "Replay every verified delivery that matches",
			Description: bulk, Params: filter,
			Handler: queueDeliveries(d.Deliveries.BulkReplay.Start),
		},
		{
			Pattern: "POST /deliveries/recheck", Permission: auth.Configure, ID: "recheckDeliveries",
			Summary:     "Re-check every rejected delivery that matches",
			Description: bulk, Params: filter,
			Handler: queueDeliveries(d.Deliveries.BulkRecheck.Start),
		},
	}
}

func (d Deliveries) get(r *Request) (views.Delivery, error) {
	id, err := r.ID()
	if err != nil {
		return views.Delivery{}, err
	}
	delivery, err := deliveries.Get(r.Context(), d.DB, id)
	return views.DeliveryOf(delivery), err
}

func (d Deliveries) body(r *Request) ([]byte, error) {
	id, err := r.ID()
	if err != nil {
		return nil, err
	}
	request, err := deliveries.GetRequest(r.Context(), d.DB, id)
	return request.Body, err
}

func queueDelivery(meaning string, queue func(context.Context, audit.Actor, int64) (deliveries.Delivery, error)) Handler {
	return Returns(http.StatusAccepted, meaning, func(r *Request) (views.Delivery, error) {
		id, err := r.ID()
		if err != nil {
			return views.Delivery{}, err
		}
		queued, err := queue(r.Context(), r.Actor(), id)
		return views.DeliveryOf(queued), err
	})
}

func queueDeliveries(start func(context.Context, audit.Actor, deliveries.Filter) (tasks.Task, error)) Handler {
	return Returns(http.StatusAccepted, "The queued task.", func(r *Request) (Task, error) {
		filter, err := deliveries.ParseExactFilter(r.URL.Query(), r.Zone)
		if err != nil {
			return Task{}, err
		}
		task, err := start(r.Context(), r.Actor(), filter)
		return taskOf(task), err
	}).reading(listing.Describe(deliveries.ReadFilter)...)
}
