package views

import (
	"time"

	"github.com/shopspring/decimal"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/export"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

// Delivery is a delivery in the API.
type Delivery struct {
	ID               int64                `json:"id"`
	Source           string               `json:"source"`
	ReceivedAt       time.Time            `json:"received_at"`
	EventID          string               `json:"event_id"`
	Type             string               `json:"type"`
	PaymentID        string               `json:"payment_id"`
	OrderID          string               `json:"order_id"`
	ReportedState    string               `json:"reported_state"`
	Status           deliveries.Status    `json:"status"`
	Code             int                  `json:"code" doc:"0 for a recovered event."`
	LatencyMS        float64              `json:"latency_ms"`
	Decision         *deliveries.Decision `json:"decision" doc:"Null until the event has been processed."`
	Reason           string               `json:"reason"`
	OriginalDecision *deliveries.Decision `json:"original_decision" doc:"The verdict that a re-check or a replay overturned."`
	RecheckedAt      *time.Time           `json:"rechecked_at" doc:"When a re-check overturned its rejection."`
	ReplayedAt       *time.Time           `json:"replayed_at"`
	Recovered        bool                 `json:"recovered" doc:"Whether a run read the event from the provider's API, because no webhook had brought it."`
	RecoveredBy      *int64               `json:"recovered_by" doc:"The run that recovered the event."`
	BatchID          *int64               `json:"batch_id" doc:"For an event that came among others, the first delivery of its request."`
	BatchPosition    *int                 `json:"batch_position" doc:"Its position in the batch, from 1. Null for the events past the limit, which wait together for a replay."`
	BatchSize        *int                 `json:"batch_size" doc:"How many events the request held."`
}

// DeliveryOf presents a delivery.
func DeliveryOf(d deliveries.Delivery) Delivery {
	return Delivery{
		ID: d.ID, Source: d.Source, ReceivedAt: d.ReceivedAt.UTC(), EventID: d.EventID, Type: d.Type, PaymentID: d.PaymentID,
		OrderID: d.OrderID, ReportedState: d.ReportedState, Status: d.Status, Code: d.Code, LatencyMS: milliseconds(d.Latency),
		Decision: postgres.Null(d.Decision), Reason: d.Reason, OriginalDecision: postgres.Null(d.OriginalDecision), RecheckedAt: UTC(d.RecheckedAt), ReplayedAt: UTC(d.ReplayedAt),
		Recovered: d.RecoveredBy != 0, RecoveredBy: postgres.Null(d.RecoveredBy),
		BatchID: postgres.Null(d.BatchID), BatchPosition: postgres.Null(d.BatchPosition), BatchSize: postgres.Null(d.BatchSize),
	}
}

// DeliveryColumns are the columns of an export of deliveries.
func DeliveryColumns() export.Fields[deliveries.Delivery] {
	type row = deliveries.Delivery
	return export.Fields[row]{
		export.IDField("id", "Id", func(d row) string { return number(d.ID) }),
		export.TimeField("received_at", "Received", func(d row) time.Time { return d.ReceivedAt }),
		export.TextField("source", "Source", func(d row) string { return d.Source }),
		export.TextField("type", "Type", func(d row) string { return d.Type }),
		export.IDField("event_id", "Event id", func(d row) string { return d.EventID }),
		export.IDField("payment_id", "Payment id", func(d row) string { return d.PaymentID }).NotPrinted(),
		export.IDField("order_id", "Order id", func(d row) string { return d.OrderID }),
		export.TextField("payment_status", "Reported", func(d row) string { return d.ReportedState }),
		export.TextField("status", "Status", func(d row) deliveries.Status { return d.Status }),
		export.NewField(export.KindInteger, "code", "Code", func(d row) export.Value { return statusCode(d.Code) }),
		export.NewField(export.KindAmount, "latency_ms", "Latency (ms)", func(d row) export.Value {
			return export.Amount(payment.AmountOf(decimal.New(d.Latency.Microseconds(), -3)))
		}),
		export.TextField("decision", "Decision", func(d row) deliveries.Decision { return d.Decision }),
		export.TextField("reason", "Reason", func(d row) string { return d.Reason }).NotPrinted(),
		export.IDField("recovered_by", "Recovered by run", func(d row) string { return number(d.RecoveredBy) }).NotPrinted(),
		export.IDField("batch_id", "Batch", func(d row) string { return number(d.BatchID) }).NotPrinted(),
	}
}
