package api

import (
	"net/http"

	"tallyhook/internal/auth"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/views"
)

// Notifications serves /notifications.
type Notifications struct {
	DB     postgres.Querier
	Notify *notify.Service
	Bulk   *notify.BulkResend
}

// Routes lists the operations.
func (n Notifications) Routes() []Route {
	id := []Param{{Name: "id", Doc: "The webhook-id header of the notification."}}
	return []Route{
		{
			Pattern: "GET /notifications", Permission: auth.Read, ID: "listNotifications",
			Summary: "List notifications, newest first",
			Handler: lists(n.DB, notify.ReadFilter, notify.List, views.NotificationOf),
		},
		{
			Pattern: "GET /notifications/{id}", Permission: auth.Read, ID: "getNotification",
			Summary: "Get a notification with its attempts, newest first",
			Params:  id,
			Handler: Returns(http.StatusOK, "The notification.", n.get),
		},
		{
			Pattern: "GET /notifications/{id}/body", Permission: auth.Read, ID: "getNotificationBody",
			Summary: "Get the exact bytes that are sent",
			Params:  id,
			Handler: sendsBytes(n.body),
		},
		{
			Pattern: "POST /notifications/{id}/resend", Permission: auth.Replay, ID: "resendNotification",
			Summary: "Send a notification again under its id",
			Params:  id,
			Handler: Returns(http.StatusAccepted, "The notification, pending again.", n.resend),
		},
		{
			Pattern: "POST /notifications/resend", Permission: auth.Replay, ID: "resendNotifications",
			Summary: "Resend a list of ids, or all that the filters match, as a task",
			Handler: Accepts(http.StatusAccepted, "The task has been queued.", n.resendAll).
				or(http.StatusOK, "The count of a dry run.").reading(listing.Describe(notify.ReadFilter)...),
		},
	}
}

type notificationWithHistory struct {
	views.Notification
	History []views.NotificationAttempt `json:"history"`
}

func (n Notifications) get(r *Request) (notificationWithHistory, error) {
	detail, err := notify.GetDetail(r.Context(), n.DB, r.PathValue("id"))
	return notificationWithHistory{
		Notification: views.NotificationOf(detail.Notification), History: onlyPage(detail.History, views.NotificationAttemptOf).Data,
	}, err
}

func (n Notifications) body(r *Request) ([]byte, error) {
	detail, err := notify.GetDetail(r.Context(), n.DB, r.PathValue("id"))
	if err == nil && detail.Purged {
		return nil, fault.New(fault.NotFound, "Retention has deleted this notification's body.")
	}
	return detail.Body, err
}

func (n Notifications) resend(r *Request) (views.Notification, error) {
	notification, err := n.Notify.Resend(r.Context(), r.Actor(), r.PathValue("id"))
	return views.NotificationOf(notification), err
}

type resendBody struct {
	IDs    []string `json:"ids" maxItems:"1000"`
	All    bool     `json:"all" doc:"Needed to resend with no ids and no filter."`
	DryRun bool     `json:"dry_run" doc:"Count the notifications, and send nothing."`
}

// BulkResend is how many notifications a resend covers, and its task unless it is a dry run.
type BulkResend struct {
	Count  int64  `json:"count"`
	TaskID *int64 `json:"task_id"`
}

func (n Notifications) resendAll(r *Request, decode Decoder[resendBody]) (BulkResend, error) {
	var body resendBody
	if err := decode(&body); err != nil {
		return BulkResend{}, err
	}
	filter, err := listing.Parse(r.URL.Query(), r.Zone, notify.ReadFilter)
	if err != nil {
		return BulkResend{}, err
	}
	// A misspelt filter or an empty list must not mean everything.
	if byFilter := body.All || filter != (notify.Filter{}); byFilter == (body.IDs != nil) || !byFilter && len(body.IDs) == 0 {
		return BulkResend{}, fault.New(fault.Invalid, `Choose the notifications in one way: a list of "ids", the list's filters in the query, or "all": true.`)
	}
	if err := listing.RequireKnown(r.URL.Query(), "source", "destination", "type", "status", "q", "from", "to"); err != nil {
		return BulkResend{}, err
	}
	selection := notify.Selection{IDs: body.IDs, Filter: filter}
	if body.DryRun {
		r.Status = http.StatusOK
		count, err := selection.Count(r.Context(), n.DB)
		return BulkResend{Count: count}, err
	}
	task, err := n.Bulk.Start(r.Context(), r.Actor(), selection)
	return BulkResend{Count: task.Total, TaskID: &task.ID}, err
}
