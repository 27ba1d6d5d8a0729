package api

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/auth"
	"tallyhook/internal/provider/catalog"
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
		{
			Pattern: "GET /sources", Permission: auth.Configure, ID: "listSources",
			Summary: "List every source",
			Handler: Returns(http.StatusOK, "Every source, by name.", s.list),
		},
		{
			Pattern: "GET /sources/{name}", Permission: auth.Configure, ID: "getSource",
			Summary: "Get a source",
			Handler: Returns(http.StatusOK, "The source, without its secrets.", s.get).tagged(),
		},
		{
			Pattern: "PUT /sources/{name}", Permission: auth.Configure, ID: "putSource",
			Summary:     "Create a source or replace its settings; the change applies on every server before the response",
			Description: "The response of GET can be sent back unchanged. Omitted credentials are kept, and other settings return to their defaults.",
			Required:    []string{"provider"},
			Handler:     Accepts(http.StatusOK, "The source, without its secrets.", s.put).tagged().conditional(),
		},
		{
			Pattern: "DELETE /sources/{name}", Permission: auth.Configure, ID: "removeSource",
			Summary: "Remove a source; its history and credits stay",
			Handler: removes(s.Sources.Remove),
		},
	}
}

// Source is an account at a provider, without its secrets.
type Source struct {
	*sources.Source
	WebhookURL string `json:"webhook_url"`
}

// TransformSchema adds the policies' descriptions.
func (Source) TransformSchema(_ huma.Registry, schema *huma.Schema) *huma.Schema {
	return describePolicies(schema)
}

func describePolicies(schema *huma.Schema) *huma.Schema {
	schema.Properties["provider"].Description = "One of " + strings.Join(catalog.Names(), ", ") + "."
	for _, policy := range sources.AllPolicies() {
		field := schema.Properties[policy.Name]
		field.Description = strings.TrimSpace(policy.Label + ". " + policy.Help)
		if policy.IsTime() {
			continue
		}
		if policy.Choices == nil {
			field.Default, field.Minimum, field.Maximum = json.Number(policy.Default), new(float64(policy.Min)), new(float64(policy.Max))
			continue
		}
		field.Default, field.Enum = policy.Default, oneOf(policy.Values()...).Enum
		for _, choice := range policy.Choices {
			field.Description += " " + choice.Value + ": " + choice.Help
		}
	}
	return schema
}

func (s Sources) present(r *Request, source *sources.Source) Source {
	return Source{Source: source, WebhookURL: s.WebhookURL(r.PublicURL) + source.WebhookPath()}
}

func (s Sources) list(r *Request) (Page[Source], error) {
	set, err := s.Sources.Current(r.Context())
	if err != nil {
		return Page[Source]{}, err
	}
	return onlyPage(set.All(), func(source *sources.Source) Source { return s.present(r, source) }), nil
}

func (s Sources) get(r *Request) (Source, error) {
	source, err := s.Sources.Get(r.Context(), r.PathValue("name"))
	if err != nil {
		return Source{}, err
	}
	r.Writer.Header().Set("ETag", source.ETag)
	return s.present(r, source), nil
}

func (s Sources) put(r *Request, decode Decoder[sourceBody]) (Source, error) {
	body := sourceBody{Policies: sources.NewSpec().Policies}
	if err := decode(&body); err != nil {
		return Source{}, err
	}
	if err := r.checkName(body.Name); err != nil {
		return Source{}, err
	}
	revision := body.revision()
	revision.IfMatch = r.ifMatch()
	source, err := s.Sources.Revise(r.Context(), r.Actor(), r.PathValue("name"), revision)
	if err != nil {
		return Source{}, err
	}
	r.Writer.Header().Set("ETag", source.ETag)
	return s.present(r, source), nil
}
