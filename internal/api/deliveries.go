package api

import (
	"context"
	"net/http"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/postgres"
	"tallyhook/internal/tasks"
)

// Deliveries serves /deliveries.
type Deliveries struct {
	DB         postgres.Querier
	Deliveries *deliveries.Service
}

// Routes lists the operations.
func (d Deliveries) Routes() []Route {
	return []Route{
		{Pattern: "GET /deliveries", Permission: auth.Read, Handler: d.list},
		{Pattern: "GET /deliveries/{id}", Permission: auth.Read, Handler: d.get},
		{Pattern: "GET /deliveries/{id}/body", Permission: auth.Read, Handler: d.body},
		{Pattern: "POST /deliveries/{id}/replay", Permission: auth.Replay, Handler: queueDelivery(d.Deliveries.Replay)},
		{Pattern: "POST /deliveries/{id}/recheck", Permission: auth.Configure, Handler: queueDelivery(d.Deliveries.Recheck)},
		{Pattern: "POST /deliveries/replay", Permission: auth.Replay, Handler: queueDeliveries(d.Deliveries.ReplayAll)},
		{Pattern: "POST /deliveries/recheck", Permission: auth.Configure, Handler: queueDeliveries(d.Deliveries.RecheckAll)},
	}
}

type deliveryShape struct {
	ID               int64                `json:"id"`
	Source           string               `json:"source"`
	ReceivedAt       time.Time            `json:"received_at"`
	EventID          string               `json:"event_id"`
	Type             string               `json:"type"`
	PaymentID        string               `json:"payment_id"`
	OrderID          string               `json:"order_id"`
	ReportedState    string               `json:"reported_state"`
	Status           deliveries.Status    `json:"status"`
	Code             int                  `json:"code"`
	LatencyMS        float64              `json:"latency_ms"`
	Decision         *deliveries.Decision `json:"decision"`
	Reason           string               `json:"reason"`
	OriginalDecision *deliveries.Decision `json:"original_decision"`
	ReplayedAt       *time.Time           `json:"replayed_at"`
}

func shapeDelivery(d deliveries.Delivery) deliveryShape {
	return deliveryShape{
		ID: d.ID, Source: d.Source, ReceivedAt: d.ReceivedAt.UTC(), EventID: d.EventID, Type: d.Type, PaymentID: d.PaymentID,
		OrderID: d.OrderID, ReportedState: d.ReportedState, Status: d.Status, Code: d.Code, LatencyMS: milliseconds(d.Latency),
		Decision: postgres.Null(d.Decision), Reason: d.Reason, OriginalDecision: postgres.Null(d.OriginalDecision), ReplayedAt: timeInUTC(d.ReplayedAt),
	}
}

func (d Deliveries) list(r *Request) error {
	return serveList(r, d.DB, deliveries.ParseFilter, deliveries.List, shapeDelivery)
}

func (d Deliveries) get(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	delivery, err := deliveries.Get(r.Context(), d.DB, id)
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, shapeDelivery(delivery))
}

func (d Deliveries) body(r *Request) error {
	id, err := r.ID()
	if err != nil {
		return err
	}
	request, err := deliveries.GetRequest(r.Context(), d.DB, id)
	if err != nil {
		return err
	}
	return r.Bytes(request.Body)
}

func queueDelivery(queue func(context.Context, audit.Actor, int64) (deliveries.Delivery, error)) func(*Request) error {
	return func(r *Request) error {
		id, err := r.ID()
		if err != nil {
			return err
		}
		queued, err := queue(r.Context(), r.Actor(), id)
		if err != nil {
			return err
		}
		return r.JSON(http.StatusAccepted, shapeDelivery(queued))
	}
}

func queueDeliveries(start func(context.Context, audit.Actor, deliveries.Filter) (tasks.Task, error)) func(*Request) error {
	return func(r *Request) error {
		filter, err := deliveries.ParseExactFilter(r.URL.Query(), r.Zone)
		if err != nil {
			return err
		}
		task, err := start(r.Context(), r.Actor(), filter)
		if err != nil {
			return err
		}
		return r.JSON(http.StatusAccepted, shapeTask(task))
	}
}
