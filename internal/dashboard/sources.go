package dashboard

import (
	"tallyhook/internal/auth"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/deliveries/intake"
	"tallyhook/internal/ledger"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider/catalog"
	"tallyhook/internal/sources"
	"tallyhook/web/templates"
)

const (
	sourcesPath            = "/sources"
	recentSourceDeliveries = 5
)

// SourcePages manage sources and their secrets.
type SourcePages struct {
	DB      postgres.Querier
	Sources *sources.Store
	Intake  *intake.Service
	// WebhookURL gives the address of the webhook endpoint.
	WebhookURL func(publicURL string) string
}

// Routes lists the pages. The form for a new source is /sources?provider=NAME, so that it takes no name from a source.
func (p SourcePages) Routes() []Route {
	return []Route{
		{Pattern: "GET /sources", Permission: auth.Configure, Handler: p.list},
		{Pattern: "POST /sources", Permission: auth.Configure, Handler: p.create},
		{Pattern: "GET /sources/{name}", Permission: auth.Configure, Handler: p.show},
		{Pattern: "GET /sources/{name}/edit", Permission: auth.Configure, Handler: p.edit},
		{Pattern: "POST /sources/{name}/edit", Permission: auth.Configure, Handler: p.update},
		{Pattern: "POST /sources/{name}/secrets", Permission: auth.Configure, Handler: p.addSecret},
		{Pattern: "POST /sources/{name}/secrets/{id}/retire", Permission: auth.Configure, Handler: p.retireSecret},
		{Pattern: "POST /sources/{name}/test", Permission: auth.Configure, Handler: p.sendTest},
		{Pattern: "GET /sources/{name}/remove", Permission: auth.Configure, Handler: p.removal().ask},
		{Pattern: "POST /sources/{name}/remove", Permission: auth.Configure, Handler: p.removal().confirm},
	}
}

func (p SourcePages) list(r *Request) error {
	if name := r.URL.Query().Get("provider"); name != "" {
		return p.add(r, name)
	}
	set, err := p.Sources.Current(r.Context())
	if err != nil {
		return err
	}
	last, err := deliveries.LastArrivals(r.Context(), p.DB)
	if err != nil {
		return err
	}
	return r.Render(templates.SourcesPage(set.All(), last, p.WebhookURL(r.PublicURL), catalog.All()))
}

func (p SourcePages) show(r *Request) error {
	source, err := p.Sources.Get(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	recent, err := deliveries.List(r.Context(), p.DB, deliveries.Filter{Source: source.Name}, listing.Request{Limit: recentSourceDeliveries})
	if err != nil {
		return err
	}
	mixed, err := p.mixesModes(r, source)
	if err != nil {
		return err
	}
	return r.Render(templates.SourcePage(source, p.WebhookURL(r.PublicURL), recent.Rows, mixed))
}

// mixesModes reports whether a source takes both modes, and has had payments of both.
func (p SourcePages) mixesModes(r *Request, source *sources.Source) (bool, error) {
	for _, mode := range []ledger.Mode{ledger.Test, ledger.Live} {
		if count, err := ledger.CountPayments(r.Context(), p.DB, ledger.PaymentFilter{Source: source.Name, Mode: mode}, 1); count == 0 {
			return false, err
		}
	}
	return source.Mode == sources.BothModes, nil
}

func (p SourcePages) addSecret(r *Request) error {
	name := r.PathValue("name")
	secret, err := p.Sources.AddSecret(r.Context(), r.Actor(), name, r.Field("secret"))
	if err != nil {
		return r.Refuse(templates.SourceAddress(name), err)
	}
	return r.Done(templates.SourceAddress(name), "Secret %d is accepted from now on. Retire the old one once the provider has stopped using it.", secret.Number)
}

func (p SourcePages) retireSecret(r *Request) error {
	name := r.PathValue("name")
	number, err := r.ID()
	if err != nil {
		return err
	}
	if _, err := p.Sources.RetireSecret(r.Context(), r.Actor(), name, int(number)); err != nil {
		return r.Refuse(templates.SourceAddress(name), err)
	}
	return r.Done(templates.SourceAddress(name), "Secret %d is retired. Webhooks signed with it are rejected from now on.", number)
}

func (p SourcePages) sendTest(r *Request) error {
	name := r.PathValue("name")
	id, err := p.Intake.SendTest(r.Context(), r.Actor(), name)
	if err != nil {
		return r.Refuse(templates.SourceAddress(name), err)
	}
	return r.Done(templates.DeliveryAddress(id), "A test event was signed with the newest secret of %s and received. It changes no payment.", name)
}
