package api

import (
	"net/http"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
)

// Notifications serves /notifications.
type Notifications struct {
	DB     postgres.Querier
	Notify *notify.Service
	Bulk   *notify.BulkResend
}

// Routes lists the operations.
func (n Notifications) Routes() []Route {
	return []Route{
		{Pattern: "GET /notifications", Permission: auth.Read, Handler: n.list},
		{Pattern: "GET /notifications/{id}", Permission: auth.Read, Handler: n.get},
		{Pattern: "GET /notifications/{id}/body", Permission: auth.Read, Handler: n.body},
		{Pattern: "POST /notifications/{id}/resend", Permission: auth.Replay, Handler: n.resend},
		{Pattern: "POST /notifications/resend", Permission: auth.Replay, Handler: n.resendAll},
	}
}

type notificationShape struct {
	ID            string        `json:"id"`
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
	URL           string        `json:"url"`
	Code          *int          `json:"code"`
	DurationMS    float64       `json:"duration_ms"`
	Error         string        `json:"error"`
}

func shapeNotification(n notify.Notification) notificationShape {
	return notificationShape{
		ID: n.ID, Type: n.Type, Status: n.Status, Attempts: n.Attempts, CreatedAt: n.CreatedAt.UTC(), Destination: n.Destination,
		Source: n.Source, PaymentID: n.PaymentID, OrderID: n.OrderID, Forwarded: n.Forwarded, EventID: n.EventID,
		NextAttemptAt: timeInUTC(n.NextAttemptAt), AttemptedAt: timeInUTC(n.AttemptedAt), URL: n.URL, Code: postgres.Null(n.Code),
		DurationMS: milliseconds(n.Duration), Error: n.Error,
	}
}

type attemptShape struct {
	Number     int       `json:"number,omitempty"`
	At         time.Time `json:"at"`
	URL        string    `json:"url"`
	Succeeded  bool      `json:"succeeded"`
	Code       *int      `json:"code"`
	DurationMS float64   `json:"duration_ms"`
	Error      string    `json:"error"`
	Reply      string    `json:"reply"`
}

func shapeAttempt(a notify.Attempt) attemptShape {
	return attemptShape{
		Number: a.Number, At: a.At.UTC(), URL: a.URL, Succeeded: a.Succeeded(), Code: postgres.Null(a.Code),
		DurationMS: milliseconds(a.Duration), Error: a.Error, Reply: string(a.Reply),
	}
}

func (n Notifications) list(r *Request) error {
	return serveList(r, n.DB, notify.ParseFilter, notify.List, shapeNotification)
}

func (n Notifications) get(r *Request) error {
	detail, err := notify.GetDetail(r.Context(), n.DB, r.PathValue("id"))
	if err != nil {
		return err
	}
	history := make([]attemptShape, len(detail.History))
	for i, attempt := range detail.History {
		history[i] = shapeAttempt(attempt)
	}
	return r.JSON(http.StatusOK, struct {
		notificationShape
		History []attemptShape `json:"history"`
	}{shapeNotification(detail.Notification), history})
}

func (n Notifications) body(r *Request) error {
	detail, err := notify.GetDetail(r.Context(), n.DB, r.PathValue("id"))
	if err != nil {
		return err
	}
	if detail.Purged {
		return fault.New(fault.NotFound, "Retention has dropped this notification's body.")
	}
	return r.Bytes(detail.Body)
}

func (n Notifications) resend(r *Request) error {
	notification, err := n.Notify.Resend(r.Context(), r.Actor(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return r.JSON(http.StatusAccepted, shapeNotification(notification))
}

func (n Notifications) resendAll(r *Request) error {
	var body struct {
		IDs    []string `json:"ids"`
		All    bool     `json:"all"`
		DryRun bool     `json:"dry_run"`
	}
	if err := r.ReadJSON(&body); err != nil {
		return err
	}
	filter, err := notify.ParseFilter(r.URL.Query(), r.Zone)
	if err != nil {
		return err
	}
	// A misspelt filter or an empty list must not mean everything.
	if byFilter := body.All || filter != (notify.Filter{}); byFilter == (body.IDs != nil) || !byFilter && len(body.IDs) == 0 {
		return fault.New(fault.Invalid, `Choose the notifications in one way: a list of "ids", the list's filters in the query, or "all": true.`)
	}
	if err := listing.RequireKnown(r.URL.Query(), "source", "destination", "type", "status", "q", "from", "to"); err != nil {
		return err
	}
	selection := notify.Selection{IDs: body.IDs, Filter: filter}
	var reply struct {
		Count  int64  `json:"count"`
		TaskID *int64 `json:"task_id"`
	}
	if body.DryRun {
		if reply.Count, err = selection.Count(r.Context(), n.DB); err != nil {
			return err
		}
		return r.JSON(http.StatusOK, reply)
	}
	task, err := n.Bulk.Start(r.Context(), r.Actor(), selection)
	if err != nil {
		return err
	}
	reply.Count, reply.TaskID = task.Total, &task.ID
	return r.JSON(http.StatusAccepted, reply)
}
