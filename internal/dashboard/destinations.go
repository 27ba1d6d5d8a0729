package dashboard

import (
	"strconv"
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/internal/notify"
	"tallyhook/internal/platform/fault"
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
		{Pattern: "POST /destinations/{name}/remove", Permission: auth.Configure, Handler: p.remove},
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
	known, err := p.sourceNames(r)
	if err != nil {
		return err
	}
	return r.Render(templates.DestinationPage(destination, backlogs[destination.Name], known))
}

func (p DestinationPages) sourceNames(r *Request) ([]string, error) {
	set, err := p.Sources.Current(r.Context())
	if err != nil {
		return nil, err
	}
	return set.Names(), nil
}

func (p DestinationPages) blank(r *Request) error {
	return p.renderForm(r, notify.Change{OnlyNew: true, Settings: notify.Settings{Payments: true}}, nil)
}

func (p DestinationPages) edit(r *Request) error {
	destination, err := notify.GetDestination(r.Context(), p.DB, r.PathValue("name"))
	if err != nil {
		return err
	}
	return p.renderForm(r, notify.Change{Name: destination.Name, Settings: destination.Settings}, nil)
}

func (p DestinationPages) renderForm(r *Request, change notify.Change, problem error) error {
	known, err := p.sourceNames(r)
	if err != nil {
		return err
	}
	page := templates.DestinationFormPage(change, known)
	if problem != nil {
		return r.RenderProblem(problem, page)
	}
	return r.Render(page)
}

func readDestinationForm(r *Request) (change notify.Change, err error) {
	change = notify.Change{Name: r.PathValue("name"), Secret: r.Field("secret"), Settings: notify.Settings{
		URL: r.Field("url"), Payments: r.Checked("payments"), Events: r.Checked("events"), Sources: r.PostForm["sources"],
		Types: strings.FieldsFunc(r.Field("types"), func(letter rune) bool { return letter == ',' || letter == '\n' }),
	}}
	if change.Name == "" {
		change.Name, change.OnlyNew = r.Field("name"), true
	}
	if text := r.Field("rate_limit"); text != "" {
		if change.RateLimit, err = strconv.Atoi(text); err != nil {
			return change, fault.New(fault.Invalid, "The rate limit must be a whole number, or empty for none.")
		}
	}
	return change, nil
}

func (p DestinationPages) save(r *Request) error {
	change, err := readDestinationForm(r)
	if err != nil {
		return p.renderForm(r, change, err)
	}
	saved, err := p.Notify.Save(r.Context(), r.Actor(), change)
	if err != nil {
		return p.renderForm(r, change, err)
	}
	address := templates.DestinationAddress(saved.Name)
	if saved.GeneratedSecret != "" {
		return r.Reveal(address, saved.GeneratedSecret, "Added %s. Copy its secret into your app now: it is not shown again. Then send a ping.", saved.Name)
	}
	return r.Done(address, "Saved %s.", saved.Name)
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
	return concludeOnDestination(r, err, "", "Resumed %s. What was waiting is being sent.")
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
		return r.Done(address, "The ping was answered %d in %s.", attempt.Code, kit.FormatDuration(attempt.Duration))
	}
	message := "The ping failed. " + attempt.Error
	if reply := strings.TrimSpace(kit.Printable(string(attempt.Reply))); reply != "" {
		message += " The reply began: " + reply
	}
	return r.Refuse(address, fault.New(fault.Unavailable, "%.400s", message))
}

func (p DestinationPages) remove(r *Request) error {
	name := r.PathValue("name")
	if err := p.Notify.Remove(r.Context(), r.Actor(), name); err != nil {
		return r.Refuse(destinationsPath, err)
	}
	return r.Done(destinationsPath, "Removed %s. Its notifications are still listed.", name)
}
