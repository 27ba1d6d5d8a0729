package dashboard

import (
	"net/url"
	"slices"

	"tallyhook/internal/auth"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

const notificationsPath = "/notifications"

// NotificationPages show what the merchant's app was told, and resend it.
type NotificationPages struct {
	DB     postgres.Querier
	Notify *notify.Service
	Bulk   *notify.BulkResend
}

// Routes lists the pages.
func (p NotificationPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /notifications", Permission: auth.Read, Handler: Filtered(p.list)},
		{Pattern: "GET /notifications/{id}", Permission: auth.Read, Handler: p.show},
		{Pattern: "POST /notifications/{id}/resend", Permission: auth.Replay, Handler: p.resend},
		{Pattern: "POST /notifications/resend-selected", Permission: auth.Replay, Handler: p.resendSelected},
		{Pattern: "GET /notifications/resend", Permission: auth.Replay, Handler: p.confirmResendAll},
		{Pattern: "POST /notifications/resend", Permission: auth.Replay, Handler: startConfirmed(p.Bulk.Confirm)},
		{Pattern: "GET /notifications/resend-in-order", Permission: auth.Replay, Handler: p.confirmResendInOrder},
		{Pattern: "POST /notifications/resend-in-order", Permission: auth.Replay, Handler: startConfirmed(p.Notify.ConfirmResendInOrder)},
	}
}

func (p NotificationPages) list(r *Request) error {
	page, err := route.List(r.Request, r.Zone, p.DB, notify.ReadFilter, notify.List)
	if err != nil {
		return err
	}
	choices, err := notify.FilterChoices(r.Context(), p.DB)
	if err != nil {
		return err
	}
	destinations, err := notify.Destinations(r.Context(), p.DB)
	if err != nil {
		return err
	}
	missed, _, err := readMissed(r)
	var offer templates.ResendOffer
	if i := slices.IndexFunc(destinations, func(d notify.Destination) bool { return d.Name == missed.Destination }); i >= 0 && err == nil {
		offer, err = offerResend(r, p.DB, destinations[i], missed.Range)
	}
	if err != nil {
		return err
	}
	return r.Render(templates.NotificationsPage(page, choices, destinations, offer))
}

func (p NotificationPages) show(r *Request) error {
	detail, err := notify.GetDetail(r.Context(), p.DB, r.PathValue("id"))
	if err != nil {
		return err
	}
	destinations, err := notify.Destinations(r.Context(), p.DB)
	if err != nil {
		return err
	}
	return r.Render(templates.NotificationPage(detail, destinations))
}

func (p NotificationPages) resend(r *Request) error {
	back := r.Back(templates.NotificationAddress(r.PathValue("id")))
	notification, err := p.Notify.Resend(r.Context(), r.Actor(), r.PathValue("id"))
	if err != nil {
		return r.Refuse(back, err)
	}
	if destination, err := notify.GetDestination(r.Context(), p.DB, notification.Destination); err == nil && destination.Paused {
		return r.Done(back, "The notification is queued, but %s is paused: it is sent when an admin resumes that destination.", destination.Name)
	}
	return r.Done(back, "The notification is being sent to %s again, with the same id.", notification.Destination)
}

func (p NotificationPages) resendSelected(r *Request) error {
	ids, err := r.SelectedKeys()
	if err != nil {
		return r.Refuse(r.Back(notificationsPath), err)
	}
	return r.Redirect(kit.Address(notificationsPath+"/resend", url.Values{"id": ids}))
}

func (p NotificationPages) confirmResendAll(r *Request) error {
	filter, err := listing.Parse(r.URL.Query(), r.Zone, notify.ReadFilter)
	if err != nil {
		return r.refuseBulkFilter(notificationsPath, err)
	}
	back := kit.Address(notificationsPath, filter.Values())
	selection, shown := notify.Selection{Filter: filter}, filter.Values()
	if ids := r.URL.Query()["id"]; len(ids) > 0 {
		selection, shown, back = notify.Selection{IDs: ids}, url.Values{"id": ids}, r.listBefore(notificationsPath)
	}
	confirmation, err := p.Bulk.Prepare(r.Context(), r.Actor(), selection)
	if err != nil {
		return r.Refuse(back, err)
	}
	return r.Render(templates.ConfirmBulkPage(templates.BulkAction{
		Verb: "Resend", Count: confirmation.Total, Confirmation: confirmation.ID, One: "notification", Many: "notifications",
		Consequence: "Each notification is sent again with its original id and body, even if it was already delivered. " +
			"Your app can use the id to ignore duplicates. Tallyhook does not credit any payment again.",
		LeftOut: "Notifications are left out if their destination was removed or their body is no longer stored.",
		Filter:  shown, Path: notificationsPath + "/resend", Back: kit.Link{Label: "Notifications", URL: back},
	}))
}
