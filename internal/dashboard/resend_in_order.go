package dashboard

import (
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

// offerResend finds what a destination missed, of the notifications made within a range.
func offerResend(r *Request, db postgres.Querier, destination notify.Destination, made listing.Range) (offer templates.ResendOffer, err error) {
	offer = templates.ResendOffer{Destination: destination, Range: made}
	if offer.Task, err = destination.ResendUnderWay(r.Context(), db); err != nil {
		return offer, err
	}
	offer.Missed, err = notify.Missed{Destination: destination.Name, Range: made}.Tally(r.Context(), db, notify.MaxBacklog)
	return offer, err
}

// readMissed also returns the list of the destination's notifications, to go back to.
func readMissed(r *Request) (missed notify.Missed, back string, err error) {
	filter, err := listing.Parse(r.URL.Query(), r.Zone, notify.ReadFilter)
	filter = notify.Filter{Destination: filter.Destination, Range: filter.Range}
	return notify.Missed{Destination: filter.Destination, Range: filter.Range}, kit.Address(notificationsPath, filter.Values()), err
}

func (p NotificationPages) confirmResendInOrder(r *Request) error {
	missed, back, err := readMissed(r)
	if err != nil {
		return r.refuseBulkFilter(notificationsPath, err)
	}
	tally, confirmation, err := p.Notify.PrepareResendInOrder(r.Context(), r.Actor(), missed)
	switch {
	case err != nil:
		return r.Refuse(back, err)
	case tally.Count == 0:
		return r.Inform(back, "There are no missed notifications to resend to "+missed.Destination+".")
	}
	return r.Render(templates.ConfirmResendInOrderPage(missed, tally, confirmation, back))
}
