package views

import (
	"time"

	"tallyhook/internal/export"
	"tallyhook/internal/notify"
	"tallyhook/internal/postgres"
)

// Notification is a notification in the API.
type Notification struct {
	ID            string        `json:"id" doc:"The webhook-id header of every attempt."`
	Type          string        `json:"type"`
	Status        notify.Status `json:"status"`
	Attempts      int           `json:"attempts"`
	CreatedAt     time.Time     `json:"created_at"`
	Destination   string        `json:"destination"`
	Source        string        `json:"source"`
	PaymentID     string        `json:"payment_id"`
	OrderID       string        `json:"order_id"`
	Forwarded     bool          `json:"forwarded"`
	EventID       string        `json:"event_id"`
	NextAttemptAt *time.Time    `json:"next_attempt_at"`
	AttemptedAt   *time.Time    `json:"attempted_at"`
	DeliveredAt   *time.Time    `json:"delivered_at" doc:"When the destination first accepted it. It stays set while a resend is pending, or after one has failed."`
	URL           string        `json:"url"`
	Code          *int          `json:"code" doc:"Null if there was no answer."`
	DurationMS    float64       `json:"duration_ms"`
	Error         string        `json:"error"`
}

// NotificationOf presents a notification.
func NotificationOf(n notify.Notification) Notification {
	return Notification{
		ID: n.ID, Type: n.Type, Status: n.Status, Attempts: n.Attempts, CreatedAt: n.CreatedAt.UTC(), Destination: n.Destination,
		Source: n.Source, PaymentID: n.PaymentID, OrderID: n.OrderID, Forwarded: n.Forwarded, EventID: n.EventID,
		NextAttemptAt: UTC(n.NextAttemptAt), AttemptedAt: UTC(n.AttemptedAt), DeliveredAt: UTC(n.DeliveredAt), URL: n.URL, Code: postgres.Null(n.Code),
		DurationMS: milliseconds(n.Duration), Error: n.Error,
	}
}

// NotificationColumns are the columns of an export of notifications.
func NotificationColumns() export.Fields[notify.Notification] {
	type row = notify.Notification
	return export.Fields[row]{
		export.IDField("id", "Id", func(n row) string { return n.ID }),
		export.TimeField("created_at", "Created", func(n row) time.Time { return n.CreatedAt }),
		export.TextField("destination", "Destination", func(n row) string { return n.Destination }),
		export.TextField("source", "Source", func(n row) string { return n.Source }),
		export.TextField("type", "Type", func(n row) string { return n.Type }),
		export.IDField("payment_id", "Payment id", func(n row) string { return n.PaymentID }),
		export.IDField("order_id", "Order id", func(n row) string { return n.OrderID }),
		export.TextField("status", "Status", func(n row) notify.Status { return n.Status }),
		export.IntegerField("attempts", "Attempts", func(n row) int64 { return int64(n.Attempts) }),
		export.TimeField("attempted_at", "Last attempt", func(n row) time.Time { return postgres.OrZero(n.AttemptedAt) }).NotPrinted(),
		export.NewField(export.KindInteger, "code", "Code", func(n row) export.Value { return statusCode(n.Code) }),
		export.TextField("error", "Error", func(n row) string { return n.Error }).NotPrinted(),
	}
}

// NotificationAttempt is one attempt to send a notification in the API.
type NotificationAttempt struct {
	Number     int       `json:"number,omitempty"`
	At         time.Time `json:"at"`
	URL        string    `json:"url"`
	Succeeded  bool      `json:"succeeded"`
	Code       *int      `json:"code" doc:"Null if there was no answer."`
	DurationMS float64   `json:"duration_ms"`
	Error      string    `json:"error"`
	Reply      string    `json:"reply" doc:"The first 4,096 bytes of the answer."`
}

// NotificationAttemptOf presents one attempt to send a notification.
func NotificationAttemptOf(a notify.Attempt) NotificationAttempt {
	return NotificationAttempt{
		Number: a.Number, At: a.At.UTC(), URL: a.URL, Succeeded: a.Succeeded(), Code: postgres.Null(a.Code),
		DurationMS: milliseconds(a.Duration), Error: a.Error, Reply: string(a.Reply),
	}
}
