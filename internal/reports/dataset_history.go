package reports

import (
	"context"
	"strconv"
	"time"

	"github.com/shopspring/decimal"

	"tallyhook/internal/audit"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/export"
	"tallyhook/internal/notify"
	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
)

// number writes a row's id, which is text in an export. Zero stands for none.
func number(id int64) string {
	if id == 0 {
		return ""
	}
	return strconv.FormatInt(id, 10)
}

func orZero(at *time.Time) time.Time {
	if at == nil {
		return time.Time{}
	}
	return *at
}

func statusCode(code int) export.Value {
	if code == 0 {
		return export.Value{}
	}
	return export.Integer(code)
}

func deliveryList() list[deliveries.Filter, deliveries.Delivery] {
	type row = deliveries.Delivery
	return list[deliveries.Filter, row]{
		title: "Deliveries", dated: "received", parse: deliveries.ParseFilter, page: deliveries.List, count: deliveries.Count,
		fields: fields[row]{
			id("id", "Id", func(d row) string { return number(d.ID) }),
			moment("received_at", "Received", func(d row) time.Time { return d.ReceivedAt }),
			text("source", "Source", func(d row) string { return d.Source }),
			text("type", "Type", func(d row) string { return d.Type }),
			id("event_id", "Event id", func(d row) string { return d.EventID }),
			id("payment_id", "Payment id", func(d row) string { return d.PaymentID }).notPrinted(),
			id("order_id", "Order id", func(d row) string { return d.OrderID }),
			text("payment_status", "Reported", func(d row) string { return d.ReportedState }),
			text("status", "Status", func(d row) deliveries.Status { return d.Status }),
			column(export.KindInteger, "code", "Code", func(d row) export.Value { return statusCode(d.Code) }),
			column(export.KindAmount, "latency_ms", "Latency (ms)", func(d row) export.Value {
				return export.Amount(payment.AmountOf(decimal.New(d.Latency.Microseconds(), -3)))
			}),
			text("decision", "Decision", func(d row) deliveries.Decision { return d.Decision }),
			text("reason", "Reason", func(d row) string { return d.Reason }).notPrinted(),
		},
	}
}

func notificationList() list[notify.Filter, notify.Notification] {
	type row = notify.Notification
	return list[notify.Filter, row]{
		title: "Notifications", dated: "created", parse: notify.ParseFilter, page: notify.List,
		count: func(ctx context.Context, db postgres.Querier, filter notify.Filter, limit int) (int64, error) {
			return notify.Count(ctx, db, filter, int64(limit))
		},
		fields: fields[row]{
			id("id", "Id", func(n row) string { return n.ID }),
			moment("created_at", "Created", func(n row) time.Time { return n.CreatedAt }),
			text("destination", "Destination", func(n row) string { return n.Destination }),
			text("source", "Source", func(n row) string { return n.Source }),
			text("type", "Type", func(n row) string { return n.Type }),
			id("payment_id", "Payment id", func(n row) string { return n.PaymentID }),
			id("order_id", "Order id", func(n row) string { return n.OrderID }),
			text("status", "Status", func(n row) notify.Status { return n.Status }),
			count("attempts", "Attempts", func(n row) int64 { return int64(n.Attempts) }),
			moment("attempted_at", "Last attempt", func(n row) time.Time { return orZero(n.AttemptedAt) }).notPrinted(),
			column(export.KindInteger, "code", "Code", func(n row) export.Value { return statusCode(n.Code) }),
			text("error", "Error", func(n row) string { return n.Error }).notPrinted(),
		},
	}
}

func auditList() list[audit.Filter, audit.Entry] {
	type row = audit.Entry
	return list[audit.Filter, row]{
		title: "Audit log", dated: "done", parse: audit.ParseFilter, page: audit.List, count: audit.Count,
		fields: fields[row]{
			id("id", "Id", func(e row) string { return number(e.ID) }),
			moment("at", "Time", func(e row) time.Time { return e.At }),
			text("actor", "Actor", func(e row) audit.Actor { return e.Actor }),
			text("action", "Action", func(e row) string { return e.Action }),
			id("subject", "Subject", func(e row) string { return e.Subject }),
			text("reason", "Reason", func(e row) string { return e.Reason }),
			text("before", "Before", func(e row) string { return e.Before }),
			text("after", "After", func(e row) string { return e.After }),
		},
	}
}
