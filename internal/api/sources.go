package api

import (
	"net/http"

	"tallyhook/internal/auth"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/sources"
)

// Sources serves /sources.
type Sources struct {
	Sources *sources.Store
	// WebhookURL gives the address of the webhook endpoint.
	WebhookURL func(publicURL string) string
}

// Routes lists the operations.
func (s Sources) Routes() []Route {
	return []Route{
		{Pattern: "GET /sources", Permission: auth.Configure, Handler: s.list},
		{Pattern: "GET /sources/{name}", Permission: auth.Configure, Handler: s.get},
		{Pattern: "PUT /sources/{name}", Permission: auth.Configure, Handler: s.put},
		{Pattern: "DELETE /sources/{name}", Permission: auth.Configure, Handler: s.remove},
	}
}

type sourceShape struct {
	*sources.Source
	WebhookURL string `json:"webhook_url"`
}

func (s Sources) shape(r *Request, source *sources.Source) sourceShape {
	return sourceShape{Source: source, WebhookURL: s.WebhookURL(r.PublicURL) + source.WebhookPath()}
}

func (s Sources) list(r *Request) error {
	set, err := s.Sources.Current(r.Context())
	if err != nil {
		return err
	}
	return WriteList(r, listing.Page[*sources.Source]{Rows: set.All()}, func(source *sources.Source) sourceShape { return s.shape(r, source) })
}

func (s Sources) get(r *Request) error {
	source, err := s.Sources.Get(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, s.shape(r, source))
}

func (s Sources) put(r *Request) error {
	spec := sources.NewSpec()
	if err := r.ReadJSON(&spec); err != nil {
		return err
	}
	source, err := s.Sources.Put(r.Context(), r.Actor(), r.PathValue("name"), spec)
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, s.shape(r, source))
}

func (s Sources) remove(r *Request) error {
	if err := s.Sources.Remove(r.Context(), r.Actor(), r.PathValue("name")); err != nil {
		return err
	}
	r.Writer.WriteHeader(http.StatusNoContent)
	return nil
}
