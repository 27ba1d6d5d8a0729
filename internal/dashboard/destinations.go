package dashboard

import (
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

const destinationsPath = "/destinations"

// DestinationPages manage the endpoints of the merchant's app.
type DestinationPages struct {
	DB      postgres.Querier
	Notify  *notify.Service
	Sources *sources.Store
}

// Routes lists the pages. No destination can be named "-".
func (p DestinationPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /destinations", Permission: auth.Configure, Handler: p.list},
		{Pattern: "GET /destinations/-/new", Permission: auth.Configure, Handler: p.blank},
		{Pattern: "POST /destinations/-/new", Permission: auth.Configure, Handler: p.save},
		{Pattern: "GET /destinations/{name}", Permission: auth.Configure, Handler: p.show},
		{Pattern: "GET /destinations/{name}/edit", Permission: auth.Configure, Handler: p.edit},
		{Pattern: "POST /destinations/{name}/edit", Permission: auth.Configure, Handler: p.save},
		{Pattern: "POST /destinations/{name}/pause", Permission: auth.Configure, Handler: p.pause},
		{Pattern: "POST /destinations/{name}/resume", Permission: auth.Configure, Handler: p.resume},
		{Pattern: "POST /destinations/{name}/ping", Permission: auth.Configure, Handler: p.ping},
		{Pattern: "POST /destinations/{name}/rotate", Permission: auth.Configure, Handler: p.rotate},
		{Pattern: "GET /destinations/{name}/remove", Permission: auth.Configure, Handler: p.removal().ask},
		{Pattern: "POST /destinations/{name}/remove", Permission: auth.Configure, Handler: p.removal().confirm},
	}
}

func (p DestinationPages) list(r *Request) error {
	destinations, err := notify.Destinations(r.Context(), p.DB)
	if err != nil {
		return err
	}
	backlogs, err := notify.Backlogs(r.Context(), p.DB)
	if err != nil {
		return err
	}
	return r.Render(templates.DestinationsPage(destinations, backlogs))
}

func (p DestinationPages) show(r *Request) error {
	destination, err := notify.GetDestination(r.Context(), p.DB, r.PathValue("name"))
	if err != nil {
		return err
	}
	backlogs, err := notify.Backlogs(r.Context(), p.DB)
	if err != nil {
		return err
	}
	set, err := p.Sources.Current(r.Context())
	if err != nil {
		return err
	}
	offer, err := offerResend(r, p.DB, destination, listing.Range{})
	if err != nil {
		return err
	}
	return r.Render(templates.DestinationPage(destination, backlogs[destination.Name], offer, set))
}

// concludeOnDestination leads back to the destination of the path. format is given its name.
func concludeOnDestination(r *Request, err error, secret, format string) error {
	name := r.PathValue("name")
	if err != nil {
		return r.Refuse(destinationsPath, err)
	}
	return r.Reveal(templates.DestinationAddress(name), secret, format, name)
}

func (p DestinationPages) pause(r *Request) error {
	err := p.Notify.SetPaused(r.Context(), r.Actor(), r.PathValue("name"), true)
	return concludeOnDestination(r, err, "", "Paused %s. Its notifications wait until you resume it.")
}

func (p DestinationPages) resume(r *Request) error {
	err := p.Notify.SetPaused(r.Context(), r.Actor(), r.PathValue("name"), false)
	return concludeOnDestination(r, err, "", "Resumed %s. Its waiting notifications are being sent.")
}

func (p DestinationPages) rotate(r *Request) error {
	secret := notify.NewSecret()
	err := p.Notify.RotateSecret(r.Context(), r.Actor(), r.PathValue("name"), secret)
	return concludeOnDestination(r, err, secret, "Copy the new secret of %s into your app now: it is not shown again. The old one works for 24 more hours.")
}

func (p DestinationPages) ping(r *Request) error {
	attempt, err := p.Notify.Ping(r.Context(), r.Actor(), r.PathValue("name"))
	if err != nil {
		return r.Refuse(destinationsPath, err)
	}
	address := templates.DestinationAddress(r.PathValue("name"))
	if attempt.Succeeded() {
		return r.Done(address, "The ping succeeded: HTTP %d in %s.", attempt.Code, kit.FormatDuration(attempt.Duration))
	}
	message := "The ping failed. " + attempt.Error
	if reply := strings.TrimSpace(kit.Printable(string(attempt.Reply))); reply != "" {
		message += " The response began: " + reply
	}
	return r.Refuse(address, fault.New(fault.Unavailable, "%.400s", message))
}
